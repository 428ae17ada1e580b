"""Construction of a backbone by name."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from facl.backbones.base import Backbone
from facl.backbones.custom import create_custom_backbone
from facl.backbones.modulated import ModulatedResNet
from facl.backbones.quicknet import QuickNet, WideQuickNet
from facl.backbones.resnets import ResNet12, SmallResNet
from facl.backbones.weights import load_weights_file
from facl.model.encoder import is_custom_backbone
from facl.utils.errors import FaclError

# Each factory takes the input size.
BUILT_IN: dict[str, Callable[[int], Backbone]] = {
    "resnet20": lambda _: SmallResNet((16, 32, 64), num_blocks=3),
    "resnet20-bgm": lambda _: ModulatedResNet((16, 32, 64), num_blocks=3),
    "resnet32": lambda _: SmallResNet((16, 32, 64), num_blocks=5),
    "resnet18-small": lambda _: SmallResNet((64, 128, 256, 512), num_blocks=2),
    "resnet12": lambda _: ResNet12(),
    "quicknet": lambda size: QuickNet((64, 192, 384), size),
    "quicknet-wide": lambda size: WideQuickNet((64, 192, 384), 1024, size),
    "quicknet-deep": lambda size: WideQuickNet((64, 192, 384), 1024, size, is_deep=True),
}


def is_timm_backbone(name: str) -> bool:
    return name not in BUILT_IN and not is_custom_backbone(name)


def create_backbone(
    name: str,
    size: int,
    *,
    pretrained: bool = False,
    weights_file: Path | None = None,
    architecture_args: Mapping[str, Any] | None = None,
    timm_intermediates: bool = True,
) -> Backbone:
    """Build a built-in, timm or `MODULE:CALLABLE` network for inputs of `size` pixels.

    `weights_file` replaces the pretrained weights. The other keywords are `EncoderSpec` fields.
    """
    if is_custom_backbone(name):
        return create_custom_backbone(name, size, weights_file)
    if name not in BUILT_IN:
        from facl.backbones import timm_backbones  # Importing timm takes seconds.

        network = timm_backbones.create_network(
            name, size, architecture_args or {}, pretrained=pretrained and not weights_file
        )
        return timm_backbones.wrap_network(
            name, network, size, weights_file, intermediates=timm_intermediates
        )
    if pretrained and not weights_file:
        raise FaclError(
            f"{name} has no pretrained weights; set `recipe` to fast or `backbone` to a timm name."
        )
    backbone = BUILT_IN[name](size)
    if weights_file:
        load_weights_file(backbone, weights_file)
    return backbone


def resolve_architecture(name: str) -> tuple[str | None, Mapping[str, Any] | None]:
    """Return `EncoderSpec.architecture` and `EncoderSpec.architecture_args` for a backbone."""
    if not is_timm_backbone(name) or ":" not in name:
        return None, None
    from facl.backbones.timm_sources import read_model_source

    source = read_model_source(name)
    return source.architecture, source.architecture_args


def get_backbone_settings(name: str) -> dict[str, Any]:
    """Return the preprocessing of a timm model's weights, by setting; nothing for other names."""
    if not is_timm_backbone(name):
        return {}
    from facl.backbones.timm_sources import read_model_source

    config = read_model_source(name).pretrained_config
    return {
        "mean": tuple(config.mean),
        "std": tuple(config.std),
        "size": min(config.input_size[1:]),
        "crop": min(config.crop_pct, 1.0),
        "stretch": config.crop_mode == "squash",
        "interpolation": config.interpolation,
    }
