"""Blending of image pairs. Sampling stays on the device, and shapes are fixed."""

import torch
from torch import Tensor

from facl.config.schema import Recipe
from facl.training.augmentation.geometry import sample_square_masks


def sample_partner_indices(shape: torch.Size, device: torch.device) -> Tensor:
    """For each index along the last axis, sample a different one uniformly."""
    image_count = shape[-1]
    offsets = torch.randint(1, max(image_count, 2), shape, device=device)
    return (torch.arange(image_count, device=device) + offsets) % image_count


def sample_beta(alpha: float, device: torch.device) -> Tensor:
    """Sample a scalar from Beta(alpha, alpha)."""
    concentration = torch.full((2,), alpha, device=device)
    sample: Tensor = torch.distributions.Dirichlet(concentration, validate_args=False).sample()[0]
    return sample


def sample_cutmix_mask(size: int, alpha: float, device: torch.device) -> Tensor:
    """Return each pixel's mix ratio: 0 in a square with a Beta-distributed area, else 1."""
    square_size = size * (1 - sample_beta(alpha, device)).sqrt()
    return (~sample_square_masks(1, size, square_size, device)).float()


def sample_mix_ratio(recipe: Recipe, size: int, device: torch.device) -> Tensor:
    """Return one step's weight of an image against its partner: a scalar, or one for each pixel."""
    if recipe.blend == "cutmix":
        mix_ratio = sample_cutmix_mask(size, recipe.blend_alpha, device)
    else:
        mix_ratio = sample_beta(recipe.blend_alpha, device)
    if recipe.blend == "mixup-or-cutmix":
        mask = sample_cutmix_mask(size, recipe.blend_alpha, device)
        mix_ratio = torch.where(torch.rand((), device=device) < 0.5, mix_ratio, mask)
    if recipe.blend_probability < 1:
        mix_ratio = torch.where(
            torch.rand((), device=device) < recipe.blend_probability, mix_ratio, 1.0
        )
    return mix_ratio


def blend_feature_maps(maps: Tensor, partners: Tensor, mix_ratio: Tensor) -> Tensor:
    """Return `mix_ratio * maps + (1 - mix_ratio) * maps[partners]`."""
    maps = maps.permute(0, 2, 3, 1)  # `index_select` is fastest on contiguous memory.
    return maps.index_select(0, partners).lerp(maps, mix_ratio.to(maps.dtype)).permute(0, 3, 1, 2)
