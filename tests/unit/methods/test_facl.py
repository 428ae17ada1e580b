"""The paper's equations against slow, literal versions."""

from unittest.mock import patch

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from facl.config.schema import Recipe
from facl.methods.facl.contrast import (
    EMPTY_LABEL,
    MemoryBank,
    compute_pairwise_contrast_loss,
    compute_softmax_contrast_loss,
)
from facl.methods.facl.objective import FaclObjective, mix_features
from facl.training.augmentation.blending import sample_mix_ratio, sample_partner_indices
from facl.training.augmentation.crops import ContrastCrops, PixelCrops

CPU = torch.device("cpu")
CLASSIFICATION_ONLY = {"mixing": False, "contrast": "none", "precision": "float32"}


def compute_tensor_cosine(a, b):
    return a @ b / (a.norm() * b.norm())


def compute_literal_contrast(query, label, keys, temperature):
    """Eq. 7 for one query; `keys` holds (key, label) pairs."""
    total = sum(torch.exp(query @ key / temperature) for key, _ in keys)
    positives = [key for key, key_label in keys if key_label == label]
    logs = [torch.log(torch.exp(query @ key / temperature) / total) for key in positives]
    return -sum(logs) / len(positives)


def test_mixing_reads_partners_before_any_changes():
    vectors = torch.randn(3, 2, 5, 4)
    partners = sample_partner_indices(torch.Size([2, 2, 5]), CPU)
    mixed = mix_features(vectors, partners, 0.3)
    assert torch.equal(mixed[0], vectors[0])
    for view, crop, i in torch.cartesian_prod(*map(torch.arange, (2, 2, 5))):
        vector, other = vectors[view + 1, crop, i], vectors[view + 1, crop, partners[view, crop, i]]
        torch.testing.assert_close(mixed[view + 1, crop, i], 0.3 * vector + 0.7 * other)


@pytest.mark.parametrize("queued_count", [0, 5, 12])
@pytest.mark.parametrize("kind", ["paper", "released"])
@torch.enable_grad()
def test_contrast_value_and_gradient_match_formula(kind, queued_count):
    queries = F.normalize(torch.randn(6, 8)).requires_grad_()
    keys, labels = F.normalize(torch.randn(6, 8)), torch.tensor([0, 1, 2, 0, 1, 3])
    queue = MemoryBank(12, 8)
    queue.push(F.normalize(torch.randn(queued_count, 8)), torch.randint(4, (queued_count,)))
    queued = [pair for pair in zip(queue.keys, queue.labels, strict=True) if pair[1] != EMPTY_LABEL]
    terms = []
    for query, vector, label in zip(queries, keys, labels, strict=True):
        if kind == "paper":
            all_keys = [*zip(keys, labels, strict=True), *queued]
            terms.append(compute_literal_contrast(query, label, all_keys, 0.07))
            continue
        positives = [vector, *(key for key, other in queued if other == label)]
        negatives = [key for key, other in queued if other != label]
        sums = [
            sum((torch.exp((query @ n - query @ p) / 0.07) for n in negatives), 0 * query.sum())
            for p in positives
        ]
        terms.append(torch.stack(sums).log1p().mean())
    expected = torch.stack(terms).mean()
    if kind == "paper":
        all_keys = torch.cat([keys, queue.keys]), torch.cat([labels, queue.labels])
        actual = compute_softmax_contrast_loss(queries / 0.07, labels, *all_keys, 4)
    else:
        actual = compute_pairwise_contrast_loss(
            queries / 0.07, labels, keys, queue.keys, queue.labels
        )
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(x, queries) for x in (actual, expected)))


def test_memory_bank_keeps_latest_keys():
    queue = MemoryBank(5, 1)
    for start in (0, 3, 6):
        labels = torch.arange(start, start + 3)
        queue.push(labels[:, None].float(), labels)
    assert {6, 7, 8} < set(queue.labels.tolist()) < {3, 4, 5, 6, 7, 8}
    assert torch.equal(queue.keys[:, 0].long(), queue.labels)


