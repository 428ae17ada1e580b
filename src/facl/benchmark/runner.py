"""One benchmark run, for one seed."""

import time
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from facl.benchmark import environment
from facl.benchmark.details import collect_details
from facl.benchmark.evaluator import SessionEvaluator, evaluate_other_draws, run_sessions
from facl.benchmark.feature_cache import MemoryFeatureCache
from facl.benchmark.leakage import compute_comparable_digests, remove_training_images
from facl.benchmark.loss_log import LossLog
from facl.benchmark.metrics import compute_scores
from facl.benchmark.options import Benchmark
from facl.benchmark.parent_run import ParentRun
from facl.benchmark.results import Identity, SeedResults, list_pretraining_sources
from facl.benchmark.run_directory import RunDirectory, write_arrays
from facl.config.schema import Recipe
from facl.datasets.sessions import SessionSchedule
from facl.datasets.shot_lists import write_shot_lists
from facl.images.loading import compute_image_digests
from facl.images.pixel_cache import load_cached_pixels
from facl.model.encoder import Encoder
from facl.model.features import FeatureExtractor
from facl.pipeline.base_session import BaseSession
from facl.pipeline.deployment import select_encoder
from facl.pipeline.resolve_config import ResolvedConfig
from facl.pipeline.selection import select_prototype_images, select_training_images
from facl.pipeline.setting_usage import check_settings_are_used
from facl.training.objective import resolve_precision
from facl.training.trainer import seed_rng
from facl.utils.devices import resolve_device
from facl.utils.errors import FaclError
from facl.utils.extras import require_extra
from facl.utils.progress import logger

FORMAT_VERSION = 2


def run_seed(
    benchmark: Benchmark, out: Path, *, overwrite: bool = False, check_usage: bool = True
) -> SeedResults:
    """Run or resume `benchmark` in `out`, or return the results that `out` already holds.

    `check_usage` rejects explicit settings that a new run would never read.
    """
    start_time, start_processor_time = time.monotonic(), time.process_time()
    directory, parent = RunDirectory(out), benchmark.read_parent()
    config, device = benchmark.resolve_config(parent), resolve_device(benchmark.training.device)
    stored_identity = None if overwrite else directory.read_identity()
    if stored_identity:
        config = _restore_released_defaults(config, stored_identity)
    elif check_usage:
        check_settings_are_used([config])
    _check_options(benchmark, config, out)
    with directory.lock(), seed_rng(config.seed, device):
        is_released_run = stored_identity is not None and "format_version" not in stored_identity
        sort_classes = is_released_run or (parent is not None and parent.has_sorted_classes)
        full_schedule = benchmark.load_schedule(sort_classes=sort_classes)
        config = config.resolve_for_base_session(full_schedule.get_session(0))
        if stored_identity and directory.results_file.exists():
            directory.register_identity(_create_identity(benchmark, config, full_schedule, parent))
            logger.info("%s holds this run, finished.", out)
            return directory.read_results(SeedResults)
        schedule = full_schedule
        if benchmark.is_user_data:
            schedule = remove_training_images(full_schedule)
        if parent:
            parent.check_no_leakage(schedule)
        run = _Run(benchmark, config, schedule, directory, parent)
        session = run.create_base_session(device)
        run.validate_images()
        identity = _create_identity(benchmark, config, full_schedule, parent)
        directory.register_identity(identity, overwrite=overwrite)
        sources = list_pretraining_sources(identity)
        results = {
            **run.execute(session),
            **identity,
            "total_seconds": time.monotonic() - start_time,
            "processor_seconds": time.process_time() - start_processor_time,
            "parameters": session.num_parameters,
            "pretraining": f"pretrained: {', '.join(sources)}" if sources else "from scratch",
            "omitted_components": config.omitted_components,
            "excluded_test_images": len(full_schedule.test) - len(schedule.test),
            "precision": resolve_precision(config.recipe, device),
            "command": benchmark.to_command(),
            "class_names": list(schedule.train.classes),
            "versions": environment.get_versions(),
            "hardware": environment.describe_hardware(device),
        }
        directory.write_results(cast("SeedResults", results))
        return directory.read_results(SeedResults)


