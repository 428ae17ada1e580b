"""Batched random crops and flips, with separate parameters for each image."""

import math

import torch
from torch import Tensor

NUM_ATTEMPTS = 10
MAX_LOG_ASPECT = math.log(4 / 3)
MIN_OVERLAP = 0.1


def sample_bernoulli_mask(count: int, probability: float, device: torch.device) -> Tensor:
    return torch.rand(count, device=device) < probability


def crop_with_padding(pixels: Tensor, padding: int, flipped: Tensor) -> Tensor:
    """Shift images of shape (N, H, W, 3) by up to `padding` pixels, filling with black."""
    count, image_size, device = len(pixels), pixels.shape[1], pixels.device
    padded = torch.nn.functional.pad(pixels, (0, 0, padding, padding, padding, padding))
    shifts = torch.randint(2 * padding + 1, (2, count, 1), device=device)
    row_indices, column_indices = shifts + torch.arange(image_size, device=device)
    column_indices = torch.where(flipped[:, None], column_indices.flip(1), column_indices)
    images = torch.arange(count, device=device)
    return padded[images[:, None, None], row_indices[:, :, None], column_indices[:, None, :]]


def sample_square_masks(
    count: int, image_size: int, square_size: Tensor | float, device: torch.device
) -> Tensor:
    """Return masks (count, 1, H, W), true in a randomly centered square that may be clipped."""
    centers = torch.randint(image_size, (2, count, 1), device=device)
    row_indices, column_indices = (
        torch.arange(image_size, device=device) + 0.5 - centers
    ).abs() < square_size / 2
    return torch.logical_and(row_indices[:, :, None], column_indices[:, None, :])[:, None]


def sample_crop_boxes(
    count: int,
    image_size: int,
    area: tuple[float, float],
    device: torch.device,
    overlapping: Tensor | None = None,
) -> Tensor:
    """Sample (top, left, height, width) boxes as torchvision's RandomResizedCrop does.

    With `overlapping`, at least `MIN_OVERLAP` of each box lies inside the matching one.
    """
    area_fraction, aspect, *corner = torch.rand(4, count, NUM_ATTEMPTS, device=device)
    pixels = image_size**2 * (area[0] + (area[1] - area[0]) * area_fraction)
    aspect = ((2 * aspect - 1) * MAX_LOG_ASPECT).exp()
    sides = torch.stack([pixels / aspect, pixels * aspect], dim=-1).sqrt().round()
    corners = (torch.stack(corner, dim=-1) * (image_size - sides + 1)).floor()
    is_valid = ((sides > 0) & (sides <= image_size)).all(-1)
    full_box = torch.cat(
        [torch.zeros_like(sides[:, :1]), torch.full_like(sides[:, :1], image_size)], -1
    )
    fallback = full_box if overlapping is None else overlapping[:, None]
    if overlapping is not None:
        start, end = fallback[..., :2], fallback[..., :2] + fallback[..., 2:]
        overlap = (torch.minimum(corners + sides, end) - torch.maximum(corners, start)).clamp(min=0)
        is_valid &= overlap.prod(-1) >= MIN_OVERLAP * sides.prod(-1)
    boxes = torch.cat([torch.cat([corners, sides], dim=-1), fallback], dim=1)
    first_valid = (~is_valid).cumprod(1).sum(1)
    return boxes[torch.arange(count, device=device), first_valid]


def crop_and_resize(images: Tensor, boxes: Tensor, size: int, flipped: Tensor) -> Tensor:
    """Crop a box from each of `images` (N, 3, H, W) and resize it, bilinear and antialiased.

    With k * N boxes, box i is cropped from image i % N.
    """
    top, left, height, width = boxes.unbind(1)
    vertical = _create_resampling_matrices(top, height, size, images.shape[2])
    horizontal = _create_resampling_matrices(left, width, size, images.shape[3])
    horizontal = torch.where(flipped[:, None, None], horizontal.flip(1), horizontal)
    planes = images.flatten(1, 2)
    narrowed = torch.cat([planes @ part.transpose(1, 2) for part in horizontal.split(len(images))])
    return torch.matmul(vertical[:, None], narrowed.unflatten(1, (3, -1)))


def _create_resampling_matrices(start: Tensor, length: Tensor, size: int, source: int) -> Tensor:
    """Return, for each image, the matrix (size, source) that crops and resizes along one axis."""
    start, length = start[:, None, None], length[:, None, None]
    step = length / size
    positions = torch.arange(source, device=start.device) + 0.5
    centers = start + step * (torch.arange(size, device=start.device)[:, None] + 0.5)
    weights = torch.relu(1 - (positions - centers).abs() / step.clamp(min=1))
    weights *= (positions > start) & (positions < start + length)
    return weights / weights.sum(2, keepdim=True)
