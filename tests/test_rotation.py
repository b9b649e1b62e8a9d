import cv2
import numpy as np
import pytest

from phm_dask.geometry.boxes import as_boxes, corners
from phm_dask.geometry.rotation import rotate, rotate_image


@pytest.mark.parametrize("angle", [0, 10, 90, 133.3, 180, 270, -45, 360])
def test_boxes_follow_the_pixels_and_the_canvas_holds_the_whole_image(angle):
    grey = np.zeros((61, 100), np.uint8)
    grey[20:26, 60:72] = 255
    rotated, boxes = rotate(grey, as_boxes([[66, 23, 12, 6, 0], [50, 30.5, 100, 61, 0]]), angle)
    moments = cv2.moments(np.where(rotated > 10, rotated, 0))
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
    np.testing.assert_allclose(boxes[0], [*centre, 12, 6, angle % 360], atol=0.1)
    outline = corners(boxes)[1]
    np.testing.assert_allclose(outline.min(axis=0), 0.25, atol=0.26)
    np.testing.assert_allclose(rotated.shape[::-1] - outline.max(axis=0), 0.25, atol=0.26)
    assert rotated.flags.c_contiguous


def test_the_fill_adds_no_strong_edge():
    ramp = np.tile(np.arange(256, dtype=np.uint8), (100, 1))
    assert np.abs(np.gradient(rotate_image(ramp, 30).astype(float))).max() < 10


@pytest.mark.parametrize("angle", [30, 90])
def test_each_colour_rotates_as_a_grey_image_does(angle):
    rgb = np.random.default_rng(0).integers([0, 90, 200], [50, 150, 256], (40, 60, 3), np.uint8)
    bands = [rotate_image(rgb[..., band], angle) for band in range(3)]
    np.testing.assert_allclose(rotate_image(rgb, angle), np.dstack(bands), atol=1)