class FixedCrops(nn.Module):
    def __init__(self, images, small_crops):
        super().__init__()
        self.plain, self.query, self.key = torch.randn(3, 2, images, 6)
        self.small = torch.randn(2, small_crops, images, 6)

    def for_classification(self, _):
        return self.plain.flatten(0, 1)

    def create_contrast_crops(self, _):
        return ContrastCrops(*(x.flatten(0, -2) for x in (self.query, self.key, self.small)))


def test_total_loss_matches_equations_3_to_9():
    """With two images, each is the other's partner."""
    network = nn.Linear(6, 5)
    network.widths = (5,)
    crops = FixedCrops(2, 4)
    objective = FaclObjective(
        network, crops, 3, Recipe(delta=0.7, key_momentum=0.9, queue_size=16, precision="float32")
    )
    labels = [2, 0]
    objective(torch.zeros(2), torch.tensor([0, 1]))
    queue = objective.queue
    queued = list(zip(queue.keys[:4].clone(), queue.labels[:4].clone(), strict=True))
    old_key_weight = objective.key_network.weight.clone()
    network.weight.data += 1

    actual = sum(objective(torch.zeros(2), torch.tensor(labels)).values())

    expected_key_weight = 0.9 * old_key_weight + 0.1 * network.weight
    torch.testing.assert_close(objective.key_network.weight, expected_key_weight)

    def mix_pair(vectors):
        for i, y in enumerate(labels):
            yield vectors[0, i], 2 * y
            yield 0.7 * vectors[1, i] + 0.3 * vectors[1, 1 - i], 2 * y + 1

    def compute_contrast(crop):
        pairs = mix_pair(objective.projector(network(crop)))
        return (
            sum(compute_literal_contrast(z / z.norm(), y, keys + queued, 0.07) for z, y in pairs)
            / 4
        )

    projected_keys = objective.key_projector(objective.key_network(crops.key))
    keys = [(z / z.norm(), y) for z, y in mix_pair(projected_keys)]
    classification = 0
    for z, y in mix_pair(network(crops.plain)):
        powers = [torch.exp(16 * compute_tensor_cosine(z, row)) for row in objective.rows]
        classification -= torch.log(powers[y] / sum(powers)) / 4
    small = sum(compute_contrast(crops.small[:, crop]) for crop in range(4)) / 4
    torch.testing.assert_close(
        actual, classification + 0.2 * compute_contrast(crops.query) + 0.8 * small
    )


@pytest.mark.parametrize("blend", ["mixup", "cutmix", "mixup-or-cutmix"])
def test_blend_with_one_view_each_weights_both_proxy_labels(blend):
    """Each of two uniform images has its own view, and is the other's partner."""
    network = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 5))
    network.widths = (5,)
    recipe = Recipe(**CLASSIFICATION_ONLY, size=8, padding=0, blend=blend, one_view_each=True)
    objective = FaclObjective(network, PixelCrops(recipe), 3, recipe)
    pixels = torch.tensor([[250, 10, 30], [40, 90, 200]]).byte()[:, None, None].expand(2, 8, 8, 3)
    features, proxy_labels = network(objective.crops.for_classification(pixels)), [4, 1]
    ratios = []

    def record_ratio(*arguments):
        ratios.append(sample_mix_ratio(*arguments))
        return ratios[-1]

    with patch("facl.methods.facl.objective.sample_mix_ratio", record_ratio):
        actual = objective(pixels, torch.tensor([2, 0]))["classification"]
    ratio, expected = ratios[0].mean(), 0
    for image, partner in ((0, 1), (1, 0)):
        blended = ratio * features[image] + (1 - ratio) * features[partner]
        logits = torch.stack([16 * compute_tensor_cosine(blended, row) for row in objective.rows])
        losses = -logits.log_softmax(0)[proxy_labels]
        expected += (ratio * losses[image] + (1 - ratio) * losses[partner]) / 2
    torch.testing.assert_close(actual, expected)
