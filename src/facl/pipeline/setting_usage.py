"""Detection of explicit settings that a run would never read."""

import inspect
import re
from collections.abc import Sequence
from typing import NamedTuple

from facl.config.dependencies import (
    COLOR_KEYS,
    CONTRAST_KEYS,
    DEPENDENCIES,
    FACL_OBJECTIVE_KEYS,
    SCORER_KEYS,
    SESSION_KEYS,
)
from facl.methods.facl.increment import FaclIncrement
from facl.methods.facl.objective import FaclObjective
from facl.methods.method import Method
from facl.model.scorers import get_scorer_class
from facl.pipeline.resolve_config import ResolvedConfig
from facl.utils.errors import FaclError
from facl.utils.progress import logger

# The value that disables each component. Stating it is true of a method without the component too.
DISABLED_VALUES = {
    "mixing": False,
    "contrast": "none",
    "blend": "none",
    "small_crops": 0,
    "session_epochs": 0,
    "covariance_rank": 0,
}


class UnusedCause(NamedTuple):
    description: str
    switch: str | None = None  # The setting that would enable the unused one.


def check_settings_are_used(
    configs: Sequence[ResolvedConfig], *, has_sessions: bool = True
) -> None:
    """Reject an explicit setting that none of `configs` reads.

    A setting that the user disabled through another explicit setting causes only a warning.

    Args:
        configs: One run's configuration, or those of every variant of a study.
        has_sessions: Whether incremental sessions follow base training.
    """
    for key in configs[0].explicit_keys:
        causes = [
            _find_unused_cause(config, key, has_sessions)
            for config in configs
            if key in config.explicit_keys and not _is_disabled_component(config, key)
        ]
        if not causes or not all(causes) or not (cause := causes[0]):
            continue
        message = f"The setting {key} has no effect: {cause.description}"
        if cause.switch not in configs[0].explicit_keys:
            raise FaclError(f"{message}; leave it out.")
        logger.warning("%s.", message)


def _is_disabled_component(config: ResolvedConfig, key: str) -> bool:
    is_disabled = key in DISABLED_VALUES and config.recipe.get_value(key) == DISABLED_VALUES[key]
    return is_disabled and key not in config.method.ignores_settings


def _find_unused_cause(config: ResolvedConfig, key: str, has_sessions: bool) -> UnusedCause | None:
    method, recipe = config.method, config.recipe
    if key in recipe.own:
        return None
    scorer_class = get_scorer_class(recipe.scorer)
    if (key in SCORER_KEYS and key not in scorer_class.setting_names) or (
        key == "covariance_rank" and not scorer_class.reads_all_depths
    ):
        return UnusedCause(f"the {recipe.scorer} scorer never reads it")
    if key in SESSION_KEYS and not has_sessions:
        return UnusedCause("it applies only to benchmarks, since `add` never trains")
    if key in method.reads_settings or _is_used_in_plugin_source(method, key):
        return None
    if key in _list_unsupported_keys(method):
        return UnusedCause(f"{method.name} never reads it")
    for dependency in DEPENDENCIES:
        if key in dependency.keys and not dependency.is_met(recipe):
            value = str(recipe.get_value(dependency.switch)).lower()
            description = (
                f"it needs {dependency.requirement}, but this {method.name} run has "
                f"{dependency.switch}={value}"
            )
            return UnusedCause(description, dependency.switch)
    return None


def _list_unsupported_keys(method: Method) -> list[str]:
    keys = ["planned_classes", *method.ignores_settings]
    if not issubclass(method.get_objective_class(), FaclObjective):
        keys += FACL_OBJECTIVE_KEYS
    if not issubclass(method.get_increment_class(), FaclIncrement):
        keys += ["session_row_rate", "session_backbone_rate"]
        if not method.capabilities.trains_in_sessions:
            keys += SESSION_KEYS
    return keys


def _is_used_in_plugin_source(method: Method, key: str) -> bool:
    """Return whether a plug-in may read `key` without declaring it in `reads_settings`."""
    if key in method.ignores_settings:
        return False
    names = [key]
    if key in SESSION_KEYS:
        names.append("tune")
    if key in (*CONTRAST_KEYS, *COLOR_KEYS):
        names.append("for_contrast")
    for component in (method.get_objective_class(), method.get_increment_class()):
        if component.__module__.startswith("facl."):
            continue
        try:
            source = inspect.getsource(inspect.getmodule(component) or component)
        except (OSError, TypeError):  # A class that a notebook defines has no source file.
            return True
        if re.search(rf"\.({'|'.join(names)})\b", source):
            return True
    return False