@dataclass(frozen=True)
class _Run:
    benchmark: Benchmark
    config: ResolvedConfig
    schedule: SessionSchedule
    directory: RunDirectory
    parent: ParentRun | None

    def create_base_session(self, device: torch.device) -> BaseSession:
        return BaseSession(
            self.config,
            self.schedule.get_session(0),
            device,
            weights=self.parent.weights if self.parent else None,
            backbone_weights=self.benchmark.weights,
            caches_pixels=True,
            auto_refit=self.benchmark.is_user_data and self.config.recipe.scorer == "weighted",
        )

    def validate_images(self) -> None:
        """Decode the files that are needed after training, so that a damaged one fails early."""
        schedule, resize_crop = self.schedule, self.config.resize_crop
        base = schedule.get_session(0)
        prototype_images = base.select(select_prototype_images(base, self.config.recipe))
        for labeled in (prototype_images, schedule.test):
            if labeled.images.dtype == object:
                load_cached_pixels(labeled.images, resize_crop)
        for session in range(1, len(schedule.session_indices)):
            if (shots := schedule.get_session(session).images).dtype == object:
                compute_image_digests(shots, resize_crop)

    def execute(self, session: BaseSession) -> dict[str, Any]:
        """Train, run the sessions and write the files. Return the measured part of the results."""
        schedule, directory, parent = self.schedule, self.directory, self.parent
        self._write_trained_digests()
        write_shot_lists(schedule, directory.shots_directory)
        with closing(LossLog(directory, tensorboard=self.benchmark.tensorboard)) as loss_log:
            increment = session.run(
                checkpoint_file=directory.checkpoint_file,
                weights_file=directory.base_weights_file,
                parent_trained_on=parent.get_trained_mask(schedule) if parent else None,
                on_losses=loss_log.append,
                create_extractor=partial(self._create_extractor, session),
            )
        increment.store_exemplars(session.base)
        evaluator = SessionEvaluator(schedule, increment.model, increment.extractor)
        sessions = run_sessions(increment, schedule, evaluator)
        details = collect_details(schedule, evaluator, self.config.recipe.size)
        write_arrays(directory.details_file, details)
        stored_bytes = increment.count_stored_bytes()
        model = increment.model.copy()
        model.recalibrate()
        model.save(directory.model_directory, overwrite=True)
        other_draws = None
        if draws := self.benchmark.draws:
            other_draws = evaluate_other_draws(increment, schedule, evaluator, draws)
        if isinstance(cache := increment.extractor.cache, MemoryFeatureCache) and cache.entries:
            write_arrays(directory.features_file, cache.to_arrays())
        log = session.training_log
        return {
            **compute_scores(sessions),
            "other_draws": other_draws,
            "stored_bytes": stored_bytes,
            "train_seconds": log.seconds,
            "images_per_second": log.images / log.seconds if log.images else 0.0,
            "epoch_losses": log.epoch_losses,
        }

    def _create_extractor(self, session: BaseSession) -> FeatureExtractor:
        """On a user's data, use the engine and the windows of a model from `train`."""
        recipe = self.config.recipe
        encoder: Encoder = session.encoder
        if session.auto_refit and not recipe.session_epochs:
            encoder = select_encoder(session.encoder, recipe, "auto", session.base)
        stored = self.parent.read_features(recipe) if self.parent else None
        cache = MemoryFeatureCache(encoder, stored, session.encoder.covariance_projection)
        cache.enable_checkpoints(self.directory.feature_checkpoint_file)
        return FeatureExtractor(encoder, cache, uses_windows=session.auto_refit)

    def _write_trained_digests(self) -> None:
        base = self.schedule.get_session(0)
        trained = base.select(select_training_images(base, self.config.recipe))
        digests = compute_comparable_digests(trained)
        if self.parent:
            digests = np.union1d(digests, self.parent.read_trained_digests())
        write_arrays(self.directory.image_digests_file, {"digests": digests})


def _restore_released_defaults(config: ResolvedConfig, stored: dict[str, Any]) -> ResolvedConfig:
    """Keep the defaults that release 0.2.0 started a stored run with."""
    names = config.method.name, config.recipe_name
    if "format_version" in stored or (stored.get("method"), stored.get("recipe")) != names:
        return config
    restored = config.restore_stored_settings(Recipe.from_json(stored["settings"]))
    current = config.recipe.to_flat_dict()
    if changed_keys := [key for key in current if restored.recipe.get_value(key) != current[key]]:
        logger.warning("Keeping the stored run's values of %s.", ", ".join(changed_keys))
    return restored


def _check_options(benchmark: Benchmark, config: ResolvedConfig, out: Path) -> None:
    if benchmark.tensorboard:
        require_extra("tensorboard", "TensorBoard logging")
    if benchmark.start_from and benchmark.start_from.resolve() == out.resolve():
        raise FaclError(f"`out` must differ from `start_from`, got {out} for both.")
    is_repeatable = config.method.capabilities.supports_redraws and not config.recipe.session_epochs
    if benchmark.draws and not is_repeatable:
        raise FaclError(
            f"`draws` needs sessions that only add prototypes, but those of {config.method.name} "
            "change other state in this run; leave it out."
        )


def _create_identity(
    benchmark: Benchmark,
    config: ResolvedConfig,
    schedule: SessionSchedule,
    parent: ParentRun | None,
) -> Identity:
    identity: Identity = {
        "kind": "one seed",
        "format_version": FORMAT_VERSION,
        "dataset": schedule.dataset,
        "validation": schedule.validation,
        "method": config.method.name,
        "recipe": config.recipe_name,
        "seed": config.seed,
        "shape": schedule.shape.to_json(),
        "shot_source": schedule.shot_source,
        "base_data": schedule.base_digest,
        "later_data": schedule.later_digest,
        "from": parent.lineage if parent else [],
        "settings": config.recipe.to_json(),
        "draws": benchmark.draws,
    }
    if source_digest := environment.compute_plugin_digest(config):
        identity["source_digest"] = source_digest
    if benchmark.weights:
        identity["backbone_weights"] = environment.compute_file_digest(benchmark.weights)
    elif parent and parent.backbone_weights:
        identity["backbone_weights"] = parent.backbone_weights
    return identity
