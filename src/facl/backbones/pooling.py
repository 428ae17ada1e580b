"""Pooling of feature maps (N, C, H, W) to vectors (N, C)."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn import functional as F

MIN_ENERGY = 1e-12  # With it, feature maps without any activation are averaged.


def pool_global_average(feature_maps: Tensor) -> Tensor:
    return F.adaptive_avg_pool2d(feature_maps, 1).flatten(1)


def compute_energy(final_maps: Tensor) -> Tensor:
    """Return each position's mean squared activation (N, 1, H, W), largest on the subject."""
    return final_maps.square().mean(1, keepdim=True) + MIN_ENERGY


def pool_by_energy(stage_outputs: Sequence[Tensor]) -> list[Tensor]:
    """Average each of `stage_outputs`, weighted by the energy of the first, the deepest."""
    energy = compute_energy(stage_outputs[0])
    pooled = []
    for feature_maps in stage_outputs:
        weights = F.interpolate(energy, feature_maps.shape[2:])
        pooled.append(pool_global_average(feature_maps * weights) / pool_global_average(weights))
    return pooled
