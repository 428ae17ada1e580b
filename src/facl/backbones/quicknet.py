"""A wide, shallow network that learns in few epochs, after cifar10-airbench (Jordan 2024)."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from facl.backbones import winograd
from facl.backbones.base import StagedBackbone
from facl.utils.errors import FaclError

MIN_SIZE = 9
WHITENING_EPS = 5e-4
WINOGRAD_MIN_CHANNELS = 64  # With fewer channels, the transforms cost more than they save.


class ConvGroup(nn.Module):
    """A convolution with 2x2 max pooling, then a residual branch of one or two convolutions."""

    def __init__(self, in_channels: int, out_channels: int, *, is_deep: bool) -> None:
        super().__init__()
        self.widen = nn.Conv2d(in_channels, out_channels, 3, padding=1, bias=False)
        self.refine = nn.Conv2d(out_channels, out_channels, 3, padding=1, bias=False)
        self.widen_norm = _create_norm(out_channels)
        self.refine_norm = _create_norm(out_channels)
        for conv in (self.widen, self.refine):
            nn.init.dirac_(conv.weight.data[: conv.in_channels])
        self.hidden = HiddenLayer(out_channels) if is_deep else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        output_size = x.shape[-1] // 2
        x = F.gelu(self.widen_norm(F.max_pool2d(_apply_conv(self.widen, x, 2 * output_size), 2)))
        return F.gelu(x + self.refine_norm(_apply_conv(self.refine, self.hidden(x), output_size)))


class HiddenLayer(nn.Module):
    """The first of a deep group's two residual convolutions."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.norm = _create_norm(channels)
        nn.init.dirac_(self.conv.weight)

    def forward(self, x: Tensor) -> Tensor:
        return F.gelu(self.norm(_apply_conv(self.conv, x, x.shape[-1])))


def _create_norm(channels: int) -> nn.BatchNorm2d:
    """Return a batch normalization with a fixed scale."""
    norm = nn.BatchNorm2d(channels, momentum=0.4)
    norm.weight.requires_grad = False
    return norm


def _apply_conv(conv: nn.Conv2d, x: Tensor, output_size: int) -> Tensor:
    """Return at least the first `output_size` rows and columns of `conv(x)`."""
    if winograd.is_cpu_float32_training(conv, x) and conv.in_channels >= WINOGRAD_MIN_CHANNELS:
        return winograd.convolve(x, conv.weight, output_size)
    output: Tensor = conv(x)
    return output


class QuickNet(StagedBackbone):
    """With `is_deep`, every group after the first has three convolutions."""

    def __init__(self, widths: tuple[int, ...], size: int, *, is_deep: bool = False) -> None:
        super().__init__()
        if size < MIN_SIZE:
            raise FaclError(f"size must be at least {MIN_SIZE} for quicknet, got {size}.")
        # Larger images get larger patches, so that the first group's input is about 32 by 32.
        stride = max(1, round(size / 40))
        patch_size = max(2, stride)
        whitening = nn.Conv2d(3, 6 * patch_size**2, patch_size, stride, bias=False).requires_grad_(
            False
        )
        self.stages = nn.Sequential(
            nn.Sequential(whitening, nn.GELU()),
            ConvGroup(whitening.out_channels, widths[0], is_deep=False),
            *(ConvGroup(*pair, is_deep=is_deep) for pair in pairwise(widths)),
        )
        self.widths = widths[::-1]

    @torch.no_grad()
    def init_from_images(self, images: Tensor) -> None:
        """Set the first layer to a patch whitening and its negation, to keep both signs."""
        weight = self.get_parameter("stages.0.0.weight")
        size = weight.shape[-1]
        patches = F.unfold(images.cpu(), size, stride=size).transpose(1, 2).flatten(0, 1)
        eigenvalues, eigenvectors = torch.linalg.eigh(patches.T @ patches / len(patches))
        filters = (eigenvectors / (eigenvalues + WHITENING_EPS).sqrt()).T
        weight.copy_(torch.cat([filters, -filters]).view(weight.shape))


class WideQuickNet(QuickNet):
    """Ends in a wide pointwise convolution, whose pooled output retains more for new classes."""

    covariance_depth = 2

    def __init__(
        self, widths: tuple[int, ...], output_width: int, size: int, *, is_deep: bool = False
    ) -> None:
        super().__init__(widths, size, is_deep=is_deep)
        expansion = nn.Conv2d(widths[-1], output_width, 1, bias=False)
        self.stages.append(nn.Sequential(expansion, _create_norm(output_width), nn.GELU()))
        self.widths = (output_width, *self.widths)
