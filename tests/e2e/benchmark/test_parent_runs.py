import json
import shutil

import pytest
from support import read_directory_files

import facl


@pytest.fixture
def run_child(run_bench, run_cli, data_directory, tmp_path):
    """Start from a finished `ce` run, without training."""
    run_bench("parent")

    def run_command(*options, data=data_directory):
        arguments = ("--from", tmp_path / "parent", "--epochs", 0, "--way", 2, "--shot", 3)
        return run_cli("bench", data, "--out", tmp_path / "child", *arguments, *options)

    return run_command


def test_rescoring_reproduces_model(run_child, tmp_path):
    run_child()
    expected = read_directory_files(tmp_path / "parent/model")
    assert read_directory_files(tmp_path / "child/model") == expected


def test_covariance_pooling_on_finished_run_equals_training_with_it(run_child, run_bench, tmp_path):
    options = ("--scorer", "whitened", "--set", "covariance_rank=4")
    run_child(*options)
    run_bench("direct", *options)
    child, direct = (facl.load(tmp_path / name / "model") for name in ("child", "direct"))
    assert child.encoder.widths == direct.encoder.widths
    assert child.encoder.widths[-1] == 10
    images = sorted((tmp_path / "data/test").glob("*/*"))
    assert child.predict(images) == direct.predict(images)


def test_only_methods_with_same_objective_reuse_base(run_child):
    run_child("--method", "closer").assert_error("objective of ce", "--epochs 0")
    run_child("--method", "savc").assert_error("objective of ce")
    assert run_child("--method", "teen").code == 0


def test_other_backbone_is_rejected(run_child):
    run_child("--backbone", "resnet32").assert_error("backbone")


def test_leak_guard_compares_images_not_names(run_child, data_directory, tmp_path):
    renamed = shutil.copytree(data_directory, tmp_path / "renamed")
    run_child("--base-classes", 3, data=renamed).assert_error("trained on 4 images")
    assert run_child("--base-classes", 5).code == 0


@pytest.fixture
def release(release_archive_directory, tmp_path, monkeypatch):
    """The expectations for a copy of release 0.2.0's runs, which is the working directory."""
    copy = tmp_path / "release"
    shutil.copytree(release_archive_directory, copy, ignore=shutil.ignore_patterns("models"))
    monkeypatch.chdir(copy)
    return json.loads((copy / "expected.json").read_text())


def test_released_run_is_reused_and_serves_as_parent(run_cli, release):
    assert "finished" in run_cli(*release["commands"]["finished_run"]).err
    options = ("--from", "finished_run", "--epochs", 0, "--way", 1, "--shot", 3, "--out", "child")
    run_cli("bench", "data", *options, "--base-classes", 2).assert_error("may have seen")
    assert run_cli("bench", "data", *options, "--base-classes", 3).code == 0


def test_released_checkpoint_resumes(run_cli, release, read_results):
    assert "Resuming" in run_cli(*release["commands"]["interrupted_run"]).err
    losses = read_results("release/interrupted_run")["epoch_losses"]
    # Processors round differently, and training amplifies that.
    assert losses == pytest.approx(release["resumed_epoch_losses"], rel=0.2)


def test_released_study_is_reused(run_cli, release):
    result = run_cli(*release["commands"]["study"])
    assert result.code == 0
    assert "finished" in result.err


def test_released_run_is_reported(run_cli, release):
    assert run_cli("report", "finished_run", "--out", "report.html").code == 0
