"""A ResNet with MetaFSCIL's bi-directional guided modulation (Chi et al., CVPR 2022)."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F

from facl.backbones.base import Backbone
from facl.backbones.pooling import pool_global_average
from facl.backbones.resnets import SmallResNet


class KernelModulation(nn.Module):
    """Scales a modulator's kernel by one gate for each (output, input) pair of channels."""

    def __init__(self, out_channels: int, in_channels: int) -> None:
        super().__init__()
        pair_count = out_channels * in_channels
        self.mlp = nn.Sequential(
            nn.Linear(pair_count, out_channels), nn.ReLU(), nn.Linear(out_channels, pair_count)
        )

    def forward(self, main: nn.Sequential, modulator: nn.Sequential, inputs: Tensor) -> Tensor:
        """Apply the convolution and batch norm `modulator`, gated by the kernel of `main`."""
        layers: Any = (main[0], *modulator)
        main_conv, conv, batch_norm = layers
        kernel_means = main_conv.weight.detach().mean((2, 3), keepdim=True)
        gates = self.mlp(kernel_means.flatten()).sigmoid().view(kernel_means.shape)
        outputs: Tensor = batch_norm(
            F.conv2d(inputs, gates * conv.weight, None, conv.stride, conv.padding)
        )
        return outputs


class ModulatedResNet(Backbone):
    """Two `SmallResNet`s: `main`'s kernels gate `modulator`'s, whose activations gate `main`'s.

    They meet at the stem, at the first convolution of each later stage, and in the last block.
    """

    def __init__(self, widths: Sequence[int], num_blocks: int) -> None:
        super().__init__()
        self.widths = (widths[-1],)
        self.main, self.modulator = (SmallResNet(widths, num_blocks) for _ in range(2))
        self.stem_gate = KernelModulation(widths[0], 3)
        self.stage_gates = nn.ModuleList(map(KernelModulation, widths[1:], widths))
        self.output_gate = KernelModulation(widths[-1], widths[-1])

    def forward(self, images: Tensor) -> Tensor:
        stem, *blocks = _list_blocks(self.main)
        modulator_stem, *modulator_blocks = _list_blocks(self.modulator)
        masks = self.stem_gate(stem[0], modulator_stem[0], images).sigmoid()
        maps = stem(images) * masks
        stage_gates = iter(self.stage_gates)
        for block, modulator_block in zip(blocks[:-1], modulator_blocks[:-1], strict=True):
            if isinstance(block.shortcut, nn.Identity):
                maps, masks = block(maps), modulator_block(masks)
                continue
            hidden_masks = next(stage_gates)(block.first, modulator_block.first, masks).sigmoid()
            residual = block.second(block.first(maps).relu() * hidden_masks)
            maps = (residual + block.shortcut(maps)).relu()
            masks = modulator_block.second(hidden_masks) + modulator_block.shortcut(masks)
        block, modulator_block = blocks[-1], modulator_blocks[-1]
        hidden_masks = self.output_gate(block.first, modulator_block.first, masks).relu()
        masks = masks + modulator_block.second(hidden_masks)
        return pool_global_average(block(maps)) * pool_global_average(masks).sigmoid()


def _list_blocks(network: SmallResNet) -> list[Any]:
    """Return the stem, then every residual block."""
    stem, *stages = network.stages
    return [stem, *(block for stage in stages for block in stage.children())]
