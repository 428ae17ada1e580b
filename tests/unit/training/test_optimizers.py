import math

import pytest
import torch

from facl.config.schema import Recipe
from facl.training.optimizers import Muon, orthogonalize
from facl.training.schedules import compute_lr_multiplier


def test_cosine_schedule():
    assert [compute_lr_multiplier(Recipe(), progress) for progress in (0, 0.5, 1)] == pytest.approx(
        [1, 0.5, 0]
    )


def test_step_schedule():
    steps = Recipe(schedule="steps", milestones=(0.5, 0.75))
    assert [
        compute_lr_multiplier(steps, progress) for progress in (0.49, 0.5, 0.8)
    ] == pytest.approx([1, 0.1, 0.01])


def test_warm_up_rises_from_a_tenth():
    recipe = Recipe(schedule="steps", warm_up=0.2)
    multipliers = [compute_lr_multiplier(recipe, progress) for progress in (0, 0.1, 0.3)]
    assert multipliers == pytest.approx([0.1, 0.55, 1])


@pytest.mark.parametrize("shape", [(6, 20), (20, 6)])
def test_orthogonalize_changes_only_singular_values(shape):
    matrix = torch.randn(shape)
    left, values, right = torch.linalg.svd(matrix, full_matrices=False)
    values = values / values.norm()
    for _ in range(3):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    torch.testing.assert_close(orthogonalize(matrix), left * values @ right, atol=1e-4, rtol=0)


def test_muon_step_matches_literal_update():
    weight = torch.nn.Parameter(torch.randn(4, 3, 3, 3))
    optimizer = Muon([{"params": [weight], "lr": 0.1}], momentum=0.7, dtype=torch.float32)
    expected, velocity = weight.detach().clone(), torch.zeros_like(weight)
    for gradient in torch.randn(3, 4, 3, 3, 3):
        weight.grad = gradient
        optimizer.step()
        velocity = 0.7 * velocity + gradient
        update = orthogonalize((gradient + 0.7 * velocity).flatten(1)).view_as(weight)
        expected = expected * math.sqrt(4) / expected.norm() - 0.1 * update
        torch.testing.assert_close(weight.detach(), expected, atol=1e-5, rtol=0)
