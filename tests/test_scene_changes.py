import cv2
import numpy as np
import pytest

from phm_dask.geometry.boxes import clipped
from phm_dask.pairhough.training.scenes.changes import cut_by_border, under_other_conditions
from tests.training_scenes import planned, scene_of


@pytest.mark.parametrize("ground", [[40], [30, 40, 70]], ids=["grey", "colour"])
def test_labels_follow_their_objects_under_other_conditions(ground):
    pixels = np.full((200, 300, len(ground)), ground, np.uint8).squeeze()
    pixels[120:160, 180:260] = 200
    scene, rng = scene_of(pixels, [[220, 140, 80, 40, 0]]), np.random.default_rng(0)
    changed = [under_other_conditions(scene, rng) for _ in range(20)]
    for each in changed:
        grey = each.image.grey
        x, y, width, height = cv2.boundingRect(np.uint8(grey > grey.min() + np.ptp(grey) / 2))
        seen = [x + width / 2, y + height / 2, width, height, 0]
        np.testing.assert_allclose(clipped(each.truth.boxes, grey.shape), [seen], atol=1.5)
        assert (each.pixels.ndim, each.pixels.dtype) == (pixels.ndim, np.uint8)
    widths = [each.truth.boxes[0, 2] for each in changed]
    assert min(widths) < 80 < max(widths)
    assert np.ptp([each.image.grey[0, 0] for each in changed]) > 20
    np.testing.assert_array_equal(scene.pixels, pixels)


def test_a_new_border_cuts_an_example_and_no_example_lies_beyond_it():
    pixels, rng = np.zeros((200, 300), np.uint8), np.random.default_rng(0)
    boxes = [[50, 40, 40, 40, 0], [130, 100, 40, 40, 0], [240, 160, 40, 40, 0]]
    scene, outcomes = scene_of(pixels, boxes, ["a", "a", "b"]), set()
    for _ in range(30):
        cut = cut_by_border(scene, rng)
        room = cut.image.shape[::-1] - cut.examples.boxes[:, :2]
        assert 0 < room.min() < 20
        np.testing.assert_array_equal(cut.truth.boxes, boxes)
        outcomes.add((len(cut.examples), len(cut.pixels) < len(pixels)))
    assert outcomes == {(2, False), (2, True), (3, False), (3, True)}  # each class, at each border


def test_a_scene_without_examples_is_not_cut():
    pixels = np.zeros((200, 300), np.uint8)
    empty = planned([pixels] * 2, [[[50, 40, 40, 40, 0]], []], ["a", []])[1][1]
    assert cut_by_border(empty, np.random.default_rng(0)).pixels.shape == pixels.shape
