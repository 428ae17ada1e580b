"""The shared settings that are read only while another setting enables their component."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from facl.config.schema import Recipe
from facl.config.sections import ScoringSettings, SessionSettings

SESSION_KEYS = tuple(SessionSettings.model_fields)
SCORER_KEYS = tuple(key for key in ScoringSettings.model_fields if key != "scorer")
MIXING_KEYS = ("delta", "pairing")
SMALL_CROP_KEYS = ("small_size", "small_area", "small_weight")
COLOR_KEYS = ("jitter_chance", "grey_chance")
CONTRAST_KEYS = (
    "query_weight",
    "temperature",
    "projection_size",
    "queue_size",
    "key_momentum",
    "large_area",
    "small_crops",
    *SMALL_CROP_KEYS,
)
PIXEL_KEYS = (
    "padding",
    "crop_area",
    "resized_share",
    "flip",
    "auto_augment",
    "cutout",
    "jitter_all",
    "training_scale",
    "full_size_fraction",
    "large_area",
    "small_size",
    "small_area",
    *COLOR_KEYS,
)
FACL_OBJECTIVE_KEYS = (
    "mixing",
    "contrast",
    "blend",
    "blend_alpha",
    "blend_probability",
    "label_smoothing",
    *MIXING_KEYS,
    *CONTRAST_KEYS,
)


@dataclass(frozen=True)
class Dependency:
    """Settings that are read only while the setting `switch` satisfies `is_met`."""

    keys: Sequence[str]
    switch: str
    requirement: str
    is_met: Callable[[Recipe], object]


DEPENDENCIES = (
    Dependency(MIXING_KEYS, "mixing", "mixing=true", lambda recipe: recipe.mixing),
    Dependency(
        ["blend_alpha", "blend_probability"],
        "blend",
        "a blend",
        lambda recipe: recipe.blend != "none",
    ),
    Dependency(
        CONTRAST_KEYS,
        "contrast",
        "contrast=paper or contrast=released",
        lambda recipe: recipe.contrast != "none",
    ),
    Dependency(
        COLOR_KEYS,
        "contrast",
        "jitter_all=true or a contrastive loss",
        lambda recipe: recipe.jitter_all or recipe.contrast != "none",
    ),
    Dependency(
        SMALL_CROP_KEYS, "small_crops", "small_crops above 0", lambda recipe: recipe.small_crops
    ),
    Dependency(
        [key for key in SESSION_KEYS if key != "session_epochs"],
        "session_epochs",
        "session_epochs above 0",
        lambda recipe: recipe.session_epochs,
    ),
    Dependency(
        ["milestones", "milestone_factor"],
        "schedule",
        "schedule=steps",
        lambda recipe: recipe.schedule == "steps",
    ),
    Dependency(
        ["momentum"],
        "optimizer",
        "optimizer=sgd or optimizer=muon",
        lambda recipe: recipe.optimizer != "adam",
    ),
    Dependency(["resized_share"], "crop_area", "a crop_area", lambda recipe: recipe.crop_area),
    Dependency(
        ["full_size_fraction"],
        "training_scale",
        "training_scale below 1",
        lambda recipe: recipe.training_scale < 1,
    ),
    Dependency(
        ["crop_patches"], "tuned_blocks", "tuned_blocks above 0", lambda recipe: recipe.tuned_blocks
    ),
    Dependency(
        PIXEL_KEYS, "tuned_blocks", "tuned_blocks=0", lambda recipe: not recipe.tuned_blocks
    ),
    Dependency(
        ["optimizer", "learning_rate", "weight_decay", "schedule", "warm_up", "kept_change"],
        "epochs",
        "epochs above 0",
        lambda recipe: recipe.epochs,
    ),
    Dependency(
        [*MIXING_KEYS, "temperature", "query_weight", "small_weight", "label_smoothing"],
        "epochs",
        "epochs above 0",
        lambda recipe: recipe.epochs or recipe.session_epochs,
    ),
)
