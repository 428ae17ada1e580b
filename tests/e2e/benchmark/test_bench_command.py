import json
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from support import make_image, read_directory_files, run_python, write_classes
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import facl
from facl.backbones.encoder import ImageEncoder
from facl.benchmark import feature_cache
from facl.benchmark.evaluator import RESCORED_IMAGE_COUNT
from facl.benchmark.run_directory import RunDirectory
from facl.datasets.digits import read_digits
from facl.images.loading import decode_all

FACL_OPTIONS = ("--method", "facl", "--set", "small_size=4", "--set", "queue_size=32")
KILL_AFTER_CHECKPOINT = """
import os, signal
from facl.cli.main import main
from facl.training import trainer

def save_and_exit(*arguments, save=trainer.save_checkpoint):
    save(*arguments)
    os.kill(os.getpid(), signal.SIGKILL)

trainer.CHECKPOINT_INTERVAL_SECONDS, trainer.save_checkpoint = 0, save_and_exit
main()
"""


@pytest.mark.slow
def test_demo_model_scores_its_reported_accuracy(run_cli, read_results, tmp_path):
    result = run_cli("demo", "--out", tmp_path / "run")
    first, _, last = read_results("run")["sessions"]
    assert first["accuracy"] > 90
    assert last["novel_accuracy"] > 40
    assert f"{last['harmonic_mean']:.2f}" in result.out
    model, (_, test) = facl.load(tmp_path / "run/model"), read_digits()
    labels = [int(prediction.label) for prediction in model.predict(test.images)]
    assert 100 * (labels == test.labels).mean() == pytest.approx(last["accuracy"])


@pytest.mark.slow
def test_killed_run_resumes_bit_for_bit(run_bench, data_directory, small_options, tmp_path):
    options, resumed = (*FACL_OPTIONS, "--epochs", 6), tmp_path / "resumed"
    arguments = ("bench", data_directory, "--out", resumed, *small_options, *options)
    assert run_python(KILL_AFTER_CHECKPOINT, *arguments).returncode == -signal.SIGKILL
    assert "Resuming at step" in run_bench("resumed", *options).err
    run_bench("uninterrupted", *options)
    expected = tmp_path / "uninterrupted"
    assert read_directory_files(resumed / "model") == read_directory_files(expected / "model")
    assert (resumed / "losses.jsonl").read_text() == (expected / "losses.jsonl").read_text()
    assert not (resumed / "checkpoint.pt").exists()


@pytest.mark.parametrize("options", [(), ("--scorer", "whitened", "--set", "session_epochs=2")])
def test_model_does_not_depend_on_test_images(run_bench, data_directory, tmp_path, options):
    assert run_bench("first", *options).code == 0
    shutil.rmtree(data_directory / "test")
    write_classes(data_directory / "test", range(7), range(20, 22))
    run_bench("second", *options)
    expected = read_directory_files(tmp_path / "first/model")
    assert read_directory_files(tmp_path / "second/model") == expected


def test_run_interrupted_while_embedding_resumes_without_repeating_images(
    run_bench, monkeypatch, tmp_path
):
    batch_sizes, encode = [], ImageEncoder.encode

    def interrupt_second_batch(self, pixels, **options):
        batch_sizes.append(len(pixels))
        if len(batch_sizes) == 2:
            raise KeyboardInterrupt
        return encode(self, pixels, **options)

    monkeypatch.setattr(feature_cache, "CHECKPOINT_INTERVAL_SECONDS", -1)
    monkeypatch.setattr(ImageEncoder, "encode", interrupt_second_batch)
    assert run_bench("resumed").code != 0
    assert run_bench("resumed").code == 0
    resumed_count = sum(batch_sizes) - batch_sizes[1]
    del batch_sizes[2:]
    run_bench("uninterrupted")
    assert resumed_count == sum(batch_sizes[2:])
    expected = read_directory_files(tmp_path / "uninterrupted/model")
    assert read_directory_files(tmp_path / "resumed/model") == expected
    assert not RunDirectory(tmp_path / "resumed").feature_checkpoint_file.exists()


