"""The in-memory `FeatureCache` of a benchmark run, which its run directory persists."""

import time
from pathlib import Path

import numpy as np
from torch import Tensor

from facl.backbones.encoder import ImageEncoder
from facl.benchmark.run_directory import read_arrays, write_arrays
from facl.images.decoding import Pixels
from facl.model.encoder import Encoder, Features
from facl.model.features import Digests
from facl.model.head import Arrays

CHECKPOINT_INTERVAL_SECONDS = 120.0


class MemoryFeatureCache:
    """Holds every depth of each image's features, so that any scorer can reuse them."""

    def __init__(
        self, encoder: Encoder, stored: Arrays | None = None, projection: Tensor | None = None
    ) -> None:
        """`stored` is another run's `to_arrays`, and `projection` that of covariance pooling.

        The stored features are used only if their precision and projection are the same.
        """
        self.encoder = encoder
        self.entries: dict[int, Features] = {}
        self._state = {"is_int8": np.array([encoder.engine == "onnx-int8"])}
        if projection is not None:
            self._state["projection"] = projection.cpu().numpy()
        self._checkpoint_file: Path | None = None
        self._checkpoint_time = time.monotonic()
        self._load_if_matching(stored, self._state)

    def enable_checkpoints(self, path: Path) -> None:
        """Resume from `path` if an identical encoder wrote it, and rewrite it periodically."""
        self._checkpoint_file = path
        if stored := read_arrays(path):
            self._load_if_matching(stored, self._get_fingerprint())

    def get_features(self, pixels: Pixels, digests: Digests) -> Features:
        keys = digests.tolist()
        if missing := [index for index, key in enumerate(keys) if key not in self.entries]:
            features = self._encode_all_depths(pixels[missing])
            self.entries.update(zip(digests[missing].tolist(), features, strict=True))
            self._save_checkpoint_if_due()
        return np.stack([self.entries[key] for key in keys])[..., : sum(self.encoder.widths)]

    def to_arrays(self) -> Arrays:
        return {
            "digests": np.array(list(self.entries)),
            "features": np.stack(list(self.entries.values())),
            **self._state,
        }

    def _load_if_matching(self, stored: Arrays | None, expected: Arrays) -> None:
        if stored and all(np.array_equal(stored.get(k, [False]), x) for k, x in expected.items()):
            self.entries.update(zip(stored["digests"].tolist(), stored["features"], strict=True))

    def _get_fingerprint(self) -> Arrays:
        return {"fingerprint": np.frombuffer(self.encoder.fingerprint.encode(), np.uint8)}

    def _save_checkpoint_if_due(self) -> None:
        is_due = time.monotonic() - self._checkpoint_time > CHECKPOINT_INTERVAL_SECONDS
        if self._checkpoint_file and is_due:
            write_arrays(self._checkpoint_file, self.to_arrays() | self._get_fingerprint())
            self._checkpoint_time = time.monotonic()

    def _encode_all_depths(self, pixels: Pixels) -> Features:
        if isinstance(self.encoder, ImageEncoder):
            return self.encoder.encode(pixels, all_depths=True)
        return self.encoder.encode(pixels)  # The default scorer's encoder has every depth.
