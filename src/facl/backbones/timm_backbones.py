"""Backbones from timm."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
from timm.models import ResNet, vision_transformer
from torch import Tensor, nn

from facl.backbones.base import Backbone, StagedBackbone
from facl.backbones.onednn import convert_linear_layers
from facl.backbones.pooling import pool_global_average
from facl.backbones.timm_sources import describe_load_error, is_transformer, read_model_source
from facl.backbones.transformer import Transformer
from facl.backbones.weights import load_weights_file
from facl.backbones.winograd import convert_conv_layers
from facl.utils.errors import FaclError, summarize_error

NUM_POOLED_STAGES = 3
# These make timm read files or download, so a model's manifest must not be able to set them.
LOADER_ARGS = ("pretrained", "checkpoint_path", "cache_dir")


class TimmResNet(StagedBackbone):
    def __init__(self, network: ResNet) -> None:
        super().__init__()
        stem = nn.Sequential(network.conv1, network.bn1, network.act1, network.maxpool)
        layers = (network.get_submodule(f"layer{number}") for number in (1, 2, 3, 4))
        self.stages = nn.Sequential(stem, *layers)
        convert_conv_layers(self)
        stages: list[Any] = network.feature_info[-NUM_POOLED_STAGES:]
        self.widths = tuple(stage["num_chs"] for stage in reversed(stages))


class TimmBackbone(Backbone):
    """Any other architecture. With `intermediates`, earlier depths are average-pooled too."""

    def __init__(self, network: Any, size: int, *, intermediates: bool) -> None:
        super().__init__()
        self.net = network.eval()
        has_intermediates = intermediates and hasattr(network, "forward_intermediates")
        self.pooled_indices = _select_pooled_indices(network, size) if has_intermediates else []
        with torch.no_grad():
            features = self.forward_intermediates(torch.zeros(1, 3, size, size))
        self.widths = tuple(feature.shape[1] for feature in features)

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.net(images)
        return features

    def forward_intermediates(self, images: Tensor) -> list[Tensor]:
        if not self.pooled_indices:
            return [self(images)]
        final, feature_maps = self.net.forward_intermediates(images, indices=self.pooled_indices)
        return [self.net.forward_head(final), *map(pool_global_average, reversed(feature_maps))]


def create_network(
    name: str, size: int, architecture_args: Mapping[str, Any], *, pretrained: bool
) -> nn.Module:
    """Build timm's model without its classifier."""
    arguments = {k: v for k, v in architecture_args.items() if not k.startswith(LOADER_ARGS)}
    arguments["num_classes"] = 0
    config = read_model_source(name).pretrained_config
    if config.fixed_input_size or is_transformer(name) or "img_size" in arguments:
        arguments["img_size"] = size
    try:
        return timm.create_model(name, pretrained=pretrained, **arguments)
    except Exception as error:  # The Hub's client raises errors of its own HTTP library.
        is_shape_error = isinstance(error, AssertionError | RuntimeError | ValueError)
        if is_shape_error and arguments.get("img_size") not in (None, config.input_size[-1]):
            raise _describe_size_error(name, size, error) from error
        raise describe_load_error(name, error) from error


def wrap_network(
    name: str, network: Any, size: int, weights_file: Path | None, *, intermediates: bool
) -> Backbone:
    """Return the `Backbone` that suits the family of `network`."""
    convert_linear_layers(network)
    if is_transformer(name):
        if size < (patch_size := max(network.patch_embed.patch_size)):
            raise FaclError(f"size must be at least {patch_size} for {name}, got {size}.")
        # Among other conversions, this resamples the position embedding to `size`.
        convert = partial(vision_transformer.checkpoint_filter_fn, model=network)
    else:
        convert = None
    if weights_file:
        load_weights_file(network, weights_file, convert)
    if convert:
        return Transformer(network)
    if type(network) is ResNet:
        return TimmResNet(network)
    try:
        return TimmBackbone(network, size, intermediates=intermediates)
    except (AssertionError, RuntimeError, ValueError) as error:
        raise _describe_size_error(name, size, error) from error


@torch.no_grad()
def _select_pooled_indices(network: Any, size: int) -> list[int]:
    """Return the last stages but one; of an isotropic network, blocks at 1/3 and 2/3 depth."""
    feature_maps = network.forward_intermediates(torch.zeros(1, 3, size, size))[1]
    count = len(feature_maps)
    if feature_maps[0].shape == feature_maps[-1].shape:
        return sorted({count * n // NUM_POOLED_STAGES for n in range(1, NUM_POOLED_STAGES)})
    return list(range(count))[-NUM_POOLED_STAGES:-1]


def _describe_size_error(name: str, size: int, error: Exception) -> FaclError:
    native_size = read_model_source(name).pretrained_config.input_size[-1]
    return FaclError(
        f"{name} does not take size={size} ({summarize_error(error)}); set size={native_size}."
    )
