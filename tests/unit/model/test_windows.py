from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from facl.images.decoding import decode_with_overview
from facl.images.preprocessing import ResizeCrop
from facl.model import windows
from facl.model.head import Scores
from facl.model.scoring import score_images

RESIZE_CROP = ResizeCrop(18)


def decode(image, resize_crop=RESIZE_CROP):
    return decode_with_overview(image, resize_crop)


def make_image(subject_third, *, is_tall=False):
    """Return a gray 16:9 image with a red, textured subject in one third."""
    pixels = np.full((54, 96, 3), 100, np.uint8)
    columns = slice(32 * subject_third, 32 * (subject_third + 1))
    pixels[11:43, columns, 0] = np.random.default_rng(0).integers(150, 256, (32, 32))
    return decode(Image.fromarray(pixels.swapaxes(0, 1) if is_tall else pixels))


def measure_subject(pixels):
    return (pixels[..., 0] > 150).mean(axis=(-2, -1))


def encode_subject(pixels):
    return np.stack([measure_subject(pixels), np.full(len(pixels), 0.05)], axis=1)


@pytest.mark.parametrize(
    ("size", "expected"), [((160, 90), True), ((90, 120), True), ((100, 90), False)]
)
def test_side_windows_require_an_elongated_image(size, expected):
    assert windows.has_side_windows(decode(Image.new("RGB", size))) is expected


def test_stretched_images_have_no_side_windows():
    assert not windows.has_side_windows(
        decode(Image.new("RGB", (160, 90)), ResizeCrop(18, stretch=True))
    )


@pytest.mark.parametrize(("width", "expected_count"), [(32, 2), (54, 4), (250, 6)])
def test_side_windows_reach_both_ends(width, expected_count):
    pixels = np.random.default_rng(0).integers(0, 256, (18, width, 3), np.uint8)
    sides = windows.crop_side_windows(decode(Image.fromarray(pixels)))
    assert len(sides) == expected_count
    np.testing.assert_array_equal(sides[0], pixels[:, :18])
    np.testing.assert_array_equal(sides[-1], pixels[:, -18:])


@pytest.mark.parametrize(
    ("known_scores", "expected"), [([0.3, 0.1, 0.6], 2), ([0.3, 0.32, 0.1], 0), ([0.3], 0)]
)
def test_prediction_leaves_the_center_only_for_a_clear_gain(known_scores, expected):
    assert windows.select_prediction_window(np.array(known_scores)) == expected


@pytest.mark.parametrize("is_tall", [False, True])
@pytest.mark.parametrize("subject_third", [0, 1, 2])
def test_subject_window_holds_the_subject(subject_third, is_tall):
    image = make_image(subject_third, is_tall=is_tall)
    assert windows.has_off_center_detail(image) is (subject_third != 1)
    window = windows.select_subject_window(image, encode_subject)
    assert measure_subject(window) == pytest.approx(32**2 / 54**2, abs=0.06)


@pytest.mark.parametrize("is_tall", [False, True])
@pytest.mark.parametrize("subject_third", [0, 1, 2])
def test_distinct_center_needs_no_side_windows(subject_third, is_tall):
    image = make_image(subject_third, is_tall=is_tall)
    assert windows.is_subject_position_uncertain(image) is (subject_third != 1)


def test_plain_subject_on_a_textured_background_gets_side_windows():
    pixels = np.random.default_rng(0).integers(0, 256, (54, 96, 3), np.uint8)
    pixels[11:43, :32] = 255
    assert windows.is_subject_position_uncertain(decode(Image.fromarray(pixels)))


@pytest.mark.parametrize(("other_side_cosine", "expected"), [(0.1, 0), (0.5, None)])
def test_allowed_cosine_deficit_grows_with_the_range(other_side_cosine, expected):
    image = make_image(0)
    cosines = np.array([1, 0.82, 0.72, other_side_cosine])
    features = np.stack([cosines, np.sqrt(1 - cosines**2)], axis=1)
    window = windows.select_subject_window(image, lambda _: features)
    sides = windows.crop_side_windows(image)
    np.testing.assert_array_equal(window, image.pixels if expected is None else sides[expected])


def test_uniform_image_is_not_off_center():
    assert not windows.has_off_center_detail(decode(Image.new("RGB", (96, 54))))


@pytest.mark.parametrize(("threshold", "expected_labels"), [(0.2, [0, 0, 0]), (0.0, [1, 0, 1])])
def test_only_unknown_images_are_scored_by_their_best_window(threshold, expected_labels):
    head = SimpleNamespace(
        uses_windows=True,
        calibration=SimpleNamespace(threshold=threshold),
        score=lambda features: Scores(features - [0.2, 0], features[:, 0].copy()),
    )
    state = SimpleNamespace(encoder=SimpleNamespace(encode=encode_subject), head=head)
    features, scores = score_images(state, [make_image(third) for third in range(3)])
    assert scores.class_scores.argmax(1).tolist() == expected_labels
    np.testing.assert_array_equal(scores.known_scores, features[:, 0])
