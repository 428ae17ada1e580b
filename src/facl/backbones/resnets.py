"""ResNets for small images (He et al. 2016)."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional as F

from facl.backbones.base import StagedBackbone
from facl.backbones.winograd import convert_conv_layers


def _create_conv_bn(
    in_channels: int, out_channels: int, kernel_size: int, stride: int = 1
) -> nn.Sequential:
    conv = nn.Conv2d(in_channels, out_channels, kernel_size, stride, kernel_size // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
    return nn.Sequential(conv, nn.BatchNorm2d(out_channels))


class BasicBlock(nn.Module):
    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        stride = out_channels // in_channels
        self.first = _create_conv_bn(in_channels, out_channels, 3, stride)
        self.second = _create_conv_bn(out_channels, out_channels, 3)
        self.shortcut = (
            _create_conv_bn(in_channels, out_channels, 1, stride) if stride > 1 else nn.Identity()
        )

    def forward(self, x: Tensor) -> Tensor:
        residual: Tensor = self.second(self.first(x).relu_())
        return residual.add_(self.shortcut(x)).relu_()


class SmallResNet(StagedBackbone):
    """A 3x3 stem, then a stage of `num_blocks` basic blocks for each of `widths`."""

    def __init__(self, widths: Sequence[int], num_blocks: int) -> None:
        super().__init__()
        self.widths = (widths[-1], widths[-2])
        self.stages = nn.Sequential(
            nn.Sequential(_create_conv_bn(3, widths[0], 3), nn.ReLU(inplace=True)),
            *(
                nn.Sequential(
                    BasicBlock(in_channels, width),
                    *(BasicBlock(width, width) for _ in range(1, num_blocks)),
                )
                for in_channels, width in pairwise((widths[0], *widths))
            ),
        )
        convert_conv_layers(self)


class PooledBlock(nn.Module):
    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *(_create_conv_bn(in_channels, out_channels, 3), nn.LeakyReLU(0.1)),
            *(_create_conv_bn(out_channels, out_channels, 3), nn.LeakyReLU(0.1)),
            _create_conv_bn(out_channels, out_channels, 3),
        )
        self.shortcut = _create_conv_bn(in_channels, out_channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        summed = F.leaky_relu(self.body(x) + self.shortcut(x), 0.1)
        return F.max_pool2d(summed, 2, ceil_mode=True)


class ResNet12(StagedBackbone):
    """The ResNet-12 of the few-shot literature, without DropBlock."""

    widths = (640, 320)

    def __init__(self) -> None:
        super().__init__()
        blocks = (PooledBlock(*pair) for pair in pairwise((3, 64, 160, 320, 640)))
        self.stages = nn.Sequential(nn.Identity(), *blocks)
        convert_conv_layers(self)
