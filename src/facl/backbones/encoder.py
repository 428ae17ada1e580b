"""The PyTorch engine: views, normalization and the backbone."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from math import ceil
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim.swa_utils import update_bn

from facl.backbones.base import Backbone, StagedBackbone
from facl.backbones.conversion import try_convert_encoder
from facl.backbones.covariance import CovariancePooling
from facl.backbones.pooling import compute_energy, pool_by_energy, pool_global_average
from facl.backbones.registry import create_backbone, resolve_architecture
from facl.backbones.views import apply_view
from facl.images.decoding import Pixels
from facl.model.encoder import EncoderSpec, Features
from facl.utils import distributed
from facl.utils.devices import disable_tf32, resolve_device
from facl.utils.errors import FaclError

# A CPU is fastest while the activations of a batch fit its cache; a GPU needs larger batches.
PIXELS_PER_BATCH = {"cpu": 8 * 224**2, "mps": 32 * 224**2, "cuda": 128 * 224**2}
MAX_BATCH_SIZE = {"cpu": 64, "mps": 512, "cuda": 2048}
BATCHES_PER_CALL = 64  # Per rank, because each distributed call broadcasts the backbone.
BATCH_NORM_BATCH_SIZE = 64
PROJECTION_KEY = "covariance_pooling.projection"  # Stored beside the backbone's weights.


def to_float_images(pixels: Tensor) -> Tensor:
    """Map uint8 of shape (N, H, W, 3) to values in [0, 1] of shape (N, 3, H, W)."""
    return pixels.permute(0, 3, 1, 2) / 255


class Normalize(nn.Module):
    """Standardizes images with values in [0, 1], and returns them channels-last."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).view(3, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)


