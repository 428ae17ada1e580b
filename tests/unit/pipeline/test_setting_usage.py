import pytest

from facl import FaclError
from facl.methods.method import PLAIN, Method
from facl.pipeline.resolve_config import TrainingOptions, resolve_config
from facl.pipeline.setting_usage import check_settings_are_used
from facl.training.objective import Objective


class PluginObjective(Objective):
    def get_scale(self):
        return self.recipe.key_momentum


PLUGIN = Method("plugin", "", "", PLAIN, objective=PluginObjective)


def resolve(method, settings, recipe="paper"):
    return resolve_config("cifar100", TrainingOptions(method, recipe, settings=settings))


@pytest.mark.parametrize(
    ("method", "key", "value"),
    [
        ("ce", "delta", 0.3),
        ("ce", "delta", 0),
        ("ce", "temperature", 0.1),
        ("ce", "shrinkage", 2),
        ("ce", "covariance_rank", 8),
        ("ce", "milestones", 0.5),
        ("ce", "planned_classes", 200),
        ("ce", "session_learning_rate", 0.1),
        ("nc-fscil", "session_epochs", 5),
        ("teen", "session_epochs", 5),
        ("closer", "label_smoothing", 0.1),
        ("icarl", "session_row_rate", 0.1),
    ],
)
def test_unread_setting_is_rejected(method, key, value):
    with pytest.raises(FaclError, match=f"{key} has no effect"):
        check_settings_are_used([resolve(method, {key: value})])


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("facl", {"delta": 0.3, "temperature": 0.1}),
        ("ce", {"contrast": "paper", "temperature": 0.1}),
        ("ce", {"scorer": "whitened", "shrinkage": 2}),
        ("teen", {"session_epochs": 0, "mixing": False}),
        ("alice", {"projection_size": 64}),
        ("fact", {"planned_classes": 200}),
        (PLUGIN, {"key_momentum": 0.5}),
    ],
)
def test_read_setting_is_accepted(method, settings, caplog):
    check_settings_are_used([resolve(method, settings)])
    assert not caplog.records


def test_plugin_setting_that_its_source_never_names_is_rejected():
    key = "_".join(["query", "weight"])  # This module is the plug-in's source.
    with pytest.raises(FaclError, match="no effect"):
        check_settings_are_used([resolve(PLUGIN, {key: 1})])


def test_setting_is_accepted_if_any_variant_reads_it():
    configs = [resolve(method, {"delta": 0.3}) for method in ("ce", "teen", "facl")]
    check_settings_are_used(configs)
    with pytest.raises(FaclError):
        check_settings_are_used(configs[:2])


def test_explicitly_disabled_component_only_warns(monkeypatch):
    warnings = []
    monkeypatch.setattr("facl.utils.progress.logger.warning", lambda *parts: warnings.append(parts))
    check_settings_are_used([resolve("facl", {"contrast": "none", "small_size": 9})])
    assert "small_size has no effect" in str(warnings)
