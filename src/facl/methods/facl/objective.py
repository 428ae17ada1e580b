"""FACL's base objective (WACV 2025, section 3.3). Equation numbers are the paper's.

docs/method.md lists where this departs from the paper's text or its released code.
"""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim.swa_utils import get_ema_multi_avg_fn

from facl.backbones.base import Backbone
from facl.config.schema import Recipe
from facl.methods.facl.contrast import (
    MemoryBank,
    compute_pairwise_contrast_loss,
    compute_softmax_contrast_loss,
)
from facl.training.augmentation.blending import sample_mix_ratio, sample_partner_indices
from facl.training.augmentation.crops import ContrastCrops, Crops, compute_proxy_labels
from facl.training.objective import Objective, Terms, cosines
from facl.utils import distributed
from facl.utils.progress import track_progress

INIT_IMAGES_PER_CLASS = 16  # For each class, on average.


def mix_features(
    vectors: Tensor, partners: Tensor, delta: float, pairing: str = "aug+aug"
) -> Tensor:
    """Eq. 3 and 4, on vectors of shape (num_views, num_crops, N, dim), with Table 6's variants.

    A pairing names the views that change, then the views of the partners that they take from.
    """
    changed, source = pairing.split("+")
    parts = {"ori": vectors[:1], "aug": vectors[1:]}
    originals = parts[changed]
    if source == "noise":
        others = torch.randn_like(originals)
    else:
        others = parts[source].gather(2, partners[: len(originals), ..., None].expand_as(originals))
    parts[changed] = delta * originals + (1 - delta) * others
    return torch.cat(list(parts.values()))


def compute_classification_loss(
    features: Tensor, class_weights: Tensor, labels: Tensor, recipe: Recipe
) -> Tensor:
    """Eq. 8, with a cosine classifier."""
    logits = recipe.logit_scale * cosines(features, class_weights)
    return F.cross_entropy(logits, labels, label_smoothing=recipe.label_smoothing)


