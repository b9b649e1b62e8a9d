import numpy as np
import pytest

from phm_dask.data.dataset import Objects
from phm_dask.data.detections import Detections
from phm_dask.geometry.overlap import iou
from phm_dask.metrics.matching import Overlaps, match
from phm_dask.metrics.precision import average_precision, precision_recall_f1
from phm_dask.metrics.roc import accuracy_at_equal_error, roc_auc

SCORES, HITS = np.array([0.9, 0.6, 0.3]), np.array([True, False, True])


@pytest.mark.parametrize(
    ("protocol", "expected"), [("eq19", 0.8333), ("voc11", 0.8485), ("coco", 0.835)]
)
def test_hit_miss_hit_on_two_objects(protocol, expected):
    assert average_precision(SCORES, HITS, 2, protocol) == pytest.approx(expected, abs=1e-4)
    assert average_precision(SCORES[:0], HITS[:0], 2, protocol) == 0
    assert np.isnan(average_precision(SCORES, HITS & False, 0, protocol))


def test_the_operating_point_keeps_scores_that_reach_the_threshold():
    assert precision_recall_f1(SCORES, HITS, 4, 0.6) == pytest.approx((1 / 2, 1 / 4, 1 / 3))
    assert precision_recall_f1(SCORES, HITS, 4, 0.95) == (0, 0, 0)


def test_duplicates_and_wrong_labels_are_false_alarms_and_difficult_objects_are_ignored():
    here, there = [20, 20, 20, 10, 30], [80, 20, 20, 10, 0]
    objects = Objects.of([here, there], "a", difficult=[False, True])
    found = Detections.of([here, here, here, there, there], [*"aabaa"], [0.5, 0.7, 0.9, 0.8, 0.1])
    matches = match(found, objects)
    assert matches.hit.tolist() == [False, True, False, False, False]
    assert matches.ignored.tolist() == [False, False, False, True, True]
    assert matches.target.tolist() == [0, 0, -1, 1, 1]
    assert not match(found, Objects.of()).hit.any()
    assert len(match(Detections.of(), objects)) == 0


def test_equal_error_and_auc():
    positive = np.array([1, 1, 1, 0, 1, 0, 0, 0], bool)
    assert accuracy_at_equal_error(-np.arange(8), positive) == pytest.approx(0.75)
    assert roc_auc(-np.arange(8), positive) == pytest.approx(15 / 16)
    assert accuracy_at_equal_error(np.zeros(8), positive) == roc_auc(np.zeros(8), positive) == 0.5
    assert np.isnan(
        [accuracy_at_equal_error(SCORES, HITS | True), roc_auc(SCORES, HITS & False)]
    ).all()


def test_overlaps_found_by_strips_equal_the_full_table():
    boxes = np.random.default_rng(0).uniform(5, [2000, 200, 90, 90, 360], (1800, 5))
    found, objects = (
        Detections.of(boxes[200:], ["a"] * 1600, np.ones(1600)),
        Objects.of(boxes[:200], "a"),
    )
    overlaps, table = Overlaps.between(found, objects), np.zeros((1600, 200))
    table[overlaps.detection, overlaps.target] = overlaps.iou
    np.testing.assert_array_equal(table, iou(found.boxes, objects.boxes))
