"""The base session of `train` and `bench`: train a backbone, then fit a model."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray

from facl.images.decoding import Pixels
from facl.images.labeled import LabeledImages, select_evenly_spaced
from facl.images.loading import decode_all
from facl.images.pixel_cache import load_cached_pixels
from facl.methods.session import Increment, TrainingContext
from facl.model.classifier import Classifier
from facl.model.features import FeatureExtractor
from facl.model.state import ModelState
from facl.pipeline.builders import (
    BACKBONE_PREFIX,
    Weights,
    count_parameters,
    create_encoder,
    create_objective,
    create_origin,
    create_unfitted_head,
)
from facl.pipeline.resolve_config import ResolvedConfig
from facl.pipeline.selection import select_prototype_images, select_training_images
from facl.pipeline.token_cache import TokenCache
from facl.pipeline.tokens import compute_input_tokens
from facl.training.augmentation.crops import get_source_resize_crop
from facl.training.trainer import LossCallback, Trainer, TrainingLog
from facl.utils.filesystem import write_atomic

BATCH_NORM_SAMPLE_SIZE = 512
COVARIANCE_SAMPLE_SIZE = 300


class BaseSession:
    """Construction validates the configuration and builds the networks; `run` does the work.

    `weights` are a parent run's, and `backbone_weights` a user's checkpoint file.
    `caches_pixels` keeps decoded images on disk, as benchmarks do.
    `auto_refit` makes every later change of classes refit the scorer, if the scorer allows it.
    """

    def __init__(
        self,
        config: ResolvedConfig,
        base: LabeledImages,
        device: torch.device,
        *,
        weights: Weights | None = None,
        backbone_weights: Path | None = None,
        caches_pixels: bool = False,
        auto_refit: bool = False,
    ) -> None:
        self.config, self.base, self.caches_pixels = config, base, caches_pixels
        self.auto_refit = auto_refit
        self.encoder = create_encoder(config.recipe, base, weights, backbone_weights).to(device)
        self.objective = create_objective(config, self.encoder, base, weights)
        self.head = create_unfitted_head(config.recipe, self.encoder)
        self.training_log = TrainingLog()

    @property
    def num_parameters(self) -> int:
        return count_parameters(self.encoder)

    def run(
        self,
        create_extractor: Callable[[], FeatureExtractor],
        *,
        token_cache: TokenCache | None = None,
        checkpoint_file: Path | None = None,
        weights_file: Path | None = None,
        on_losses: LossCallback | None = None,
        parent_trained_on: NDArray[np.bool_] | None = None,
    ) -> Increment:
        """Train and fit. The returned increment holds the model, and takes the later sessions.

        `weights_file` receives the weights that another run can start from. `parent_trained_on`
        masks the base images that a parent run trained on. `create_extractor` is called after
        training, and returns the source of the model's features.
        """
        trained_on = select_training_images(self.base, self.config.recipe)
        if self.config.recipe.epochs:
            labeled = self.base.select(trained_on)
            self._train_backbone(labeled, token_cache, checkpoint_file, on_losses)
        if weights_file:
            write_atomic(weights_file, safetensors.torch.save(self._get_weights()))
        if self.encoder.covariance_pooling:
            sample = self._decode_sample(self.base, COVARIANCE_SAMPLE_SIZE)
            self.encoder.fit_covariance_pooling(sample)
        if parent_trained_on is not None:
            trained_on |= parent_trained_on
        return self.fit_model(trained_on, create_extractor())

    def fit_model(
        self, trained_on: NDArray[np.bool_], extractor: FeatureExtractor | None = None
    ) -> Increment:
        """Fit a model to the base classes, on the backbone as it is now."""
        config, extractor = self.config, extractor or FeatureExtractor(self.encoder)
        origin = create_origin(config, self.encoder, int(trained_on.sum()))
        context = TrainingContext(
            model=Classifier(ModelState(extractor.encoder, self.head, {}, origin, self.auto_refit)),
            encoder=self.encoder,
            extractor=extractor,
            objective=self.objective,
            recipe=config.recipe,
            seed=config.seed,
            # The pixel cache holds only center crops.
            caches_pixels=self.caches_pixels and not extractor.uses_windows,
        )
        increment = config.method.get_increment_class()(context)
        increment.load_scorer_state()
        increment.prepare(self.base)
        indices = select_prototype_images(self.base, config.recipe)
        increment.start(self.base.select(indices), trained_on[indices])
        return increment

    def _train_backbone(
        self,
        labeled: LabeledImages,
        token_cache: TokenCache | None,
        checkpoint_file: Path | None,
        on_losses: LossCallback | None,
    ) -> None:
        recipe, labels = self.config.recipe, torch.from_numpy(labeled.labels)
        trainer = Trainer(self.objective, recipe, self.encoder.device, on_losses)
        if recipe.tuned_blocks:
            inputs = compute_input_tokens(self.encoder, labeled, self.objective, token_cache)
        else:
            decode = load_cached_pixels if self.caches_pixels else decode_all
            inputs = torch.from_numpy(
                decode(labeled.images, get_source_resize_crop(recipe, labeled))
            )
        is_resumed = checkpoint_file is not None and checkpoint_file.exists()
        if recipe.pretrained and not is_resumed:
            self.objective.train().init_from_pretrained(inputs, labels)
        parameters = list(self.encoder.backbone.parameters())
        initial_values = [parameter.detach().clone() for parameter in parameters]
        self.training_log = trainer.fit(
            inputs, labels, self.config.seed, checkpoint_file, use_all_ranks=True
        )
        for parameter, initial_value in zip(parameters, initial_values, strict=True):
            parameter.data.lerp_(initial_value, 1 - recipe.kept_change)
        if recipe.training_scale < 1:  # The statistics of smaller crops do not hold at `size`.
            self.encoder.fit_batch_norm(self._decode_sample(labeled, BATCH_NORM_SAMPLE_SIZE))

    def _decode_sample(self, labeled: LabeledImages, count: int) -> Pixels:
        sample = labeled.images[select_evenly_spaced(len(labeled), count)]
        return decode_all(sample, self.encoder.spec.resize_crop)

    def _get_weights(self) -> dict[str, torch.Tensor]:
        """Return the objective's state, with the entire backbone in place of its tuned part."""
        state = self.objective.state_dict()
        state = {key: x for key, x in state.items() if not key.startswith(BACKBONE_PREFIX)}
        state |= self.encoder.backbone.state_dict(prefix=BACKBONE_PREFIX)
        return {key: weight.cpu().contiguous() for key, weight in state.items()}
