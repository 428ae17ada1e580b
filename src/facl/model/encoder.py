"""The interface between a model and the engine that runs its network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from facl.images.decoding import Pixels
from facl.images.preprocessing import ResizeCrop

type Features = NDArray[np.float32]  # Of shape (N, num_views, sum(widths)).


@dataclass(frozen=True)
class EncoderSpec:
    """The architecture and preprocessing of an encoder, as stored in `model.json`."""

    backbone: str
    size: int
    crop: float
    mean: Sequence[float]
    std: Sequence[float]
    views: Sequence[str]
    all_depths: bool  # Concatenate the features of several depths after the final feature.
    mirror: bool  # Average each view's features with those of the horizontally flipped image.
    stretch: bool = False
    interpolation: str = "bicubic"
    merge_tokens: bool = False  # Merge similar patch tokens in a transformer's later blocks.
    energy_pooling: bool = False  # Weight each position of a feature map by its squared norm.
    covariance_rank: int = 0  # With `all_depths`, the last feature is a covariance of this rank.
    # Whether timm families other than ResNet and ViT have several depths; false before format 3.
    timm_intermediates: bool = False
    # The timm constructor behind an `hf-hub:` or `local-dir:` name, so that loading needs neither.
    architecture: str | None = None
    architecture_args: Mapping[str, Any] | None = None

    @property
    def resize_crop(self) -> ResizeCrop:
        return ResizeCrop(self.size, self.crop, self.stretch, self.interpolation)


class Encoder(Protocol):
    """A pure function from pixels to features."""

    @property
    def spec(self) -> EncoderSpec: ...

    @property
    def widths(self) -> Sequence[int]:
        """The dimension of each concatenated feature, starting with the final one."""

    @property
    def batch_size(self) -> int:
        """The number of images to pass to one `encode` call."""

    @property
    def engine(self) -> str:
        """One of "torch", "onnx" and "onnx-int8"."""

    @property
    def fingerprint(self) -> str:
        """A checksum of all that determines the features: weights, spec and engine."""

    def encode(self, pixels: Pixels) -> Features:
        """Map uint8 `pixels` of shape (N, size, size, 3) to features."""

    def serialize(self) -> Mapping[str, bytes]:
        """Return the content of the encoder's model files, by file kind."""


def is_custom_backbone(name: str) -> bool:
    """Return whether `name` is `MODULE:CALLABLE`, so that building it imports that module."""
    return ":" in name and not name.startswith(("hf-hub:", "local-dir:"))
