from collections import Counter

import pytest
import torch
from scipy.stats import chisquare

from facl.config.schema import Recipe
from facl.training.augmentation.blending import sample_mix_ratio, sample_partner_indices
from facl.training.augmentation.crops import compute_proxy_labels
from facl.training.augmentation.token_crops import TokenCrops

CPU = torch.device("cpu")


def test_proxy_labels_match_equation_5():
    assert compute_proxy_labels(torch.tensor([3, 0, 7]), Recipe()).tolist() == [6, 0, 14, 7, 1, 15]
    halves = compute_proxy_labels(torch.tensor([3, 0, 7, 1]), Recipe(one_view_each=True))
    assert halves.tolist() == [6, 0, 15, 3]


def test_partner_is_uniform_over_other_images():
    for image, partners in enumerate(sample_partner_indices(torch.Size([4000, 5]), CPU).T):
        counts = partners.bincount(minlength=5).tolist()
        assert counts.pop(image) == 0
        assert chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize(
    ("blend", "probability", "expected"),
    [
        ("mixup", 1.0, {"mixup": 1.0}),
        ("cutmix", 0.5, {"cutmix": 0.5, "none": 0.5}),
        ("mixup-or-cutmix", 0.6, {"mixup": 0.3, "cutmix": 0.3, "none": 0.4}),
    ],
)
def test_each_blend_is_sampled_at_its_probability(blend, probability, expected):
    torch.manual_seed(0)
    recipe, counts = Recipe(blend=blend, blend_probability=probability), Counter()
    for _ in range(2000):
        minimum = sample_mix_ratio(recipe, 32, CPU).min().item()
        counts[{0: "cutmix", 1: "none"}.get(minimum, "mixup")] += 1
    assert {kind: count / 2000 for kind, count in counts.items()} == pytest.approx(
        expected, abs=0.03
    )


def test_token_crop_keeps_class_token_and_samples_patches_per_image():
    tokens = torch.arange(17.0).expand(50, 2, -1)[..., None] + torch.tensor([0, 100]).view(2, 1, 1)
    crops = TokenCrops(Recipe(crop_patches=4), 1).for_classification(tokens)
    first_view, second_view = crops[..., 0].chunk(2)
    assert (first_view[:, 0] == 0).all()
    assert (second_view[:, 0] == 100).all()
    assert all(len(set(sequence)) == 5 for sequence in first_view.tolist())
    assert len(first_view.unique(dim=0)) > 45
    assert len(first_view.unique()) == 17
