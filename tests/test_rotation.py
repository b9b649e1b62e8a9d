import cv2
import numpy as np
import pytest

from phm_dask.geometry.boxes import as_boxes, corners
from phm_dask.geometry.rotation import rotate, rotate_image


@pytest.mark.parametrize("angle", [0, 10, 90, 133.3, 180, 270, -45, 360])
def test_boxes_follow_the_pixels_and_the_canvas_holds_the_whole_image(angle):
    grey = np.zeros((61, 100), np.uint8)
    grey[20:26, 60:72] = 255
    turned, boxes = rotate(grey, as_boxes([[66, 23, 12, 6, 0], [50, 30.5, 100, 61, 0]]), angle)
    moments = cv2.moments(np.where(turned > 10, turned, 0))
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
    np.testing.assert_allclose(boxes[0], [*centre, 12, 6, angle % 360], atol=0.1)
    outline = corners(boxes)[1]
    np.testing.assert_allclose(outline.min(axis=0), 0.25, atol=0.26)
    np.testing.assert_allclose(turned.shape[::-1] - outline.max(axis=0), 0.25, atol=0.26)
    assert turned.flags.c_contiguous


def test_the_fill_adds_no_strong_edge():
    ramp = np.tile(np.arange(256, dtype=np.uint8), (100, 1))
    assert np.abs(np.gradient(rotate_image(ramp, 30).astype(float))).max() < 10
