"""Optimizers."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim import SGD, Adam, Optimizer

from facl.config.schema import Recipe

type ParamGroup = tuple[Iterable[Tensor], float]  # Parameters, and a learning-rate multiplier.

NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
NEWTON_SCHULZ_STEPS = 3
MUON_ADAM_LR = 0.01  # Of the parameters that are not convolution filters.


class Muon(Optimizer):
    """Orthogonalized Nesterov momentum on normalized filters (Jordan et al. 2024).

    `torch.optim.Muon` takes only matrices, and does not renormalize the weights.
    """

    def __init__(self, groups: list[dict[str, Any]], momentum: float, dtype: torch.dtype) -> None:
        super().__init__(groups, {"momentum": momentum, "dtype": dtype})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if not self.state[weight]:
                    self.state[weight]["velocity"] = torch.zeros_like(weight)
                velocity = self.state[weight]["velocity"].mul_(group["momentum"]).add_(weight.grad)
                # Channels-last filters flatten without a copy in this order.
                step = weight.grad.add(velocity, alpha=group["momentum"]).permute(0, 2, 3, 1)
                update = orthogonalize(step.flatten(1).to(self.defaults["dtype"])).view(step.shape)
                weight.mul_(math.sqrt(len(weight)) / weight.norm())
                weight.sub_(update.permute(0, 3, 1, 2).float() * group["lr"])


def orthogonalize(matrix: Tensor) -> Tensor:
    """Move the singular values toward 1, keeping the singular vectors."""
    if matrix.shape[0] > matrix.shape[1]:  # The transpose has the smaller Gram matrix.
        return orthogonalize(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    # Each step multiplies by a polynomial of the Gram matrix, so the steps compose at its size.
    gram = (matrix @ matrix.T).float()
    transform = factor = _compute_step_factor(gram)
    for _ in range(NEWTON_SCHULZ_STEPS - 1):
        gram = factor @ gram @ factor
        factor = _compute_step_factor(gram)
        transform = factor @ transform
    return transform.to(matrix.dtype) @ matrix


def _compute_step_factor(gram: Tensor) -> Tensor:
    a, b, c = NEWTON_SCHULZ_COEFFICIENTS
    factor = torch.addmm(gram, gram, gram, beta=b, alpha=c)
    factor.diagonal().add_(a)
    return factor


def create_optimizers(
    param_groups: Sequence[ParamGroup], recipe: Recipe, dtype: torch.dtype
) -> list[Optimizer]:
    """Return the optimizers, each of whose groups has its schedule's maximum as `peak_lr`."""
    trainable = [([p for p in group if p.requires_grad], scale) for group, scale in param_groups]

    def create_groups(
        lr: float, include: Callable[[Tensor], bool] = lambda _: True
    ) -> list[dict[str, Any]]:
        return [
            {"params": list(filter(include, group)), "lr": lr * scale, "peak_lr": lr * scale}
            for group, scale in trainable
        ]

    lr, momentum, decay = recipe.learning_rate, recipe.momentum, recipe.weight_decay
    match recipe.optimizer:
        case "sgd":
            groups, nesterov = create_groups(lr), momentum > 0
            return [SGD(groups, lr, momentum, weight_decay=decay, nesterov=nesterov, foreach=True)]
        case "adam":
            return [Adam(create_groups(lr), weight_decay=decay, fused=True)]
        case "muon":
            filters = create_groups(lr, lambda parameter: parameter.ndim == 4)
            others = create_groups(MUON_ADAM_LR, lambda parameter: parameter.ndim != 4)
            return [Muon(filters, momentum, dtype), Adam(others, weight_decay=decay, fused=True)]