class FaclObjective(Objective):
    def __init__(self, network: Backbone, crops: Crops, classes: int, recipe: Recipe) -> None:
        super().__init__(network, crops, classes, recipe)
        width = network.widths[0]
        # The class weights; `rows` is their key in stored checkpoints.
        self.rows = nn.Linear(width, classes * len(recipe.views), bias=False).weight
        if recipe.contrast != "none":
            output = nn.Linear(width, recipe.projection_size, bias=False)
            self.projector = nn.Sequential(nn.Linear(width, width), nn.ReLU(), output)
            self.key_network, self.key_projector = (
                deepcopy(module).requires_grad_(False) for module in (network, self.projector)
            )
            self.queue = MemoryBank(recipe.queue_size, recipe.projection_size)

    @torch.no_grad()
    def init_from_pretrained(self, inputs: Tensor, labels: Tensor) -> None:
        """Initialize each class's weights to its centered mean feature."""
        sums, counts = torch.zeros_like(self.rows), torch.zeros_like(self.rows[:, 0])
        sample = torch.randperm(len(inputs))[: INIT_IMAGES_PER_CLASS * len(sums)]
        with track_progress("Initializing", len(sample)) as meter:
            for indices in sample.split(self.recipe.batch_size):
                crops = self.crops.for_classification(inputs[indices].to(sums.device))
                proxies = compute_proxy_labels(labels[indices], self.recipe).to(sums.device)
                sums.index_add_(0, proxies, self.features(crops))
                counts += proxies.bincount(minlength=len(counts))
                meter.advance(len(indices))
        is_present = counts > 0
        means = sums[is_present] / counts[is_present, None]
        self.rows[is_present] = F.normalize(means - means.mean(0))

    def estimate_step_cost(self) -> float:
        recipe, crops = self.recipe, 1.0
        if recipe.contrast != "none":  # The key has no backward pass.
            crops += 4 / 3 + recipe.small_crops * (recipe.small_size / recipe.size) ** 2
        return crops * (1 if recipe.one_view_each else len(recipe.views))

    def forward(self, inputs: Tensor, labels: Tensor) -> Terms:
        """The terms of Eq. 9."""
        image_count, labels = len(labels), compute_proxy_labels(labels, self.recipe)
        crops = self.crops.for_classification(inputs)
        contrast_crops = (
            None if self.recipe.contrast == "none" else self.crops.create_contrast_crops(inputs)
        )
        if self.recipe.blend == "none":
            features = self._mix_features(self.features(crops), image_count)
            loss = compute_classification_loss(features, self.rows, labels, self.recipe)
        else:
            loss = self._compute_blended_loss(crops, labels, image_count)
        if contrast_crops is None:
            return {"classification": loss}
        return {"classification": loss} | self._compute_contrast_terms(
            contrast_crops, labels, image_count
        )

    def _compute_blended_loss(self, crops: Tensor, labels: Tensor, image_count: int) -> Tensor:
        """Table 7's alternatives: blend two images, and their losses equally."""
        recipe, device = self.recipe, crops.device
        by_view = sample_partner_indices(
            torch.Size([len(crops) // image_count, image_count]), device
        )
        partners = (
            by_view + torch.arange(0, len(crops), image_count, device=device)[:, None]
        ).flatten()
        mix_ratio = sample_mix_ratio(recipe, crops.shape[-1], device)
        stage = self.sample_blend_stage() if recipe.blend == "manifold" else 0
        features = self._mix_features(
            self.extract_blended_features(crops, partners, mix_ratio, stage), image_count
        )
        first, second = (
            compute_classification_loss(features, self.rows, y, recipe)
            for y in (labels, labels[partners])
        )
        return second.lerp(first, mix_ratio.mean())

    def _compute_contrast_terms(
        self, crops: ContrastCrops, labels: Tensor, image_count: int
    ) -> Terms:
        with torch.no_grad():
            self._update_key_encoder()
            key_features = self.features(crops.key, self.key_network)
            keys = self._project(key_features, self.key_projector, image_count)
        batch = [
            distributed.all_gather_concat(x) if self.is_distributed else x for x in (keys, labels)
        ]
        terms = {}
        for name, weight, crop in (
            ("query contrast", self.recipe.query_weight, crops.query),
            ("small-crop contrast", self.recipe.small_weight, crops.small),
        ):
            if crop is not None:
                queries = self._project(self.features(crop), self.projector, image_count)
                terms[name] = weight * self._compute_contrast_loss(
                    queries, keys, labels, image_count, *batch
                )
        self.queue.push(*batch)
        return terms

    def _compute_contrast_loss(
        self,
        queries: Tensor,
        keys: Tensor,
        labels: Tensor,
        image_count: int,
        batch_keys: Tensor,
        batch_labels: Tensor,
    ) -> Tensor:
        by_view = torch.arange(len(keys), device=keys.device).view(-1, 1, image_count)
        key_indices = by_view.expand(-1, len(queries) // len(keys), -1).flatten()
        scaled, queue = queries / self.recipe.temperature, self.queue
        if self.recipe.contrast == "released":
            return compute_pairwise_contrast_loss(
                scaled, labels[key_indices], keys[key_indices], queue.keys.clone(), queue.labels
            )
        all_keys = torch.cat([batch_keys, queue.keys]), torch.cat([batch_labels, queue.labels])
        return compute_softmax_contrast_loss(scaled, labels[key_indices], *all_keys, len(self.rows))

    def _project(self, features: Tensor, projector: nn.Module, image_count: int) -> Tensor:
        return F.normalize(self._mix_features(projector(features), image_count))

    def _mix_features(self, vectors: Tensor, image_count: int) -> Tensor:
        if not self.recipe.mixing:
            return vectors
        vectors = vectors.view(len(self.recipe.views), -1, image_count, vectors.shape[1])
        partners = sample_partner_indices(vectors[1:].shape[:3], vectors.device)
        return mix_features(vectors, partners, self.recipe.delta, self.recipe.pairing).flatten(0, 2)

    def _update_key_encoder(self) -> None:
        keys = [*self.key_network.parameters(), *self.key_projector.parameters()]
        queries = [*self.network.parameters(), *self.projector.parameters()]
        get_ema_multi_avg_fn(self.recipe.key_momentum)(keys, queries, None)
