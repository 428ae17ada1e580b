"""Cosine scoring after whitening by the within-class covariance."""

from collections.abc import Mapping, Sequence
from math import sqrt

import torch
from torch import Tensor
from torch.nn import functional as F

from facl.model.scorers.base import Scorer, compute_class_means

CHUNK_SIZE = 4096


class WhitenedScorer(Scorer):
    """Concatenates every view and depth, and whitens by the shrunk within-class covariance.

    Training amplifies the directions that separate the base classes, which new classes seldom
    need. Adding `between_share` of the between-class covariance damps those directions too.

    Sampling noise in the mean of n images lowers its cosines by a factor of about sqrt(1 + k / n).
    Each prototype is scaled by that factor, with k = `few_shot_boost`.
    """

    reads_all_depths = True
    setting_names = (
        "shrinkage",
        "between_share",
        "depth_weight",
        "few_shot_boost",
        "covariance_rank",
    )

    centre: Tensor  # The spelling is a state-dict key of released models.
    directions: Tensor  # The covariance's eigenvectors, as columns.
    damping: Tensor  # The fraction of each direction that whitening removes.

    def __init__(self, widths: Sequence[int], settings: Mapping[str, float]) -> None:
        super().__init__(widths, settings)
        for name in ("centre", "directions", "damping"):
            self.register_buffer(name, torch.empty(0))

    def fit(self, features: Tensor, labels: Tensor) -> None:
        self.centre = compute_class_means(features, labels).mean(0)
        residuals = features.new_empty(len(features), features[0].numel())
        chunks = [slice(i, i + CHUNK_SIZE) for i in range(0, len(features), CHUNK_SIZE)]
        for chunk in chunks:
            residuals[chunk] = self._concatenate_depths(features[chunk])
        # The fraction of each class mean that stays in the residuals adds between-class covariance.
        mean_fraction = sqrt(self.settings.get("between_share", 0))  # Absent from 0.1.0's models.
        means = compute_class_means(residuals, labels) * (1 - mean_fraction)
        for chunk in chunks:
            residuals[chunk] -= means[labels[chunk]]
        variances, self.directions = _compute_principal_axes(residuals)
        floor = self.settings["shrinkage"] * variances.sum() / residuals.shape[1]
        self.damping = 1 - (floor / (variances + floor)).sqrt()

    def prototype(self, features: Tensor) -> Tensor:
        scale = sqrt(1 + self.settings["few_shot_boost"] / len(features))
        return F.normalize(self._whiten(features).mean(0), dim=0) * scale

    def forward(self, features: Tensor, prototypes: Tensor) -> Tensor:
        return self._whiten(features) @ prototypes.T

    def _concatenate_depths(self, features: Tensor) -> Tensor:
        depths = (features - self.centre).split(self.widths, dim=-1)
        weights = [1.0] + [self.settings["depth_weight"]] * (len(depths) - 1)
        if self.settings.get("covariance_rank"):  # The last feature counts as much as the final.
            weights[-1] = 1.0
        pairs = zip(weights, depths, strict=True)
        return torch.cat([w * F.normalize(depth, dim=-1) for w, depth in pairs], dim=-1).flatten(1)

    def _whiten(self, features: Tensor) -> Tensor:
        vectors = self._concatenate_depths(features)
        return F.normalize(vectors - (vectors @ self.directions * self.damping) @ self.directions.T)


def _compute_principal_axes(samples: Tensor) -> tuple[Tensor, Tensor]:
    """Return the second moment's eigenvalues and eigenvectors, from the smaller Gram matrix."""
    is_wide = len(samples) < samples.shape[1]
    values, vectors = torch.linalg.eigh(samples @ samples.T if is_wide else samples.T @ samples)
    is_significant = values > 1e-5 * values[-1].clamp(min=1e-3)  # The rest is rounding error.
    values, vectors = values[is_significant], vectors[:, is_significant]
    if is_wide:
        vectors = samples.T @ vectors / values.sqrt()
    return values / len(samples), vectors.contiguous()
