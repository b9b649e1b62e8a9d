from dataclasses import replace

import numpy as np
import pytest

from phm_dask.geometry.boxes import as_boxes, rotated
from phm_dask.geometry.overlap import iou
from phm_dask.pairhough.proposals.source import Proposals
from phm_dask.pairhough.ranking.cascade import Cascade
from phm_dask.pairhough.ranking.grouping import FIRST, FURTHER, REPEAT, group

CASCADE = Cascade(proposals=20, shares=(1.0, 0.5), hopeless=-50)
COUNT = 600
APART = as_boxes([[30 * number, 0, 20, 10, 0] for number in range(COUNT)])
SPREAD = np.random.default_rng(0).random(COUNT)


def after(odds, stage=0, cascade=CASCADE):
    boxes = cascade.after(stage, APART, odds, started=20)
    return sorted((boxes[:, 0] // 30).astype(int).tolist())


def proposals(boxes, scores):
    return Proposals(boxes, np.zeros(len(boxes), np.int64), np.array(scores, float))


@pytest.mark.parametrize("thrifty", [True, False])
def test_likely_boxes_are_never_capped(thrifty):
    likely = np.arange(COUNT) % 3 == 0
    found = after(np.where(likely, 0.1, -20) + SPREAD, 1, replace(CASCADE, thrifty=thrifty))
    assert set(np.flatnonzero(likely)) < set(found)
    assert len(found) < COUNT


def test_doubtful_boxes_go_on_by_rank_and_not_by_score():
    found = after(SPREAD - 10)
    assert 0 < len(found) < COUNT / 10
    assert found == sorted(np.argsort(-SPREAD)[: len(found)]) == after(SPREAD - 30)
    assert len(found) > len(after(SPREAD - 10, stage=1))


def test_large_images_and_crowds_want_more_proposals():
    assert CASCADE.wanted(0, APART, SPREAD - 10) == 20
    assert CASCADE.wanted(2_000_000, APART, SPREAD - 10) == 60
    assert CASCADE.wanted(0, APART, SPREAD) > 2 * COUNT
    assert CASCADE.wanted(0, APART[[0] * COUNT], SPREAD) == 20  # all on one object


def test_hopeless_boxes_never_go_on():
    assert after(CASCADE.hopeless - SPREAD) == []
    assert CASCADE.after(0, APART[:0], SPREAD[:0], 0).shape == (0, 5)


def test_converged_boxes_merge_unless_their_headings_differ():
    boxes = np.vstack([APART[:1], rotated(APART[:1], 2), rotated(APART[:1], 180)])
    assert CASCADE.after(0, boxes, np.array([2.0, 3, 1]), 3)[:, 4].tolist() == [2, 180]


def test_a_first_box_on_one_object_goes_before_a_second_on_another():
    boxes = np.vstack([APART, rotated(APART, 180)])
    odds = np.tile(-10 - 0.001 * np.arange(COUNT), 2) - np.repeat([0, 0.0001], COUNT)
    assert not CASCADE.after(0, boxes, odds, started=20)[:, 4].any()
    assert not CASCADE.ordered(proposals(boxes, odds), 360)[:COUNT, 4].any()


@pytest.mark.parametrize(("period", "angles"), [(360, [10, 190]), (180, [10])])
def test_proposals_that_differ_by_a_symmetry_are_refined_once(period, angles):
    both = proposals(rotated(APART[[0, 0]], np.array([10, 190])), [1, 0])
    assert CASCADE.ordered(both, period)[:, 4].tolist() == angles


@pytest.mark.parametrize("aspect", [1, 2, 8])
def test_grouping_agrees_with_exact_iou_except_near_its_thresholds(aspect):
    rng, seen = np.random.default_rng(aspect), set()
    for _ in range(400):
        one = as_boxes([500, 300, 20 * aspect, 20, rng.uniform(0, 360)])
        change = rng.normal(0, [8, 8, 3 * aspect, 3, 25]) * rng.random()
        role = group(np.vstack([one, one + change]), 0.45, 0.75, 180.0)[1]
        least, most = {FIRST: (0, 0.62), FURTHER: (0.28, 0.87), REPEAT: (0.62, 1)}[role]
        assert least <= iou(one, one + change)[0, 0] <= most
        seen.add(role)
    assert seen == {FIRST, FURTHER, REPEAT}
