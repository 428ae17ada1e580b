"""The augmented crops that an objective trains on."""

from collections.abc import Sequence
from math import ceil, sqrt
from statistics import fmean
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from facl.backbones.encoder import Normalize, to_float_images
from facl.backbones.views import apply_view
from facl.config.schema import Recipe
from facl.images.labeled import LabeledImages
from facl.images.preprocessing import ResizeCrop
from facl.training.augmentation.color import apply_auto_augment, apply_random_color
from facl.training.augmentation.geometry import (
    crop_and_resize,
    crop_with_padding,
    sample_bernoulli_mask,
    sample_crop_boxes,
    sample_square_masks,
)


class ContrastCrops(NamedTuple):
    query: Tensor
    key: Tensor
    small: Tensor | None  # Ordered by view, then crop, then image.


class Crops(Protocol):
    def for_classification(self, inputs: Tensor, /) -> Tensor:
        """Return one crop of each input in each view, of shape (num_views * N, 3, H, W)."""

    def create_contrast_crops(self, inputs: Tensor, /) -> ContrastCrops:
        """Return the color-jittered crops of a contrastive loss."""

    def set_progress(self, progress: float, /) -> None:
        """Receive the fraction of the training steps that the next step completes."""


class PixelCrops(nn.Module):
    """Maps uint8 images (N, H, W, 3) to backbone inputs, ordered by view and then image."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.normalize = Normalize(recipe.mean, recipe.std)
        self.reduced_size = max(1, round(recipe.size * recipe.training_scale))
        self.set_progress(1.0)  # As after training, which a resumed run may skip.

    def set_progress(self, progress: float) -> None:
        is_full_size = progress > 1 - self.recipe.full_size_fraction
        self.classification_size = self.recipe.size if is_full_size else self.reduced_size

    def for_classification(self, pixels: Tensor) -> Tensor:
        recipe, count, device = self.recipe, len(pixels), pixels.device
        size = self.classification_size
        if recipe.crop_area is None:
            crops = self._crop_with_padding(pixels)
        else:
            boxes = sample_crop_boxes(count, pixels.shape[1], recipe.crop_area, device)
            crops = crop_and_resize(
                to_float_images(pixels), boxes, size, self._sample_flips(pixels)
            )
            if recipe.resized_share < 1:
                is_resized = sample_bernoulli_mask(count, recipe.resized_share, device).view(
                    -1, 1, 1, 1
                )
                crops = torch.where(is_resized, crops, self._crop_with_padding(pixels))
        if recipe.jitter_all:
            crops = apply_random_color(crops, recipe.jitter_chance, recipe.grey_chance)
        if recipe.auto_augment:
            crops = apply_auto_augment(crops, recipe.auto_augment)
        if recipe.cutout:
            masks = sample_square_masks(count, size, recipe.cutout * size / recipe.size, device)
            crops = torch.where(masks, self.normalize.mean, crops)
        return self._apply_views(crops)

    def create_contrast_crops(self, pixels: Tensor) -> ContrastCrops:
        recipe, images = self.recipe, to_float_images(pixels).contiguous()
        count, side, device = len(pixels), pixels.shape[1], pixels.device
        boxes = sample_crop_boxes(2 * count, side, recipe.large_area, device)
        query, key = map(
            self._apply_views, self._crop_and_jitter(images, boxes, recipe.size).chunk(2)
        )
        if not recipe.small_crops:
            return ContrastCrops(query, key, None)
        key_boxes = boxes[count:].repeat(recipe.small_crops, 1)
        boxes = sample_crop_boxes(len(key_boxes), side, recipe.small_area, device, key_boxes)
        small = self._crop_and_jitter(images, boxes, recipe.small_size)
        return ContrastCrops(query, key, self._apply_views(small))

    def _crop_with_padding(self, pixels: Tensor) -> Tensor:
        crops = to_float_images(
            crop_with_padding(pixels, self.recipe.padding, self._sample_flips(pixels))
        )
        if self.classification_size == self.recipe.size:
            return crops
        return F.interpolate(crops, self.classification_size, mode="bilinear", antialias=True)

    def _crop_and_jitter(self, images: Tensor, boxes: Tensor, size: int) -> Tensor:
        crops = crop_and_resize(images, boxes, size, self._sample_flips(boxes))
        return apply_random_color(crops, self.recipe.jitter_chance, self.recipe.grey_chance)

    def _sample_flips(self, images: Tensor) -> Tensor:
        return sample_bernoulli_mask(len(images), 0.5 if self.recipe.flip else 0.0, images.device)

    def _apply_views(self, crops: Tensor) -> Tensor:
        views = map(apply_view, split_by_view(crops, self.recipe), self.recipe.views)
        inputs: Tensor = self.normalize(torch.cat(list(views)))
        return inputs


def get_source_resize_crop(recipe: Recipe, labeled: LabeledImages) -> ResizeCrop:
    """Return the preprocessing before augmentation, sized so that a mean crop is not upsampled."""
    if recipe.crop_area is None or recipe.resized_share < 1:
        return ResizeCrop(recipe.size, recipe.crop, recipe.stretch)
    crops = [(recipe.size, recipe.crop_area)]
    if recipe.contrast != "none" and recipe.small_crops:
        crops.append((recipe.small_size, recipe.small_area))
    side = max(ceil(size / sqrt(fmean(area))) for size, area in crops)
    if labeled.images.ndim == 4:  # Decoded already, so a larger size adds no detail.
        side = labeled.images.shape[1]
    return ResizeCrop(side, 1.0, recipe.stretch)


def split_by_view(batch: Tensor, recipe: Recipe) -> Sequence[Tensor]:
    """Return each view's images: the entire batch, or with `one_view_each` an equal part."""
    views = len(recipe.views)
    return batch.tensor_split(views) if recipe.one_view_each else [batch] * views


def compute_proxy_labels(labels: Tensor, recipe: Recipe) -> Tensor:
    """Eq. 5, in the order of the crops: view p of class y is class y * P + p."""
    view_labels = split_by_view(labels, recipe)
    return torch.cat([part * len(view_labels) + view for view, part in enumerate(view_labels)])