def test_training_scale_leaves_batch_norm_statistics_of_the_full_size(
    run_bench, data_directory, tmp_path
):
    assert run_bench("run", "--set", "size=16", "--set", "training_scale=0.5").code == 0
    encoder = facl.load(tmp_path / "run/model", engine="torch").encoder
    class_directories = sorted((data_directory / "train").iterdir())[:4]
    files = [file for directory in class_directories for file in directory.iterdir()]
    pixels = torch.from_numpy(decode_all(np.array(files, object), encoder.spec.resize_crop))
    assert pixels.shape == (16, 16, 16, 3)
    conv, norm = encoder.backbone.stages[0][0]
    outputs = conv(encoder.create_inputs(pixels)[0])
    torch.testing.assert_close(norm.running_mean, outputs.mean((0, 2, 3)))
    torch.testing.assert_close(norm.running_var, outputs.var((0, 2, 3)), rtol=1e-4, atol=0)


def test_training_scale_below_the_minimum_size_of_the_backbone_is_rejected(run_bench):
    options = ("--backbone", "quicknet", "--set", "size=12", "--set", "training_scale=0.5")
    result = run_bench("run", *options)
    assert result.code == 2
    assert "crops of 6 pixels, which quicknet does not take" in result.err


def test_each_image_is_embedded_once(run_bench, monkeypatch, tmp_path):
    batch_sizes, encode = [], ImageEncoder.encode

    def record_batch(self, pixels, **options):
        batch_sizes.append(len(pixels))
        return encode(self, pixels, **options)

    monkeypatch.setattr(ImageEncoder, "encode", record_batch)
    run_bench("run")
    assert sum(batch_sizes) == 4 * 4 + 3 * 3 + 7 * 3 + 2 * RESCORED_IMAGE_COUNT
    batch_sizes.clear()
    options = ("--from", tmp_path / "run", "--epochs", 0, "--scorer", "whitened")
    assert run_bench("rescored", *options).code == 0
    assert sum(batch_sizes) == 2 * RESCORED_IMAGE_COUNT


def test_sessions_tune_only_last_stage(run_bench, tmp_path):
    run_bench("run", "--set", "session_epochs=2")
    base = load_file(tmp_path / "run/base.safetensors")
    tuned = facl.load(tmp_path / "run/model", engine="torch").encoder.backbone.state_dict()
    changed = [key for key in tuned if not torch.equal(tuned[key], base[f"network.{key}"])]
    assert changed
    assert all(key.startswith("stages.3") and "running" not in key for key in changed)


def test_finished_run_is_returned_and_another_is_rejected(run_bench, data_directory, tmp_path):
    table, files = run_bench("run").out, read_directory_files(tmp_path / "run")
    assert run_bench("run").out == table
    run_bench("run", "--seed", 1).assert_error("seed is 0, not 1", "--overwrite")
    run_bench("run", "--set", "interpolation=nearest").assert_error("interpolation")
    run_bench("run", "--seeds", 2).assert_error("another run")
    write_classes(data_directory / "train", [0], [8])
    run_bench("run").assert_error("base_data")
    assert read_directory_files(tmp_path / "run") == files


def test_overwrite_replaces_run_but_not_other_files(run_bench, read_results):
    run_bench("run")
    run_bench("run", "--overwrite", "--set", "views=rot45").assert_error("rot45")
    assert read_results("run")["seed"] == 0
    run_bench("run", "--overwrite", "--seed", 1)
    assert read_results("run")["seed"] == 1
    run_bench("data", "--overwrite").assert_error("holds other files")


def test_locked_run_is_rejected(run_bench, tmp_path):
    with RunDirectory(tmp_path / "run").lock(), ThreadPoolExecutor() as executor:
        executor.submit(run_bench, "run").result().assert_error("Another process")


def test_seeds_run_as_separate_jobs_are_merged(run_bench, read_results):
    for seed in (0, 1):
        run_bench(f"run/seed-{seed}", "--seed", seed)
    result = run_bench("run", "--seeds", 2)
    assert result.err.count("finished") == 2
    assert "±" in result.out
    accuracies = [read_results(f"run/seed-{seed}")["average_accuracy"] for seed in (0, 1)]
    assert read_results("run")["average_accuracy"] == pytest.approx(sum(accuracies) / 2)


def test_other_draws_leave_model_unchanged(run_bench, tmp_path):
    run_bench("plain")
    assert "over 3 other draws" in run_bench("drawn", "--draws", 3).out
    expected = read_directory_files(tmp_path / "plain/model")
    assert read_directory_files(tmp_path / "drawn/model") == expected


def test_test_images_that_are_training_images_are_left_out(run_bench, read_results, data_directory):
    shutil.copy(data_directory / "train/kind0/0-0.png", data_directory / "test/kind0")
    assert "Left out 1 test image" in run_bench("run").err
    assert read_results("run")["excluded_test_images"] == 1
    shutil.rmtree(data_directory / "test")
    shutil.copytree(data_directory / "train", data_directory / "test")
    run_bench("copy").assert_error("also a training image")


