"""Scoring of decoded images, with side windows for a subject that is off center."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from facl.images.decoding import DecodedImage
from facl.images.labeled import Indices
from facl.model.encoder import Features
from facl.model.head import Scores
from facl.model.state import ModelState
from facl.model.windows import (
    crop_side_windows,
    is_subject_position_uncertain,
    select_prediction_window,
)


def score_images(state: ModelState, images: Sequence[DecodedImage]) -> tuple[Features, Scores]:
    """Return the features and scores of each image's best window."""
    features = state.encoder.encode(np.stack([image.pixels for image in images]))
    scores = state.head.score(features)
    apply_side_windows(state, features, scores, lambda indices: [images[i] for i in indices])
    return features, scores


def apply_side_windows(
    state: ModelState,
    features: Features,
    scores: Scores,
    load_images: Callable[[Indices], Iterable[DecodedImage]],
) -> None:
    """Overwrite the center window's `features` and `scores` where a side window is better.

    `load_images` returns the images at some indices, all of which are not known.
    """
    if not state.head.uses_windows:
        return
    indices = np.flatnonzero(scores.known_scores < state.head.calibration.threshold)
    for index, image in zip(indices, load_images(indices), strict=True):
        if not is_subject_position_uncertain(image):
            continue
        side_features = state.encoder.encode(crop_side_windows(image))
        side_scores = state.head.score(side_features)
        candidates = np.append(scores.known_scores[index], side_scores.known_scores)
        side = select_prediction_window(candidates) - 1
        if side >= 0:
            features[index] = side_features[side]
            scores.class_scores[index] = side_scores.class_scores[side]
            scores.known_scores[index] = side_scores.known_scores[side]
