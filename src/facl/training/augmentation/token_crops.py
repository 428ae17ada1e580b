"""Augmentation of the cached input tokens of a transformer's tuned blocks.

A crop is a random subset of an image's patches, which also makes a step several times cheaper.
"""

import torch
from torch import Tensor, nn

from facl.config.schema import Recipe
from facl.training.augmentation.crops import ContrastCrops, split_by_view


class TokenCrops(nn.Module):
    """Maps tokens (N, num_views, T, embed_dim) to subsets, ordered by view and then image."""

    def __init__(self, recipe: Recipe, prefix_tokens: int) -> None:
        super().__init__()
        self.recipe, self.prefix_tokens = recipe, prefix_tokens

    def for_classification(self, tokens: Tensor) -> Tensor:
        return self._sample_patches(tokens, self.recipe.crop_patches)

    def create_contrast_crops(self, tokens: Tensor) -> ContrastCrops:
        patches, count = self.recipe.crop_patches, self.recipe.small_crops
        small = self._sample_patches(tokens.repeat(count, 1, 1, 1), patches // 3) if count else None
        return ContrastCrops(
            self._sample_patches(tokens, patches), self._sample_patches(tokens, patches), small
        )

    def set_progress(self, progress: float) -> None:
        """Token crops keep their size throughout training."""

    def _sample_patches(self, tokens: Tensor, patches: int) -> Tensor:
        view_tokens = split_by_view(tokens, self.recipe)
        sequences = torch.cat([part[:, view] for view, part in enumerate(view_tokens)])
        sort_keys = torch.rand(sequences.shape[:2], device=sequences.device)
        sort_keys[:, : self.prefix_tokens] = torch.arange(
            -self.prefix_tokens, 0, device=sequences.device
        )
        indices = sort_keys.argsort(1)[:, : self.prefix_tokens + patches]
        return sequences.take_along_dim(indices[..., None], dim=1).float()
