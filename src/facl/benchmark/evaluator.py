"""The incremental sessions, and their evaluation on the test images."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from facl.benchmark.metrics import average_sessions, compute_session_metrics
from facl.benchmark.results import DrawsResult, SessionResult
from facl.datasets.sessions import SessionSchedule
from facl.images.decoding import DecodedImage
from facl.images.labeled import Indices, select_evenly_spaced
from facl.images.loading import iter_decoded_strict
from facl.images.pixel_cache import load_cached_pixels
from facl.methods.session import Increment
from facl.model.classifier import Classifier
from facl.model.features import FeatureExtractor
from facl.model.scoring import apply_side_windows
from facl.utils.errors import FaclError

RESCORED_IMAGE_COUNT = 4
RESCORING_TOLERANCE = 0.02  # A fraction of the range of the scores; rounding stays far below it.


class SessionEvaluator:
    """The only holder of the test images. It embeds each once for each state of the backbone.

    Attributes:
        features: The test images' features, valid for the classes that were evaluated.
        predicted: The predicted labels in the latest evaluation.
    """

    def __init__(
        self, schedule: SessionSchedule, model: Classifier, extractor: FeatureExtractor
    ) -> None:
        self._labels, self._base_classes = schedule.test.labels, schedule.shape.base_classes
        self._images, self._model, self._extractor = schedule.test.images, model, extractor
        self._encoder = encoder = extractor.encoder
        self._pixels = load_cached_pixels(schedule.test.images, encoder.spec.resize_crop)
        self._is_embedded = np.zeros(len(self._labels), bool)
        self._embedded_fingerprint = ""
        shape = len(self._labels), len(encoder.spec.views), sum(encoder.widths)
        self.features = np.empty(shape, np.float32)
        self.predicted = np.empty(0, np.int64)

    def evaluate(self, *, verify: bool = False) -> SessionResult:
        """Score the test images of the model's classes. `verify` rescores a few alone."""
        indices = np.flatnonzero(self._labels < len(self._model.classes))
        self._update_features(indices)
        state, features = self._model.state, self.features[indices]
        scores = state.head.score(features)
        if verify:
            sample = select_evenly_spaced(len(indices), RESCORED_IMAGE_COUNT)
            self._check_batch_independence(indices[sample], scores.class_scores[sample])
        apply_side_windows(
            state, features, scores, lambda selected: self._decode_images(indices[selected])
        )
        self.predicted = scores.class_scores.argmax(1)
        return compute_session_metrics(self.predicted, self._labels[indices], self._base_classes)

    def get_final_features(self, indices: Indices) -> NDArray[np.float32]:
        """Return the backbone's final feature of the first view, of shape (N, feature_dim)."""
        return self.features[indices, 0, : self._encoder.widths[0]]

    def _update_features(self, indices: Indices) -> None:
        if (fingerprint := self._encoder.fingerprint) != self._embedded_fingerprint:
            self._embedded_fingerprint = fingerprint
            self._is_embedded[:] = False
        if len(missing := indices[~self._is_embedded[indices]]):
            extracted = self._extractor.extract(self._pixels[missing], "Testing", preprocessed=True)
            self.features[missing] = extracted.features
            self._is_embedded[missing] = True

    def _decode_images(self, indices: Indices) -> Iterator[DecodedImage]:
        resize_crop = self._encoder.spec.resize_crop
        return chain.from_iterable(iter_decoded_strict(self._images[indices], resize_crop, 1))

    def _check_batch_independence(self, indices: Indices, expected: NDArray[np.float32]) -> None:
        head, scores = self._model.state.head, []
        for index in indices:
            features = self._encoder.encode(self._pixels[[index]])
            scores.append(head.score(features).class_scores[0])
        tolerance = RESCORING_TOLERANCE * np.ptp(expected) + 1e-4
        if not np.allclose(scores, expected, rtol=1e-4, atol=tolerance):
            raise FaclError(
                "A test image's scores differ between scoring it alone and in a batch, by up to "
                f"{np.abs(scores - expected).max():.3g}, so a deployed model would not reach this "
                "accuracy; make the scorer and the backbone independent of the batch."
            )


def run_sessions(
    increment: Increment, schedule: SessionSchedule, evaluator: SessionEvaluator
) -> list[SessionResult]:
    last_session = len(schedule.session_indices) - 1
    sessions = [evaluator.evaluate(verify=True)]
    for session in range(1, last_session + 1):
        increment.add(schedule.get_session(session))
        sessions.append(evaluator.evaluate(verify=session == last_session))
    return sessions


def evaluate_other_draws(
    increment: Increment, schedule: SessionSchedule, evaluator: SessionEvaluator, draws: int
) -> DrawsResult:
    """Average the last session over other draws of the shots. This changes the model."""
    model, last_sessions = increment.model, []
    for seed in np.random.SeedSequence(increment.seed).generate_state(draws).tolist():
        model.set_classes(dict(list(model.state.classes.items())[: schedule.shape.base_classes]))
        resampled = schedule.resample_shots(seed)
        for session in range(1, len(resampled.session_indices)):
            increment.add(resampled.get_session(session))
        last_sessions.append(evaluator.evaluate())
    return {"draws": draws, **average_sessions(last_sessions)}
