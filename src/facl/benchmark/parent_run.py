"""A run whose base weights another run starts from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from torch import Tensor

from facl.benchmark.environment import compute_file_digest
from facl.benchmark.leakage import compute_comparable_digests
from facl.benchmark.results import Identity, LineageStep
from facl.benchmark.run_directory import RunDirectory, read_arrays, read_validated_json
from facl.config.schema import Recipe
from facl.datasets.sessions import SessionSchedule
from facl.methods.method import Method
from facl.methods.registry import get_method
from facl.model.features import Digests
from facl.model.head import Arrays
from facl.pipeline.resolve_config import ResolvedConfig
from facl.pipeline.selection import select_training_images
from facl.utils.errors import FaclError
from facl.utils.text import format_count

ENCODER_KEYS = (
    "backbone",
    "size",
    "crop",
    "stretch",
    "interpolation",
    "mean",
    "std",
    "views",
    "mirror",
    "merge_tokens",
    "energy_pooling",
    "covariance_rank",
)
LOSS_KEYS = ("views", "mixing", "contrast", "blend")


@dataclass(frozen=True)
class ParentRun:
    directory: RunDirectory
    config: ResolvedConfig
    weights: dict[str, Tensor]
    lineage: list[LineageStep]  # Every run that the weights passed through, oldest first.
    backbone_weights: str | None  # The digest of the checkpoint that the first of them loaded.

    @classmethod
    def read(cls, path: Path, method: str | Method | None = None) -> Self:
        """Read the run at `path`. `method` supplies its method, if that is not registered."""
        directory = RunDirectory(path)
        try:
            weights = safetensors.torch.load(directory.base_weights_file.read_bytes())
        except (OSError, SafetensorError) as error:
            raise FaclError(
                f"{path} has no base weights; `start_from` must be one run whose base training "
                "has finished."
            ) from error
        identity = read_validated_json(directory.identity_file, Identity)
        if not isinstance(method, Method) or method.name != identity["method"]:
            method = get_method(identity["method"])
        recipe = Recipe.from_json(identity["settings"])
        step: LineageStep = {
            "dataset": identity["dataset"],
            "base_data": identity["base_data"],
            "method": identity["method"],
            "recipe": identity["recipe"],
            "seed": identity["seed"],
            "epochs": recipe.epochs,
            "weights": compute_file_digest(directory.base_weights_file),
        }
        if "format_version" in identity:
            step["has_image_digests"] = True
        config = ResolvedConfig(method, identity["recipe"], recipe, identity["seed"])
        lineage = [*identity["from"], step]
        return cls(directory, config, weights, lineage, identity.get("backbone_weights"))

    @property
    def has_sorted_classes(self) -> bool:
        """Whether release 0.2.0, which ordered classes lexicographically, began the lineage."""
        return "has_image_digests" not in self.lineage[0]

    def get_trained_mask(self, schedule: SessionSchedule) -> NDArray[np.bool_]:
        """Return a mask of the base images that the weights were trained on."""
        base = schedule.get_session(0)
        mask = np.zeros(len(base), bool)
        for step in self.lineage:
            if step["base_data"] == schedule.base_digest:
                recipe = self.config.recipe.apply_overrides({"epochs": step["epochs"]})
                mask |= select_training_images(base, recipe)
        return mask

    def read_trained_digests(self) -> Digests:
        arrays = read_arrays(self.directory.image_digests_file)
        return arrays["digests"] if arrays else np.empty(0, np.int64)

    def read_features(self, recipe: Recipe) -> Arrays | None:
        """Return the run's stored features, if `recipe` would compute the same."""
        stored = self.config.recipe
        has_same_encoder = all(stored.get_value(k) == recipe.get_value(k) for k in ENCODER_KEYS)
        if recipe.epochs or not has_same_encoder:
            return None
        return read_arrays(self.directory.features_file)

    def check_objective(self, config: ResolvedConfig) -> None:
        """Reject a run that would report the weights of another objective without training."""
        stored, name = self.config, config.method.name
        is_trained = any(step["epochs"] for step in self.lineage)
        if config.recipe.epochs or not is_trained or name == stored.method.name:
            return
        has_same_loss = config.method.objective == stored.method.objective and all(
            config.recipe.get_value(key) == stored.recipe.get_value(key) for key in LOSS_KEYS
        )
        if not has_same_loss:
            raise FaclError(
                f"`start_from` was trained with the objective of {stored.method.name}, so with "
                f"`epochs=0` its results would not be those of {name}; train {name} itself, or "
                "leave out `method` to try another `scorer`."
            )

    def check_no_leakage(self, schedule: SessionSchedule) -> None:
        """Reject weights that were trained on test images, or on images of the new classes."""
        steps = [s for s in self.lineage if s["epochs"] and s["base_data"] != schedule.base_digest]
        if not steps:
            return
        if any(s["dataset"] == schedule.dataset and "has_image_digests" not in s for s in steps):
            raise FaclError(
                f"`start_from` had another base session of {schedule.dataset}, so it may have "
                "seen this run's new classes; use the same sessions for both."
            )
        is_new = schedule.train.labels >= schedule.shape.base_classes
        unseen_sets = schedule.train.select(is_new), schedule.test
        digests = np.concatenate([compute_comparable_digests(images) for images in unseen_sets])
        if leaked_count := int(np.isin(digests, self.read_trained_digests()).sum()):
            raise FaclError(
                f"`start_from` was trained on {format_count(leaked_count, 'image')} of this run's "
                "test set or new classes; use the same sessions for both."
            )
