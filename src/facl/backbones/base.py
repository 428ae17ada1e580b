"""The interface that every backbone implements."""

from typing import TYPE_CHECKING

from torch import Tensor, nn

from facl.backbones.pooling import pool_global_average
from facl.utils.errors import FaclError

if TYPE_CHECKING:
    from facl.backbones.transformer import Transformer


class Backbone(nn.Module):
    """A network whose `forward` maps normalized images (N, 3, H, W) to features (N, widths[0]).

    Attributes:
        widths: The dimension of each feature that `forward_intermediates` returns.
    """

    widths: tuple[int, ...]

    def forward_intermediates(self, images: Tensor) -> list[Tensor]:
        """Return the final feature, then the features pooled at other depths, deepest first.

        Args:
            images: Normalized images of shape (N, 3, H, W).

        Returns:
            One tensor of shape (N, width) for each of `widths`.
        """
        return [self(images)]

    def get_last_stage(self) -> nn.Module:
        """Return the submodule that incremental sessions may fine-tune.

        Raises:
            FaclError: The backbone has no such submodule.
        """
        raise FaclError(
            "This backbone has no last stage for incremental sessions to tune; "
            "set session_backbone_rate=0."
        )

    def as_transformer(self) -> "Transformer":
        """Return `self` as a `Transformer`.

        Raises:
            FaclError: The backbone is not a plain vision transformer.
        """
        raise FaclError("Only a vision transformer has blocks to tune; set tuned_blocks=0.")

    def as_staged(self) -> "StagedBackbone":
        """Return `self` as a `StagedBackbone`.

        Raises:
            FaclError: The backbone is not a sequence of convolutional stages.
        """
        raise FaclError(
            "This method needs the feature maps between a convolutional network's stages; "
            "set `backbone` to a ResNet or quicknet."
        )

    def init_from_images(self, images: Tensor) -> None:
        """Run any data-dependent initialization on normalized `images` of shape (N, 3, H, W)."""


class StagedBackbone(Backbone):
    """A convolutional network whose features are the global averages of its stages' outputs.

    Attributes:
        stages: The stem, then the stages.
        covariance_depth: The index into `widths` of the stage that covariance pooling reads.
    """

    stages: nn.Sequential
    covariance_depth = 1

    def forward(self, images: Tensor) -> Tensor:
        return self.forward_from_stage(0, images)

    def as_staged(self) -> "StagedBackbone":
        return self

    def forward_to_stage(self, stage: int, images: Tensor) -> Tensor:
        """Map `images` (N, 3, H, W) to the input (N, C, h, w) of `stages[stage]`."""
        feature_maps: Tensor = self.stages[:stage](images)
        return feature_maps

    def forward_from_stage(self, stage: int, feature_maps: Tensor) -> Tensor:
        """Map the input (N, C, h, w) of `stages[stage]` to the final feature (N, widths[0])."""
        return pool_global_average(self.stages[stage:](feature_maps))

    def forward_stages(self, images: Tensor) -> list[Tensor]:
        """Return the feature maps (N, width, h, w) for each of `widths`, deepest first."""
        outputs = [images]
        for stage in self.stages:
            outputs.append(stage(outputs[-1]))
        return outputs[::-1][: len(self.widths)]

    def forward_intermediates(self, images: Tensor) -> list[Tensor]:
        return [pool_global_average(output) for output in self.forward_stages(images)]

    def get_last_stage(self) -> nn.Module:
        return self.stages[-1]
