"""Boxes tighten among neighbours only as far as the labels do."""

import numpy as np
import pytest
import shapely

from phm_dask.geometry.boxes import as_boxes, corners, padded
from phm_dask.pairhough.pretrained.crowding import _MARGIN, SizeErrors, Tightening, crowding

ROW = as_boxes([[100, 100, 90, 30, 10], [100, 130, 90, 30, 0], [400, 400, 90, 30, 0]])


def test_crowding_is_the_share_that_other_likely_objects_cover():
    boxes = as_boxes([*ROW, ROW[2] + 2, [400, 430, 90, 30, 0]])  # a duplicate, and an unlikely one
    shares = crowding(boxes, np.array([0.9, 0.8, 0.9, 0.9, 0.2]))
    window, neighbour = shapely.polygons([corners(padded(ROW, _MARGIN))[0], corners(ROW)[1]])
    assert shares[0] == pytest.approx(window.intersection(neighbour).area / window.area)
    assert shares[2] == 0


@pytest.mark.parametrize(("habit", "slope"), [(0.4, 0.4), (0.0, 0.0), (-0.4, 0.0)])
def test_the_slope_is_that_of_the_labels(habit, slope):
    rng = np.random.default_rng(0)
    shares = rng.uniform(0, 0.4, 2000)
    seen = SizeErrors(shares, 0.1 + habit * shares + rng.normal(0, 0.05, 2000))
    assert Tightening.fitted(seen).slope == pytest.approx(slope, abs=0.03)


@pytest.mark.parametrize("count", [0, 50])
def test_labels_without_neighbours_leave_boxes_as_they_are(count):
    tightening = Tightening.fitted(SizeErrors(np.zeros(count), np.full(count, 0.3)))
    np.testing.assert_array_equal(tightening.applied(ROW, np.ones(3)), ROW)


def test_crowded_boxes_shrink_and_lone_ones_grow_in_place():
    boxes = Tightening(0.4, 0.05).applied(ROW, np.ones(3))
    assert np.sign(boxes - ROW).tolist() == [[0, 0, -1, -1, 0], [0, 0, -1, -1, 0], [0, 0, 1, 1, 0]]
