"""A 3-by-3 convolution in a fraction of the multiplications (Winograd; Lavin and Gray 2016).

PyTorch's CPU kernels multiply directly, which is most of a wide network's step in float32.
"""

from functools import cache
from math import ceil, pi

import torch
from torch import Tensor, nn

MAX_TILE_SIZE = 7  # Rounding errors grow quickly with it.
# Outside these limits, the transforms of a ResNet's layer cost more than they save.
MIN_CHANNELS, MIN_BATCH_SIZE, MAX_INPUT_SIZE = 128, 32, 32


class WinogradConv2d(nn.Conv2d):
    def forward(self, inputs: Tensor) -> Tensor:
        batch_size, _, height, width = inputs.shape
        if (
            is_cpu_float32_training(self, inputs)
            and batch_size >= MIN_BATCH_SIZE
            and height == width <= MAX_INPUT_SIZE
        ):
            return convolve(inputs, self.weight, width)
        return super().forward(inputs)


def convert_conv_layers(network: nn.Module) -> None:
    """Replace each suitable `nn.Conv2d` of `network` by a `WinogradConv2d` with the same weight."""
    for name, layer in list(network.named_modules()):
        if type(layer) is nn.Conv2d and _is_suitable(layer):
            converted = WinogradConv2d(
                layer.in_channels, layer.out_channels, 3, padding=1, bias=False, device="meta"
            )
            converted.weight = layer.weight
            network.set_submodule(name, converted.train(layer.training))


def _is_suitable(conv: nn.Conv2d) -> bool:
    return (
        conv.weight.shape[1:] == (conv.in_channels, 3, 3)
        and conv.in_channels >= MIN_CHANNELS
        and conv.stride == conv.padding == conv.dilation == (1, 1)
        and conv.padding_mode == "zeros"
        and conv.bias is None
    )


def is_cpu_float32_training(conv: nn.Conv2d, inputs: Tensor) -> bool:
    return conv.training and inputs.is_cpu and not torch.is_autocast_enabled("cpu")


def convolve(x: Tensor, weight: Tensor, output_size: int) -> Tensor:
    """Return `conv2d(x, weight, padding=1)[..., :output_size, :output_size]` for a square `x`."""
    transforms = _get_transforms(x.shape[-1], output_size)
    to_points, filter_to_points, from_points = (matrix.to(x.dtype) for matrix in transforms)
    num_points = len(filter_to_points)
    num_tiles = len(to_points) // num_points
    # Flattening first makes the gradient channels-last, which batch normalization runs faster on.
    flat = x.permute(0, 2, 3, 1).flatten(1)
    inputs = _transform_both_axes(to_points, flat.unflatten(1, (*x.shape[2:], -1)).movedim(0, 2))
    # Transposing the 9 taps spares the backward pass a transposed copy of every point's gradient.
    taps = weight.permute(2, 3, 1, 0).reshape(9, -1)
    weights = torch.kron(filter_to_points, filter_to_points) @ taps
    weights = weights.view(num_points, 1, num_points, x.shape[1], -1)
    products = inputs.view(num_points, num_tiles, num_points, -1, x.shape[1]) @ weights
    products = products.view(len(to_points), len(to_points), len(x), -1)
    outputs = _transform_both_axes(from_points, products)
    return outputs.permute(2, 3, 0, 1).contiguous(memory_format=torch.channels_last)


def _transform_both_axes(matrix: Tensor, x: Tensor) -> Tensor:
    """Transform the first two axes of `x`, of shape (H, W, N, C)."""
    partial = (matrix @ x.flatten(1)).view(len(matrix), len(x), -1)
    both = torch.bmm(matrix.expand(len(matrix), -1, -1), partial)
    return both.view(len(matrix), len(matrix), *x.shape[2:])


@cache
def _get_transforms(input_size: int, output_size: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return the 1-D transforms: input to (point, tile), filter to point, and back to output."""
    num_tiles = ceil(output_size / MAX_TILE_SIZE)
    tile_size = ceil(output_size / num_tiles)
    num_points = tile_size + 2
    angles = torch.arange(num_points, dtype=torch.float64)[:, None] * pi / num_points

    def create_vandermonde(num_terms: int) -> Tensor:
        """Evaluate a polynomial at evenly spaced points of the projective line."""
        powers = torch.arange(num_terms)
        return angles.sin() ** powers * angles.cos() ** powers.flip(0)

    identity = torch.eye(num_tiles * tile_size + 3, dtype=torch.float64)
    windows = identity.unfold(0, num_points, tile_size)[:num_tiles]
    to_points = (windows @ create_vandermonde(num_points).inverse()).permute(2, 0, 1).flatten(0, 1)
    tile_identity = torch.eye(num_tiles, dtype=torch.float64)
    from_points = torch.einsum("st,po->sopt", tile_identity, create_vandermonde(tile_size))
    from_points = from_points.reshape(num_tiles * tile_size, -1)
    return to_points[:, 1 : input_size + 1], create_vandermonde(3), from_points[:output_size]