class ImageEncoder(nn.Module):
    """Implements `facl.model.encoder.Encoder`."""

    engine = "torch"

    def __init__(self, spec: EncoderSpec, backbone: Backbone) -> None:
        super().__init__()
        self.spec = spec
        self.normalize = Normalize(spec.mean, spec.std)
        self.backbone = backbone
        if spec.energy_pooling and not isinstance(backbone, StagedBackbone):
            raise FaclError(
                f"energy_pooling needs a ResNet or quicknet, got {spec.backbone}; "
                "set energy_pooling=false."
            )
        self.covariance_pooling = _create_covariance_pooling(spec, backbone)
        if spec.merge_tokens:
            backbone.as_transformer().enable_token_merging()
        # The result of `deploy.create_deployed_encoder`, after which the weights must not change.
        self.onnx_content: bytes | None = None
        self.widths = backbone.widths if spec.all_depths else backbone.widths[:1]
        if self.covariance_pooling and spec.all_depths:
            self.widths += (self.covariance_pooling.width,)
        self.to(memory_format=torch.channels_last).eval()

    @property
    def device(self) -> torch.device:
        return self.normalize.mean.device

    @property
    def covariance_projection(self) -> Tensor | None:
        return self.covariance_pooling.projection if self.covariance_pooling else None

    @property
    def fingerprint(self) -> str:
        checksum = hashlib.sha256(ascii(self.spec).encode())
        for weight in self._get_weights().values():
            checksum.update(weight.numpy().tobytes())
        return checksum.hexdigest()[:20]

    @property
    def forward_batch_size(self) -> int:
        batch_size = PIXELS_PER_BATCH[self.device.type] // self.spec.size**2
        return max(1, min(batch_size, MAX_BATCH_SIZE[self.device.type]))

    @property
    def batch_size(self) -> int:
        world_size = distributed.get_world_size()
        return self.forward_batch_size * (world_size * BATCHES_PER_CALL if world_size > 1 else 1)

    def forward(self, pixels: Tensor, all_depths: bool = False) -> Tensor:
        """Map uint8 of shape (N, H, W, 3) to features of shape (N, num_views, feature_dim)."""
        all_depths = all_depths or self.spec.all_depths
        inputs = self.create_inputs(pixels)
        return self.stack_views([self._compute_features(x, all_depths) for x in inputs])

    @torch.no_grad()
    def fit_covariance_pooling(self, pixels: Pixels) -> None:
        """Fit the projection to every view of `pixels`, once the backbone is trained."""
        assert self.covariance_pooling
        batches = torch.from_numpy(pixels).to(self.device).split(self.forward_batch_size)
        inputs = chain.from_iterable(map(self.create_inputs, batches))
        stage_outputs = map(self.backbone.as_staged().forward_stages, inputs)
        with disable_tf32(self.device):
            self.covariance_pooling.fit(map(self._select_covariance_inputs, stage_outputs))

    def fit_batch_norm(self, pixels: Pixels) -> None:
        """Recompute the backbone's running statistics on every view of `pixels`."""
        images = torch.from_numpy(pixels).to(self.device)
        count = ceil(len(images) / BATCH_NORM_BATCH_SIZE)
        # Strided batches mix the classes of images that are sorted by class.
        batches = (torch.cat(self.create_inputs(images[start::count])) for start in range(count))
        with disable_tf32(self.device):
            update_bn(batches, self.backbone)

    def _compute_features(self, images: Tensor, all_depths: bool) -> Tensor:
        if self.spec.energy_pooling or self.covariance_pooling:
            stage_outputs = self.backbone.as_staged().forward_stages(images)
            return self._pool_stages(stage_outputs, all_depths)
        if all_depths:
            return torch.cat(self.backbone.forward_intermediates(images), 1)
        features: Tensor = self.backbone(images)
        return features

    def _pool_stages(self, stage_outputs: list[Tensor], all_depths: bool) -> Tensor:
        selected = stage_outputs if all_depths else stage_outputs[:1]
        if self.spec.energy_pooling:
            features = pool_by_energy(selected)
        else:
            features = [pool_global_average(feature_maps) for feature_maps in selected]
        if self.covariance_pooling and all_depths:
            features.append(self.covariance_pooling(*self._select_covariance_inputs(stage_outputs)))
        return torch.cat(features, 1)

    def _select_covariance_inputs(self, stage_outputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Return the feature maps that covariance pooling reads, and their positions' weights."""
        feature_maps = stage_outputs[self.backbone.as_staged().covariance_depth]
        if self.spec.energy_pooling:
            energy = compute_energy(stage_outputs[0])
            return feature_maps, F.interpolate(energy, feature_maps.shape[2:])
        return feature_maps, torch.ones_like(feature_maps[:, :1])

    def create_inputs(self, pixels: Tensor) -> list[Tensor]:
        """Return the backbone's input for each view, then for each view of the flipped images."""
        images = to_float_images(pixels)
        sides = [images, images.flip(-1)] if self.spec.mirror else [images]
        return [
            self.normalize(apply_view(side, view)) for side in sides for view in self.spec.views
        ]

    def stack_views(self, features: list[Tensor]) -> Tensor:
        """Combine one feature for each of `create_inputs` into (N, num_views, feature_dim)."""
        stacked, num_views = torch.stack(features, dim=1), len(self.spec.views)
        if self.spec.mirror:
            return (stacked[:, :num_views] + stacked[:, num_views:]) / 2
        return stacked

    def encode(self, pixels: Pixels, *, all_depths: bool = False) -> Features:
        return distributed.call_on_all_ranks(_encode_local_part, self, pixels, all_depths)

    def serialize(self) -> dict[str, bytes]:
        files = {"backbone": self.serialize_weights()}
        if onnx_content := self.onnx_content or try_convert_encoder(self):
            files["encoder"] = onnx_content
        return files

    def serialize_weights(self) -> bytes:
        return safetensors.torch.save(self._get_weights())

    def _get_weights(self) -> dict[str, Tensor]:
        weights = self.backbone.state_dict()
        if self.covariance_pooling:
            weights[PROJECTION_KEY] = self.covariance_pooling.projection
        return {key: weight.cpu().contiguous() for key, weight in weights.items()}


def _create_covariance_pooling(spec: EncoderSpec, backbone: Backbone) -> CovariancePooling | None:
    if not spec.covariance_rank:
        return None
    if not isinstance(backbone, StagedBackbone) or len(backbone.widths) < 2:
        raise FaclError(
            f"covariance_rank needs a ResNet or quicknet, got {spec.backbone}; "
            "set covariance_rank=0."
        )
    channels = backbone.widths[backbone.covariance_depth]
    if spec.covariance_rank > channels:
        raise FaclError(
            f"covariance_rank must be at most {channels} for {spec.backbone}, "
            f"got {spec.covariance_rank}."
        )
    return CovariancePooling(channels, spec.covariance_rank)


def create_image_encoder(
    spec: EncoderSpec, *, pretrained: bool = False, weights_file: Path | None = None
) -> ImageEncoder:
    """Build a new encoder, whose `spec` also records what `load_image_encoder` needs."""
    architecture, architecture_args = resolve_architecture(spec.backbone)
    backbone = create_backbone(
        spec.backbone, spec.size, pretrained=pretrained, weights_file=weights_file
    )
    source, _, directory = spec.backbone.partition(":")
    spec = replace(
        spec,
        # A model stores no source path.
        backbone=f"{source}:{Path(directory).name}" if source == "local-dir" else spec.backbone,
        timm_intermediates=True,
        architecture=architecture,
        architecture_args=architecture_args,
    )
    return ImageEncoder(spec, backbone)


def load_image_encoder(spec: EncoderSpec, weights: bytes, device: str) -> ImageEncoder:
    target = resolve_device(device)
    with torch.random.fork_rng(devices=[]):  # Weight initialization consumes random numbers.
        backbone = create_backbone(
            spec.architecture or spec.backbone,
            spec.size,
            architecture_args=spec.architecture_args,
            timm_intermediates=spec.timm_intermediates,
        )
    encoder, state = ImageEncoder(spec, backbone), safetensors.torch.load(weights)
    if encoder.covariance_pooling:
        encoder.covariance_pooling.projection.copy_(state.pop(PROJECTION_KEY))
    backbone.load_state_dict(state)
    return encoder.to(target)


@torch.no_grad()
def _encode_local_part(encoder: ImageEncoder, pixels: Pixels, all_depths: bool) -> Features:
    """Encode an equal part on each rank. The last parts are padded, and the padding is cut."""
    local_count = ceil(len(pixels) / distributed.get_world_size())
    indices = np.arange(local_count) + local_count * distributed.get_rank()
    local_pixels = torch.from_numpy(pixels.take(indices, 0, mode="clip")).to(encoder.device)
    batches = local_pixels.split(encoder.forward_batch_size)
    with disable_tf32(encoder.device):
        features = torch.cat([encoder(batch, all_depths=all_depths) for batch in batches])
    return distributed.all_gather_concat(features)[: len(pixels)].cpu().numpy()