def test_saved_shot_lists_reproduce_sessions(run_bench, read_results, tmp_path):
    run_bench("drawn", "--seed", 3)
    assert run_bench("listed", "--splits", tmp_path / "drawn/shots").code == 0
    assert read_results("listed")["later_data"] == read_results("drawn")["later_data"]


def test_class_order_is_applied_and_shown(run_bench, read_results):
    assert "class order" in run_bench("run", "--class-order", 1).out
    names = read_results("run")["class_names"]
    assert names != sorted(names)


def test_command_line_overrides_config_file(run_cli, read_results, data_directory, tmp_path):
    config = tmp_path / "run.toml"
    config.write_text(
        f"dataset = '{data_directory}'\nout = '{tmp_path / 'run'}'\nmethod = 'ce'\n"
        "recipe = 'paper'\nbase-classes = 3\nways = [3, 1]\nshot = 4\n"
        "[settings]\nepochs = 5\nsize = 32\nmean = [0.5, 0.5, 0.5]\n"
    )
    result = run_cli("bench", "--config", config, "--shot", 2, "--epochs", 0, "--set", "size=8")
    assert result.code == 0, result.err
    results = read_results("run")
    assert results["shape"] == {"base_classes": 3, "way": 3, "shot": 2, "ways": [3, 1]}
    assert [results["settings"][key] for key in ("epochs", "size", "mean")] == [0, 8, [0.5] * 3]


def test_losses_are_logged_by_term(run_bench, tmp_path):
    run_bench("run", *FACL_OPTIONS, "--tensorboard")
    record = json.loads((tmp_path / "run/losses.jsonl").read_text().splitlines()[-1])
    assert len(record["terms"]) == 3
    accumulator = EventAccumulator(str(tmp_path / "run/tensorboard")).Reload()
    assert accumulator.Scalars("loss/total")[-1].value == pytest.approx(record["loss"])


def test_directory_benchmark_reports_accuracy_of_deployed_model(
    run_cli, read_results, data_directory, tmp_path
):
    options = ("--recipe", "fast", "--set", "size=16", "--epochs", 2, "--shot", 3)
    for kind in range(7):  # The subject is in the left third.
        pixels = np.pad(make_image(kind, 30), ((0, 0), (0, 48), (0, 0)), constant_values=128)
        Image.fromarray(pixels).save(data_directory / f"test/kind{kind}/wide.png")
    output = tmp_path / "run\udce9"
    assert run_cli("bench", data_directory, "--out", output, *options).code == 0
    results = read_results(output.name)
    assert results["settings"]["scorer"] == "weighted"
    assert list((output / "model").glob("encoder-*.onnx"))
    evaluation = facl.evaluate(facl.load(output / "model"), data_directory)
    assert evaluation.accuracy == pytest.approx(results["sessions"][-1]["accuracy"])


def test_divergence_names_its_cause(run_bench, tmp_path):
    run_bench("run", "--set", "learning_rate=1e30").assert_error("diverged", "learning_rate")
    assert not (tmp_path / "run/results.json").exists()


def test_damaged_test_image_stops_run_before_training(run_bench, data_directory, tmp_path):
    (data_directory / "test/kind6/6-10.png").write_bytes(b"")
    run_bench("run").assert_error("6-10.png")
    assert not (tmp_path / "run/run.json").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--set", "detla=0.3"), "'delta'"),
        (("--set", "delta=0.3"), "delta has no effect"),
        (("--method", "nc-fscil", "--set", "session_epochs=5"), "session_epochs has no effect"),
        (("--method", "best"), "method 'best'"),
        (("--scorer", "mine"), "scorer 'mine'"),
        (("--device", "tpu"), "tpu"),
        (("--base-classes", 9), "--base-classes"),
        (("--from", "missing"), "--from"),
        (("--weights", "missing.pt"), "missing.pt"),
        (("--config", "missing.toml"), "missing.toml"),
        (("--seeds", 0), "--seeds"),
        (("--method", "finetune", "--draws", 1), "--draws"),
    ],
)
def test_invalid_option_is_named(run_bench, options, message):
    result = run_bench("run", *options)
    result.assert_error(message)
    assert not result.out


def test_unwritable_output_directory(run_bench, tmp_path):
    (tmp_path / "file").touch()
    run_bench("file/run").assert_error("write to")
