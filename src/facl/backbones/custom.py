"""A user's own network, named as `MODULE:CALLABLE`."""

import sys
from pathlib import Path
from pkgutil import resolve_name

import torch
from torch import Tensor, nn

from facl.backbones.base import Backbone
from facl.backbones.pooling import pool_global_average
from facl.backbones.weights import load_weights_file
from facl.utils.errors import FaclError, summarize_error


class CustomBackbone(Backbone):
    """Wraps a module that returns features (N, D), or feature maps (N, D, H, W) to average."""

    def __init__(self, network: nn.Module, width: int) -> None:
        super().__init__()
        self.net = network
        self.widths = (width,)

    def forward(self, images: Tensor) -> Tensor:
        output: Tensor = self.net(images)
        return pool_global_average(output) if output.ndim == 4 else output


def create_custom_backbone(name: str, size: int, weights_file: Path | None) -> Backbone:
    network = _call_factory(name)
    try:
        with torch.no_grad():
            output = network.eval()(torch.zeros(2, 3, size, size))
    except Exception as error:  # The user's code may raise anything.
        raise FaclError(
            f"The backbone {name} fails on images of shape (2, 3, {size}, {size}) "
            f"({summarize_error(error)}); set size to the input size that it takes."
        ) from error
    if not isinstance(output, Tensor) or output.ndim not in (2, 4) or len(output) != 2:
        actual = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
        raise FaclError(
            f"The backbone {name} must map 2 images to a tensor of shape (2, D) or (2, D, H, W), "
            f"got {actual}."
        )
    if weights_file:
        load_weights_file(network, weights_file)
    return network if isinstance(network, Backbone) else CustomBackbone(network, output.shape[1])


def _call_factory(name: str) -> nn.Module:
    working_directory = str(Path.cwd())
    sys.path.append(working_directory)  # The `facl` script, unlike `python -m`, omits it.
    try:
        network = resolve_name(name)()
    except Exception as error:  # The user's code may raise anything.
        raise FaclError(
            f"Cannot build the backbone {name} ({type(error).__name__}: {summarize_error(error)}); "
            "MODULE must be installed or in the working directory, and CALLABLE takes no arguments."
        ) from error
    finally:
        sys.path.pop(len(sys.path) - 1 - sys.path[::-1].index(working_directory))
    if not isinstance(network, nn.Module):
        raise FaclError(f"{name} must return a torch.nn.Module, got {type(network).__name__}.")
    return network
