"""Resolution of the user's options to one method and one recipe."""

from dataclasses import dataclass, field, replace

from facl.backbones.registry import is_timm_backbone
from facl.config.constraints import check_constraints
from facl.config.dependencies import SCORER_KEYS
from facl.config.presets import get_preset
from facl.config.schema import SHARED_KEYS, Recipe
from facl.config.setting import Settings
from facl.images.labeled import LabeledImages
from facl.images.preprocessing import ResizeCrop
from facl.methods.method import Method
from facl.methods.registry import get_method
from facl.model.scorers import get_scorer_class
from facl.pipeline.backbone_settings import (
    infer_backbone_settings,
    is_weights_name,
)
from facl.utils.errors import FaclError

MAX_SEED = 2**32 - 1
# A smaller base session cannot hold out enough data to calibrate a fine-tuned backbone.
MIN_CLASSES_TO_TUNE = 10
MIN_IMAGES_TO_TUNE = 200


@dataclass(frozen=True)
class TrainingOptions:
    """The options that `facl.train` and a benchmark share. None selects the default."""

    method: str | Method | None = None
    recipe: str | None = None
    backbone: str | None = None
    scorer: str | None = None
    epochs: int | None = None
    settings: Settings = field(default_factory=dict)
    seed: int = 0
    device: str = "auto"

    def get_explicit_settings(self) -> Settings:
        """Return the settings that the user gave, as options or in `settings`."""
        options = {"backbone": self.backbone, "scorer": self.scorer, "epochs": self.epochs}
        explicit = {key: value for key, value in options.items() if value is not None}
        return {**explicit, **self.settings}


@dataclass(frozen=True)
class ResolvedConfig:
    """A method with the final value of every setting."""

    method: Method
    recipe_name: str
    recipe: Recipe
    seed: int
    is_training_optional: bool = False
    explicit_keys: tuple[str, ...] = ()

    @property
    def omitted_components(self) -> tuple[str, ...]:
        """The components of FACL that this run lacks, if its method is `facl`."""
        is_present = {
            "proxy classes": len(self.recipe.views) > 1,
            "mixing": self.recipe.mixing,
            "contrast": self.recipe.contrast != "none",
        }
        if self.method.name != "facl":
            return ()
        return tuple(name for name in is_present if not is_present[name])

    @property
    def resize_crop(self) -> ResizeCrop:
        recipe = self.recipe
        return ResizeCrop(recipe.size, recipe.crop, recipe.stretch, recipe.interpolation)

    def resolve_for_base_session(self, base: LabeledImages) -> "ResolvedConfig":
        """Return this configuration, with epochs=0 if training is optional and `base` is small."""
        is_small = (
            len(base) < MIN_IMAGES_TO_TUNE or len(base.group_by_class()) < MIN_CLASSES_TO_TUNE
        )
        if is_small and self.is_training_optional:
            return replace(self, recipe=self.recipe.apply_overrides({"epochs": 0}))
        return self

    def restore_stored_settings(self, stored: Recipe) -> "ResolvedConfig":
        """Take each setting that the user did not give from a run of an earlier release."""
        explicit = {key: self.recipe.get_value(key) for key in self.explicit_keys}
        scorer = explicit.get("scorer", stored.scorer)
        recipe = _declare_extra_settings(stored, self.method, scorer).apply_overrides(explicit)
        return replace(self, recipe=recipe)


def resolve_config(
    dataset_kind: str,
    options: TrainingOptions,
    parent: ResolvedConfig | None = None,
    *,
    is_benchmark: bool = True,
) -> ResolvedConfig:
    """Apply the settings of the data set, recipe, method, backbone and user, in that order.

    A `parent` run replaces the first two, unless `options` names a recipe.
    """
    if not 0 <= options.seed <= MAX_SEED:
        raise FaclError(f"`seed` must be between 0 and {MAX_SEED}, got {options.seed}.")
    method = get_method(options.method or (parent.method.name if parent else "facl"))
    explicit = options.get_explicit_settings()
    backbone = explicit.get("backbone")
    if parent and not options.recipe:
        recipe_name = parent.recipe_name
        recipe, defaults = _get_inherited_settings(parent, method, dataset_kind)
    else:
        recipe_name = options.recipe or _get_default_recipe_name(dataset_kind, method, backbone)
        preset = get_preset(recipe_name, dataset_kind, is_benchmark=is_benchmark)
        recipe = Recipe().apply_overrides(preset)
        defaults = _get_method_settings(method, recipe_name, dataset_kind, backbone)
        defaults = {**defaults, **infer_backbone_settings(preset, defaults, explicit, dataset_kind)}
    resets = _get_unsuitable_setting_resets(recipe, method, backbone or defaults.get("backbone"))
    defaults = {**resets, **defaults}
    scorer = _select_scorer(defaults.get("scorer", recipe.scorer), explicit)
    _check_scorer(method, scorer)
    recipe = _declare_extra_settings(recipe, method, scorer)
    recipe = recipe.apply_overrides({**defaults, **explicit, "scorer": scorer})
    check_constraints(recipe)
    if recipe.tuned_blocks and not method.capabilities.trains_on_tokens:
        raise FaclError(
            f"{method.name} trains on pixels, but tuned_blocks={recipe.tuned_blocks} trains on "
            "cached tokens; set `recipe` to paper, short or fast."
        )
    has_default_epochs, needs_training = "epochs" not in explicit, _is_defined_by_training(method)
    if needs_training and has_default_epochs and not recipe.epochs and not parent:
        raise FaclError(
            f"{method.name} is defined by its training loss, but the {recipe_name} recipe keeps "
            f"{recipe.backbone} frozen; set `epochs`, or choose another `recipe`."
        )
    is_optional = recipe_name == "train" and has_default_epochs and not needs_training
    return ResolvedConfig(method, recipe_name, recipe, options.seed, is_optional, tuple(explicit))


