"""The training loop of every method: epochs, logging and resuming."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from facl.config.schema import Recipe
from facl.images.labeled import Indices
from facl.training.allocator import disable_malloc_trim
from facl.training.checkpoint import load_checkpoint, save_checkpoint
from facl.training.objective import Objective, Terms
from facl.training.schedules import compute_lr_multiplier
from facl.training.step import TrainingStep
from facl.utils import distributed
from facl.utils.errors import FaclError
from facl.utils.progress import logger, track_progress

CHECKPOINT_INTERVAL_SECONDS = 10.0
LOG_INTERVAL_STEPS = 10  # Reading the loss synchronizes the host with the device.

# Receives the number of steps so far, the epoch, and each term's mean since the last call.
type LossCallback = Callable[[int, int, dict[str, float]], None]


@dataclass
class TrainingLog:
    steps: int = 0
    images: int = 0
    seconds: float = 0.0
    epoch_losses: list[float] = field(default_factory=list)


@contextmanager
def seed_rng(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the generators of the CPU and `device`, and restore their states afterwards."""
    devices = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(devices, device_type=device.type if devices else "cuda"):
        # `torch.manual_seed` would also reseed the devices that are not restored.
        torch.default_generator.manual_seed(seed)
        if devices:
            state = torch.Generator(device).manual_seed(seed).get_state()
            torch.get_device_module(device).set_rng_state(state, device)
        yield


class Trainer:
    def __init__(
        self,
        objective: Objective,
        recipe: Recipe,
        device: torch.device,
        on_losses: LossCallback | None = None,
    ) -> None:
        self.objective, self.recipe = objective.to(device), recipe
        self.step = TrainingStep(objective, recipe)
        self.log = TrainingLog()
        self._on_losses = on_losses
        self._rank, self._world_size = 0, 1

    def __getstate__(self) -> dict[str, Any]:
        """Leave the callback out of the copies that the other ranks receive."""
        return vars(self) | {"_on_losses": None}

    @property
    def device(self) -> torch.device:
        """The device of the weights, which differs between ranks."""
        return self.objective.device

    def fit(
        self,
        inputs: Tensor,
        labels: Tensor,
        seed: int,
        checkpoint_file: Path | None = None,
        *,
        use_all_ranks: bool = False,
    ) -> TrainingLog:
        """Train for the recipe's epochs, resuming from `checkpoint_file` if it exists."""
        if checkpoint_file and checkpoint_file.exists():
            self._resume(checkpoint_file)
        if use_all_ranks and distributed.get_world_size() > 1:
            arguments = inputs, labels, seed, checkpoint_file
            return distributed.call_on_all_ranks(self._fit_distributed, *arguments)
        return self._fit(inputs, labels, seed, checkpoint_file)

    def _fit_distributed(
        self, inputs: Tensor, labels: Tensor, seed: int, checkpoint_file: Path | None
    ) -> TrainingLog:
        self._rank, self._world_size = distributed.get_rank(), distributed.get_world_size()
        self.step.wrap_ddp()
        if self._rank == 0:
            return self._fit(inputs, labels, seed, checkpoint_file)
        rank_seed = np.random.SeedSequence([seed, self.log.steps, self._rank]).generate_state(1)[0]
        with seed_rng(int(rank_seed), self.device):
            return self._fit(inputs, labels, seed, None)

    def _fit(
        self, inputs: Tensor, labels: Tensor, seed: int, checkpoint_file: Path | None
    ) -> TrainingLog:
        host_labels, log = labels.numpy(), self.log
        inputs, labels = inputs.to(self.device), labels.to(self.device)
        steps_per_epoch, batch_size = self._sample_batches(host_labels, seed, 0).shape
        step_cost = self.objective.estimate_step_cost() if self.recipe.count_passes else 1
        total_steps = max(1, round(self.recipe.epochs * steps_per_epoch / step_cost))
        epoch_count = math.ceil(total_steps / steps_per_epoch)
        if log.steps:
            logger.info("Resuming at step %d of %d.", log.steps, total_steps)
        self.objective.train()
        log_time = checkpoint_time = time.monotonic()
        progress = track_progress("Training", total_steps * batch_size, done=log.images)
        with disable_malloc_trim(), progress as meter:
            while log.steps < total_steps:
                epoch, start = divmod(log.steps, steps_per_epoch)
                batches = self._sample_batches(host_labels, seed, epoch)
                batches = batches[: total_steps - epoch * steps_per_epoch]
                local_batches = torch.from_numpy(batches[start:, self._rank :: self._world_size])
                for interval in local_batches.to(self.device).split(LOG_INTERVAL_STEPS):
                    terms = []
                    for step, indices in enumerate(interval, log.steps):
                        lr_multiplier = compute_lr_multiplier(self.recipe, step / total_steps)
                        self.objective.crops.set_progress((step + 1) / total_steps)
                        terms.append(self.step(inputs[indices], labels[indices], lr_multiplier))
                    log.steps += len(terms)
                    log.images += len(terms) * batch_size
                    loss = self._record_losses(terms, epoch, len(batches))
                    now = time.monotonic()
                    log.seconds, log_time = log.seconds + now - log_time, now
                    note = f"epoch {epoch + 1}/{epoch_count}, loss {loss:.3f}"
                    meter.advance(len(terms) * batch_size, note)
                    is_due = now - checkpoint_time > CHECKPOINT_INTERVAL_SECONDS
                    if checkpoint_file and (is_due or log.steps == total_steps):
                        self._save(checkpoint_file)
                        checkpoint_time = now
        self.objective.eval()
        self.objective.is_distributed = False
        return log

    def _sample_batches(self, labels: Indices, seed: int, epoch: int) -> Indices:
        generator = np.random.default_rng([seed, epoch])
        batches = self.objective.sample_batches(labels, self.recipe.batch_size, generator)
        return batches[:, : batches.shape[1] // self._world_size * self._world_size]

    def _record_losses(self, terms: list[Terms], epoch: int, epoch_steps: int) -> float:
        """Add these steps' loss to the epoch's mean, and return their own mean."""
        totals = torch.stack([torch.stack(list(step.values())) for step in terms]).sum(0)
        if self._world_size > 1:
            totals = distributed.all_gather_concat(totals[None]).mean(0)
        sums = dict(zip(terms[0], totals.tolist(), strict=True))
        for name, value in sums.items():
            if not math.isfinite(value):
                raise FaclError(
                    f"Training diverged: the {name} loss became {value} in epoch {epoch + 1}; "
                    f"lower learning_rate from {self.recipe.learning_rate:g}, in a new run."
                )
        if len(self.log.epoch_losses) == epoch:
            self.log.epoch_losses.append(0.0)
        self.log.epoch_losses[epoch] += sum(sums.values()) / epoch_steps
        if self._on_losses:
            means = {name: value / len(terms) for name, value in sums.items()}
            self._on_losses(self.log.steps, epoch, means)
        return float(sum(sums.values())) / len(terms)

    def _save(self, path: Path) -> None:
        state = {
            "objective": self.objective.state_dict(),
            "optimisers": [optimizer.state_dict() for optimizer in self.step.optimizers],
            "log": asdict(self.log),
        }
        save_checkpoint(path, state, self.device)

    def _resume(self, path: Path) -> None:
        state = load_checkpoint(path, self.device)
        self.objective.load_state_dict(state["objective"])
        for optimizer, saved in zip(self.step.optimizers, state["optimisers"], strict=True):
            # Only the state is restored, because the groups' options depend on the device.
            optimizer.load_state_dict(optimizer.state_dict() | {"state": saved["state"]})
        self.log = TrainingLog(**state["log"])
