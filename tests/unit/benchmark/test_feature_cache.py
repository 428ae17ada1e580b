from dataclasses import dataclass

import numpy as np
import pytest
import torch

from facl.benchmark import feature_cache
from facl.benchmark.feature_cache import MemoryFeatureCache

PIXELS, DIGESTS = np.zeros((1, 4, 4, 3), np.uint8), np.array([7])


@dataclass
class ConstantEncoder:
    engine: str
    value: float
    fingerprint: str = "first"
    widths = (2,)

    def encode(self, pixels):
        return np.full((len(pixels), 1, 2), self.value, np.float32)


@pytest.mark.parametrize(
    ("stored_engine", "engine", "is_reused"),
    [
        ("onnx-int8", "onnx-int8", True),
        ("onnx", "torch", True),
        ("onnx-int8", "torch", False),
        ("torch", "onnx-int8", False),
    ],
)
def test_stored_features_are_reused_only_at_the_same_precision(stored_engine, engine, is_reused):
    stored = MemoryFeatureCache(ConstantEncoder(stored_engine, 1))
    stored.get_features(PIXELS, DIGESTS)
    cache = MemoryFeatureCache(ConstantEncoder(engine, 2), stored.to_arrays())
    assert (cache.get_features(PIXELS, DIGESTS) == (1 if is_reused else 2)).all()


@pytest.mark.parametrize(("sign", "is_reused"), [(1, True), (-1, False)])
def test_stored_features_are_reused_only_with_the_same_projection(sign, is_reused):
    stored = MemoryFeatureCache(ConstantEncoder("torch", 1), None, torch.eye(2))
    stored.get_features(PIXELS, DIGESTS)
    cache = MemoryFeatureCache(ConstantEncoder("torch", 2), stored.to_arrays(), sign * torch.eye(2))
    assert (cache.get_features(PIXELS, DIGESTS) == (1 if is_reused else 2)).all()


@pytest.mark.parametrize(("fingerprint", "is_reused"), [("first", True), ("other", False)])
def test_checkpoint_is_reused_only_by_the_same_encoder(
    fingerprint, is_reused, tmp_path, monkeypatch
):
    monkeypatch.setattr(feature_cache, "CHECKPOINT_INTERVAL_SECONDS", -1)
    interrupted = MemoryFeatureCache(ConstantEncoder("torch", 1))
    interrupted.enable_checkpoints(tmp_path / "checkpoint")
    interrupted.get_features(PIXELS, DIGESTS)
    cache = MemoryFeatureCache(ConstantEncoder("torch", 2, fingerprint))
    cache.enable_checkpoints(tmp_path / "checkpoint")
    assert (cache.get_features(PIXELS, DIGESTS) == (1 if is_reused else 2)).all()