def _get_unsuitable_setting_resets(recipe: Recipe, method: Method, backbone: object) -> Settings:
    """Return values that disable the parts of `recipe` that `method` or `backbone` cannot use."""
    resets: dict[str, object] = {}
    is_other_backbone = backbone not in (None, recipe.backbone)
    if is_other_backbone:  # It may take only one input size.
        resets["training_scale"] = 1.0
    # A recipe's pooling suits its own backbone, and a trained head expects uniform pooling.
    if is_other_backbone or method.capabilities.needs_trained_head:
        resets |= {"energy_pooling": False, "covariance_rank": 0}
    if recipe.blend != "none" and not method.supports_facl_components():
        resets["blend"] = "none"
    return resets


def _is_defined_by_training(method: Method) -> bool:
    """Return whether `method` would equal the baseline on a frozen backbone."""
    has_custom_objective = method.objective != Method.objective
    return has_custom_objective or method.settings.get("contrast", "none") != "none"


def _declare_extra_settings(recipe: Recipe, method: Method, scorer: str) -> Recipe:
    return recipe.declare_extra_settings({**get_scorer_class(scorer).defaults, **method.own})


def _select_scorer(default: str, explicit: Settings) -> str:
    """A setting of the `whitened` scorer selects it in place of the default `weighted`."""
    whitened_keys = set(get_scorer_class("whitened").setting_names).intersection(SCORER_KEYS)
    if default == "weighted" and not explicit.keys().isdisjoint(whitened_keys):
        default = "whitened"
    return str(explicit.get("scorer", default))


def _get_method_settings(
    method: Method, recipe_name: str, dataset_kind: str, backbone: str | None = None
) -> Settings:
    published = method.published
    # A published input size applies only to the published backbone.
    is_applicable = "size" not in published or backbone in (None, published.get("backbone"))
    if (recipe_name, dataset_kind) == ("paper", "cifar100") and is_applicable:
        return {**method.settings, **published}
    return {**method.settings, **(method.digits if dataset_kind == "digits" else {})}


def _get_inherited_settings(
    parent: ResolvedConfig, method: Method, dataset_kind: str
) -> tuple[Recipe, Settings]:
    """Return the parent's recipe without its method's settings, and the settings of `method`."""
    if method == parent.method:
        return parent.recipe, {}
    preset = Recipe().apply_overrides(get_preset(parent.recipe_name, dataset_kind))
    reverted = {key: preset.get_value(key) for key in parent.method.settings if key in SHARED_KEYS}
    method_settings = {
        key: value
        for key, value in _get_method_settings(method, parent.recipe_name, dataset_kind).items()
        if key in method.settings or key not in SHARED_KEYS or key.startswith("session_")
    }
    return parent.recipe.declare_extra_settings({}).apply_overrides(reverted), method_settings


def _check_scorer(method: Method, scorer: str) -> None:
    method_scorer = method.settings.get("scorer")
    if scorer == method_scorer:
        return
    if method.capabilities.has_fixed_scorer:
        raise FaclError(
            f"{method.name} requires the {method_scorer} scorer, got {scorer!r}; leave out "
            "`scorer`, or choose another `method`."
        )
    if get_scorer_class(scorer).requires_method:
        raise FaclError(
            f"The {scorer} scorer must be trained by its own method, got {method.name}; "
            "select that `method` instead of `scorer`."
        )


def _get_default_recipe_name(dataset_kind: str, method: Method, backbone: str | None) -> str:
    if dataset_kind == "folder" and backbone and not is_timm_backbone(backbone):
        return "fast"
    if method.capabilities.trains_on_tokens and dataset_kind == "folder":
        return "train"
    if method.capabilities.trains_on_tokens and backbone and is_weights_name(backbone):
        return "pretrained"
    return "fast" if method.name == "facl" and dataset_kind != "digits" else "paper"
