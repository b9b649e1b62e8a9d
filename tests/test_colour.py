"""One detector, trained on classes that share a shape and differ only in colour."""

import cv2
import numpy as np
import pytest

from phm_dask import Dataset, PairHoughDetector
from phm_dask.geometry.boxes import as_boxes, centres, headings
from phm_dask.geometry.overlap import iou

GROUND = 110
COLOURS = {
    "red": (225, 137, 137),
    "green": (105, 196, 145),
    "dark": (40, 40, 40),
    "light": (215, 215, 215),
    "blue": (110, 94, 192),  # it has the ground's luma
}
LABELS, SHAPE = list(COLOURS), (200, 300)
# A notched tag that fills its box, so that two of them can touch.
OUTLINE = np.array([0, 0.75, 1 + 0.5j, 0.75 + 1j, 1j, 0.7j, 0.3 + 0.5j, 0.3j]) - (0.5 + 0.5j)


def picture(boxes, labels, rng):
    pixels = np.full((*SHAPE, 3), GROUND, np.uint8)
    for _ in range(12):
        x, y, radius = rng.integers([0, 0, 3], [*SHAPE[::-1], 10]).tolist()
        cv2.circle(pixels, (x, y), radius, rng.integers(40, 220, 3).tolist(), 2, cv2.LINE_AA)
    for box, label in zip(boxes[:, None], labels, strict=True):
        local = OUTLINE.real * box[0, 2] + 1j * OUTLINE.imag * box[0, 3]
        points = centres(box) + local * headings(box) - (0.5 + 0.5j)
        sixteenths = np.rint(16 * np.column_stack([points.real, points.imag])).astype(np.int32)
        cv2.fillPoly(pixels, [sixteenths], COLOURS[label], cv2.LINE_AA, 4)
    return np.uint8(np.clip(pixels + rng.normal(0, 2, pixels.shape), 0, 255))


def scattered(rng):
    """Return a picture with one whole object of each class, their boxes and their labels."""
    places = rng.permutation([(x, y) for x in (50, 150, 250) for y in (50, 150)])[: len(LABELS)]
    sides = rng.uniform(44, 60, (len(LABELS), 1)) * [1, 0.55]
    angles = rng.uniform(0, 360, len(LABELS))
    boxes = as_boxes(np.column_stack([places + rng.uniform(-14, 14, places.shape), sides, angles]))
    return picture(boxes, LABELS, rng), boxes, LABELS


@pytest.fixture(scope="module")
def detector():
    rng = np.random.default_rng(0)
    scenes = zip(*(scattered(rng) for _ in range(10)), strict=True)
    return PairHoughDetector(ranking={"effort": 0.2}, training={"augment": False}).fit(
        Dataset.from_arrays(*scenes)
    )


def names_given(detector, pixels, boxes, min_score=0.5):
    """Return the label of the detection on each box, or "" where there is none."""
    found = detector.predict(pixels, min_score)
    return ["".join(found.labels[row > 0.5]) for row in iou(boxes, found.boxes)]


def recall(detector, scenes, label):
    return np.mean(
        [
            name == label
            for pixels, boxes, labels in scenes
            for name, true in zip(names_given(detector, pixels, boxes), labels, strict=True)
            if true == label
        ]
    )


@pytest.fixture(scope="module")
def new_scenes():
    rng = np.random.default_rng(1)
    return [scattered(rng) for _ in range(10)]


def luma(label):
    return int(cv2.cvtColor(np.uint8([[COLOURS[label]]]), cv2.COLOR_RGB2GRAY)[0, 0])


def test_classes_that_differ_only_in_hue_are_told_apart(detector, new_scenes):
    assert luma("red") == luma("green")
    assert recall(detector, new_scenes, "red") >= 0.9
    assert recall(detector, new_scenes, "green") >= 0.9


def test_classes_that_differ_only_as_dark_and_light_are_told_apart(detector, new_scenes):
    assert recall(detector, new_scenes, "dark") >= 0.9
    assert recall(detector, new_scenes, "light") >= 0.9


def test_an_object_with_the_luma_of_its_ground_is_found(detector, new_scenes):
    assert luma("blue") == GROUND
    assert recall(detector, new_scenes, "blue") >= 0.9


def test_coloured_clutter_is_not_detected(detector):
    rng = np.random.default_rng(2)
    assert not any(len(detector.predict(picture(as_boxes([]), [], rng))) for _ in range(5))


def test_objects_cut_by_the_border_are_found(detector):
    """A quarter of each lies outside, at each border. Without its tip, a tag scores lower."""
    rng, (height, width), right = np.random.default_rng(3), SHAPE, {0.1: [], 0.5: []}
    places = [(13, 100, 0), (width - 13, 100, 0), (150, 13, 90), (150, height - 13, 90)]
    for label in LABELS:
        boxes = as_boxes([[x, y, 52, 29, a + rng.uniform(-20, 20)] for x, y, a in places])
        pixels = picture(boxes, [label] * 4, rng)
        for least, hits in right.items():
            hits += [name == label for name in names_given(detector, pixels, boxes, least)]
    assert np.mean(right[0.1]) >= 0.85
    assert np.mean(right[0.5]) >= 0.65


def test_touching_objects_are_found(detector):
    """Three lie side by side, and a fourth meets the middle one's tip."""
    rng, right = np.random.default_rng(4), []
    for angle in (0, 40, 115, 200, 310):
        places = 150 + 100j + np.array([-29j, 0, 29j, 52]) * np.exp(1j * np.radians(angle))
        boxes, labels = (
            as_boxes([[p.real, p.imag, 52, 29, angle] for p in places]),
            rng.permutation(LABELS)[:4],
        )
        right += list(labels == names_given(detector, picture(boxes, labels, rng), boxes))
    assert np.mean(right) >= 0.9
