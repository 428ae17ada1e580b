import math

import pytest
import torch
from torch.nn import functional as F

from facl.model.scorers.cosine import CosineScorer
from facl.model.scorers.whitened import WhitenedScorer


@pytest.fixture(autouse=True)
def seed_rng():
    torch.manual_seed(0)


def test_cosine_scores_match_equations_10_and_11():
    classes, queries, scorer = torch.randn(3, 5, 2, 8), torch.randn(4, 2, 8), CosineScorer([8], {})
    scores = scorer(queries, torch.stack([scorer.prototype(features) for features in classes]))
    for query, query_scores in zip(queries, scores, strict=True):
        for features, score in zip(classes, query_scores, strict=True):
            means = sum(features) / 5
            cosines = [q @ m / (q.norm() * m.norm()) for q, m in zip(query, means, strict=True)]
            torch.testing.assert_close(score, sum(cosines) / 2)


@pytest.mark.parametrize("between_share", [0, 0.25])
@pytest.mark.parametrize("shot_count", [2, 30])
@pytest.mark.parametrize(("rank", "last_weight"), [(0, 0.6), (2, 1)])
def test_whitened_scores_match_explicit_covariance(shot_count, between_share, rank, last_weight):
    classes, queries = torch.randn(3, shot_count, 2, 10) + 1, torch.randn(4, 2, 10)
    settings = {"shrinkage": 0.5, "depth_weight": 0.6, "few_shot_boost": 2.0}
    settings |= {"between_share": between_share, "covariance_rank": rank}
    scorer = WhitenedScorer([4, 3, 3], settings)
    scorer.fit(classes.flatten(0, 1), torch.arange(3).repeat_interleave(shot_count))

    def concatenate_depths(features):
        depths = (features - classes.mean((0, 1))).split([4, 3, 3], -1)
        final, middle, last = (F.normalize(depth, dim=-1) for depth in depths)
        return torch.cat([final, 0.6 * middle, last_weight * last], -1).flatten(-2)

    vectors = concatenate_depths(classes)
    centers = vectors.mean(1)
    residuals = (vectors - centers[:, None]).flatten(0, 1)
    covariance = residuals.T @ residuals / len(residuals) + between_share * centers.T @ centers / 3
    values, axes = torch.linalg.eigh(covariance + 0.5 * covariance.diag().mean() * torch.eye(20))
    whitening = axes / values.sqrt()
    means = F.normalize(vectors @ whitening, dim=-1).mean(1)
    cosines = F.normalize(concatenate_depths(queries) @ whitening) @ F.normalize(means).T
    scores = scorer(queries, torch.stack([scorer.prototype(features) for features in classes]))
    torch.testing.assert_close(scores, cosines * math.sqrt(1 + 2 / shot_count), atol=1e-4, rtol=0)
