"""The files of one run."""

import json
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import numpy as np
import safetensors.numpy
from filelock import Timeout
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError
from safetensors import SafetensorError

from facl.benchmark.formatting import format_results_table
from facl.benchmark.results import Results
from facl.config.schema import Recipe
from facl.utils.errors import FaclError
from facl.utils.filesystem import (
    get_directory_lock,
    list_visible_entries,
    open_output_directory,
    write_atomic,
)

type Arrays = dict[str, NDArray[Any]]

SEED_DIRECTORY_PATTERN = re.compile(r"seed-\d+")
LOG_SUFFIXES = (".log", ".out")  # A shell may redirect into the directory before the run starts.


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.identity_file = path / "run.json"
        self.results_file = path / "results.json"
        self.table_file = path / "table.md"
        self.checkpoint_file = path / "checkpoint.pt"
        self.feature_checkpoint_file = path / "feature-checkpoint.safetensors"
        self.base_weights_file = path / "base.safetensors"
        self.image_digests_file = path / "trained-images.safetensors"
        self.features_file = path / "features.safetensors"
        self.details_file = path / "details.safetensors"
        self.losses_file = path / "losses.jsonl"
        self.tensorboard_directory = path / "tensorboard"
        self.shots_directory = path / "shots"
        self.model_directory = path / "model"

    def get_seed_path(self, seed: int) -> Path:
        return self.path / f"seed-{seed}"

    def list_seed_paths(self) -> list[Path]:
        paths = self.path.glob("seed-*")
        return sorted(path for path in paths if SEED_DIRECTORY_PATTERN.fullmatch(path.name))

    @contextmanager
    def lock(self, *, wait: bool = False) -> Iterator[None]:
        """Create the directory and hold its exclusive lock. Reject one with unrelated files."""
        with open_output_directory(self.path):
            check_output_directory(self.path, marker=self.identity_file)
            try:
                with get_directory_lock(self.path).acquire(timeout=-1 if wait else 0):
                    yield
            except Timeout as error:
                raise FaclError(
                    f"Another process is running in {self.path}; wait, or choose another `out`."
                ) from error

    def read_identity(self) -> dict[str, Any] | None:
        return read_json(self.identity_file) if self.identity_file.exists() else None

    def register_identity(self, identity: Mapping[str, Any], *, overwrite: bool = False) -> None:
        """Record `identity`, or check that the stored run has it. `overwrite` discards that run."""
        if overwrite:
            self._delete_outputs()
        stored = None if overwrite else self.read_identity()
        if stored is None:
            write_json(self.identity_file, identity)
            return
        expected, actual = _flatten_identity(identity), _flatten_identity(stored)
        if "format_version" not in actual:  # Release 0.2.0 recorded neither key.
            for key in ("format_version", "source_digest"):
                expected.pop(key, None)
        for key in expected | actual:
            if expected.get(key) == actual.get(key):
                continue
            difference = f"its {key} is {actual.get(key)}, not {expected.get(key)}"
            if key == "source_digest":
                difference = "a plug-in's source code has changed since"
            raise FaclError(
                f"{self.path} holds another run ({difference}); repeat that run's command to "
                "resume it, choose another `out`, or pass `overwrite=True`."
            )

    def read_results[T](self, schema: type[T]) -> T:
        """Read and validate `results.json`."""
        if not self.results_file.is_file():
            is_started = self.identity_file.is_file()
            hint = "repeat its command" if is_started else "name an output of `facl bench`"
            raise FaclError(f"{self.path} holds no finished run; {hint}.")
        return read_validated_json(self.results_file, schema)

    def write_results(self, results: Results) -> None:
        """Mark the run as finished."""
        table = format_results_table(results) + "\n"
        write_atomic(self.table_file, table.encode(errors="backslashreplace"))
        write_json(self.results_file, results)
        self.checkpoint_file.unlink(missing_ok=True)
        self.feature_checkpoint_file.unlink(missing_ok=True)

    def _delete_outputs(self) -> None:
        """Delete all but the model, which the next run replaces when it finishes."""
        for file in (
            self.results_file,
            self.table_file,
            self.checkpoint_file,
            self.feature_checkpoint_file,
            self.base_weights_file,
            self.image_digests_file,
            self.features_file,
            self.details_file,
            self.losses_file,
        ):
            file.unlink(missing_ok=True)
        for directory in (self.tensorboard_directory, self.shots_directory):
            if directory.is_dir():
                shutil.rmtree(directory)


def check_output_directory(directory: Path, marker: Path) -> None:
    """Reject a directory that lacks `marker`, and holds anything but logs and runs of seeds."""
    if marker.exists():
        return
    for entry in list_visible_entries(directory):
        if entry.suffix not in LOG_SUFFIXES and not SEED_DIRECTORY_PATTERN.fullmatch(entry.name):
            raise FaclError(
                f"{directory} holds other files, such as {entry.name}; choose another `out`."
            )


def write_arrays(path: Path, arrays: Arrays) -> None:
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    write_atomic(path, safetensors.numpy.save(contiguous))


def read_arrays(path: Path) -> Arrays | None:
    """Return the arrays in `path`, or None if it does not exist."""
    try:
        return safetensors.numpy.load(path.read_bytes()) if path.exists() else None
    except (OSError, SafetensorError) as error:
        raise FaclError(f"{path} is damaged; restore it, or repeat its run.") from error


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_atomic(path, json.dumps(content, indent=2).encode() + b"\n")


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise FaclError(f"{path} is missing or damaged; use another run directory.") from error


def read_validated_json[T](path: Path, schema: type[T]) -> T:
    content = read_json(path)
    try:
        TypeAdapter(schema).validate_python(content)
    except ValidationError as error:
        details = error.errors()[0]
        field = ".".join(map(str, details["loc"]))
        raise FaclError(
            f"{path} is not the file of a `facl bench` run ({field}: {details['msg']})."
        ) from error
    return cast("T", content)


def _flatten_identity(identity: Mapping[str, Any]) -> dict[str, Any]:
    """Merge the settings into `identity`, with defaults for those that its release lacked."""
    flat = {**identity, **Recipe().to_json(), **identity.get("settings", {})}
    for key in ("settings", "first seed"):  # Release 0.2.0 tied several seeds to the first.
        flat.pop(key, None)
    own = flat.pop("own")
    normalized: dict[str, Any] = json.loads(json.dumps(flat | own))
    return normalized
