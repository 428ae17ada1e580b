"""The losses and sessions of F2M."""

import numpy as np
import torch
from scipy.special import betainc
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F

from facl.backbones.base import Backbone
from facl.backbones.pooling import pool_global_average
from facl.images.labeled import Indices, LabeledImages
from facl.methods.finetune.algorithm import LinearObjective
from facl.methods.session import Increment, Tuning, count_pixel_bytes
from facl.model.scorers.base import compute_class_means
from facl.model.scorers.linear import compute_linear_logits
from facl.training.objective import Terms
from facl.training.samplers import sample_episodes

NUM_KERNELS, NUM_NOISE_SAMPLES, WAYS = 4, 2, 16
BETA_SHAPES = (0.3, 0.5, 1, 2, 3, 4, 5)
NOISE_STEP, MAX_NOISE_STEPS = 0.0025, 2


def get_last_kernels(network: Backbone) -> dict[str, nn.Parameter]:
    named = network.as_staged().get_last_stage().named_parameters()
    return dict([(name, w) for name, w in named if w.ndim == 4 and w.shape[-1] > 1][-NUM_KERNELS:])


def sample_weight_noise(kernel: Tensor) -> Tensor:
    """Sample a Beta variable for each weight, quantized to -2 to 2 times `NOISE_STEP`."""
    a, b = (BETA_SHAPES[int(i)] for i in torch.randint(len(BETA_SHAPES), (2,)))
    bins, samples = 2 * MAX_NOISE_STEPS + 1, torch.rand_like(kernel)
    bin_indices = sum((samples > betainc(a, b, edge / bins)).float() for edge in range(1, bins))
    return NOISE_STEP * (torch.as_tensor(bin_indices) - MAX_NOISE_STEPS)


def add_weight_noise(stage: nn.Module, kernels: dict[str, nn.Parameter]) -> dict[str, Tensor]:
    """Return noisy kernels, and copies of the buffers so that the statistics see no noise."""
    buffer_copies = {name: buffer.clone() for name, buffer in stage.named_buffers()}
    return buffer_copies | {
        name: kernel + sample_weight_noise(kernel) for name, kernel in kernels.items()
    }


class F2mObjective(LinearObjective):
    def sample_batches(self, labels: Indices, size: int, generator: np.random.Generator) -> Indices:
        ways = min(WAYS, self.classes)
        shots = max(2, size // ways)
        return sample_episodes(
            labels, max(1, len(labels) // (ways * shots)), ways, shots, generator
        )

    def estimate_step_cost(self) -> float:
        return (
            2 + 1 + NUM_NOISE_SAMPLES
        ) / 3  # The last of three stages runs once clean, and for each sample.

    def forward(self, inputs: Tensor, labels: Tensor) -> Terms:
        network, crops = self.network.as_staged(), self.crops.for_classification(inputs)
        last, kernels = network.get_last_stage(), get_last_kernels(network)
        with self.enable_autocast():
            maps = network.forward_to_stage(len(network.stages) - 1, crops)
            clean = pool_global_average(last(maps))
            noisy = [
                pool_global_average(functional_call(last, add_weight_noise(last, kernels), maps))
                for _ in range(NUM_NOISE_SAMPLES)
            ]
        losses = torch.stack(
            [self.compute_noisy_loss(x.float(), clean.float(), labels) for x in noisy]
        )
        # The standard deviation of two samples is their distance divided by sqrt(2).
        return {"classification": losses.mean(), "flatness": 2**0.5 * losses.diff()[0].abs()}

    def compute_noisy_loss(self, noisy: Tensor, clean: Tensor, labels: Tensor) -> Tensor:
        drift = compute_class_means(noisy - clean, labels, self.classes).square().sum()
        loss = F.cross_entropy(compute_linear_logits(noisy, self.head), labels)
        return loss + drift / min(WAYS, self.classes)


class F2m(Increment):
    def store_exemplars(self, base: LabeledImages) -> None:
        self.kernels = list(get_last_kernels(self.objective.network).values())
        self.base_kernels = [kernel.detach().clone() for kernel in self.kernels]
        self.base_means, self.shots = self.compute_class_means()[:, 0], base.select(np.arange(0))

    def add(self, shots: LabeledImages) -> None:
        self.shots = self.shots.concatenate(shots)
        groups = [(self.kernels, 1.0)]
        tuning = Tuning(self.objective, self.compute_loss, groups, constrain=self.constrain)
        self.tune(tuning, self.shots, momentum=0.0, batch_size=len(self.shots))
        self.update_classes(self.shots)

    def compute_loss(self, inputs: Tensor, labels: Tensor) -> Terms:
        features = self.objective.features(self.objective.crops.for_classification(inputs))
        new = compute_class_means(
            features, labels - len(self.base_means), len(self.shots.group_by_class())
        )
        distances = (features[:, None] - torch.cat([self.base_means, new])).square().sum(-1)
        return {"classification": F.cross_entropy(-distances, labels)}

    def constrain(self) -> None:
        for kernel, start in zip(self.kernels, self.base_kernels, strict=True):
            steps = ((kernel - start) / NOISE_STEP).round().clamp(-MAX_NOISE_STEPS, MAX_NOISE_STEPS)
            kernel.copy_(start + NOISE_STEP * steps)

    def count_stored_bytes(self) -> int:
        kernels = sum(kernel.nbytes for kernel in self.base_kernels)
        return super().count_stored_bytes() + kernels + count_pixel_bytes(self.shots, self.recipe)
