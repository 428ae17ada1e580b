"""Invalid scoring that mixes each test image with another in its batch, to measure its effect.

Only the `leak` study imports this module. It reads a finished run, and writes nothing.
"""

from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor

from facl.backbones.encoder import ImageEncoder
from facl.benchmark.evaluator import SessionEvaluator
from facl.benchmark.feature_cache import MemoryFeatureCache
from facl.benchmark.leakage import remove_training_images
from facl.benchmark.metrics import compute_session_metrics
from facl.benchmark.options import Benchmark
from facl.benchmark.parent_run import ParentRun
from facl.benchmark.results import SessionResult
from facl.images.labeled import Indices
from facl.methods.facl.objective import mix_features
from facl.model.classifier import load
from facl.model.features import FeatureExtractor
from facl.training.augmentation.blending import sample_partner_indices
from facl.training.trainer import seed_rng

BATCH_SIZE = 100  # As in the released code's test loader.
SORTED_LABEL = "INVALID: test images mixed, in batches sorted by class"
SHUFFLED_LABEL = "INVALID: test images mixed, in shuffled batches"


def mix_within_batches(features: Tensor, order: Indices, delta: float) -> Tensor:
    """Return `features[order]`, with each transformed view mixed within its batch."""
    mixed = []
    for indices in torch.from_numpy(order).split(BATCH_SIZE):
        vectors = features[indices].transpose(0, 1)[:, None]
        partners = sample_partner_indices(vectors[1:].shape[:3], vectors.device)
        mixed.append(mix_features(vectors, partners, delta)[:, 0].transpose(0, 1))
    return torch.cat(mixed)


@torch.no_grad()
def evaluate_with_leakage(path: Path, benchmark: Benchmark) -> dict[str, list[SessionResult]]:
    """Return the sessions of the run at `path` for each order of the test images, by label."""
    run = ParentRun.read(path)
    schedule = benchmark.load_schedule(sort_classes=run.has_sorted_classes)
    if benchmark.is_user_data:
        schedule = remove_training_images(schedule)
    recipe, seed, device = run.config.recipe, run.config.seed, benchmark.training.device
    model = load(run.directory.model_directory, device=device, engine="torch", allow_import=True)
    encoder, head = cast("ImageEncoder", model.encoder), model.state.head
    stored = run.read_features(recipe.apply_overrides({"epochs": 0}))
    cache = MemoryFeatureCache(encoder, stored, encoder.covariance_projection)
    evaluator = SessionEvaluator(schedule, model, FeatureExtractor(encoder, cache))
    evaluator.evaluate()
    actual = schedule.test.labels
    orders = {
        SORTED_LABEL: np.argsort(actual, kind="stable"),
        SHUFFLED_LABEL: np.random.default_rng(seed).permutation(len(actual)),
    }

    def evaluate_session(order: Indices, num_classes: int) -> SessionResult:
        order = order[actual[order] < num_classes]
        features = mix_within_batches(torch.from_numpy(evaluator.features), order, recipe.delta)
        predicted = head.score(features.numpy()).class_scores[:, :num_classes].argmax(1)
        return compute_session_metrics(predicted, actual[order], schedule.shape.base_classes)

    session_labels = schedule.shape.get_session_labels(len(model.classes))
    with seed_rng(seed, torch.device("cpu")):
        return {
            label: [evaluate_session(order, labels.stop) for labels in session_labels]
            for label, order in orders.items()
        }
