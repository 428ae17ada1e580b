"""Covariance pooling: which channels of a feature map vary together over an image."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

SQUARE_ROOT_STEPS = 6  # Saved models depend on it.
MIN_VARIANCE = 1e-12  # With it, constant feature maps give zeros.
# The floor of a principal component's variance, as a fraction of the largest.
MIN_VARIANCE_FRACTION = 1e-3


class CovariancePooling(nn.Module):
    """Pools feature maps to the square root of the covariance of `rank` principal components.

    The square root keeps a repeated pattern from dominating (Li et al. 2018).
    """

    projection: Tensor  # Of shape (rank, channels).
    triangle_indices: Tensor  # Into a flattened matrix of shape (rank, rank).

    def __init__(self, channels: int, rank: int) -> None:
        super().__init__()
        rows, columns = torch.triu_indices(rank, rank)
        self.register_buffer("projection", torch.eye(rank, channels))
        self.register_buffer("triangle_indices", rows * rank + columns, persistent=False)
        self.width = len(rows)

    @torch.no_grad()
    def fit(self, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
        """Set the projection from batches of `forward`'s arguments. It half whitens."""
        sums = [_compute_covariance(maps.flatten(2), weights).sum(0) for maps, weights in batches]
        variances, axes = torch.linalg.eigh(torch.stack(sums).sum(0).cpu().double())
        fractions = variances / variances[-1].clamp(min=MIN_VARIANCE)
        projection = (axes * fractions.clamp(min=MIN_VARIANCE_FRACTION) ** -0.25).T
        self.projection.copy_(projection[-len(self.projection) :])

    def forward(self, feature_maps: Tensor, weights: Tensor) -> Tensor:
        """Map (N, channels, H, W) to (N, width). `weights` (N, 1, H, W) need not sum to 1."""
        covariances = _compute_covariance(self.projection @ feature_maps.flatten(2), weights)
        return compute_matrix_square_root(covariances).flatten(1)[:, self.triangle_indices]


def _compute_covariance(vectors: Tensor, weights: Tensor) -> Tensor:
    """Map `vectors` of shape (N, C, H * W) to (N, C, C)."""
    weights = weights.flatten(2) / weights.sum((2, 3))[..., None]
    centered = vectors - (vectors * weights).sum(2, keepdim=True)
    return (centered * weights) @ centered.transpose(1, 2)


def compute_matrix_square_root(matrices: Tensor, steps: int = SQUARE_ROOT_STEPS) -> Tensor:
    """Approximate the roots of covariances (N, C, C) by Newton-Schulz iteration.

    ONNX has no eigendecomposition.
    """
    identity = torch.eye(matrices.shape[1], device=matrices.device)
    traces = (matrices * identity).sum((1, 2), keepdim=True) + MIN_VARIANCE
    root, inverse_root = matrices / traces, torch.ones_like(traces) * identity
    for _ in range(steps):
        factor = 1.5 * identity - 0.5 * inverse_root @ root
        root, inverse_root = root @ factor, factor @ inverse_root
    return root * traces.sqrt()
