from dataclasses import replace

import numpy as np
import pytest

from phm_dask.geometry.boxes import as_boxes, rotated
from phm_dask.pairhough.proposals.source import Proposals, Search
from phm_dask.pairhough.ranking.cascade import Cascade

CASCADE = Cascade(proposals=20, shares=(1.0, 0.5), hopeless=-50)
COUNT = 600
APART = as_boxes([[30 * number, 0, 20, 10, 0] for number in range(COUNT)])
SPREAD = np.random.default_rng(0).random(COUNT)


def numbers(boxes):
    return sorted((boxes[:, 0] // 30).astype(int).tolist())


def first(evidence, pixels=0):
    proposals = Proposals(APART, np.zeros(COUNT, np.int64), np.zeros(COUNT))
    supports = {"one": lambda *_: evidence, "blind": lambda *_: np.full(COUNT, -100.0)}
    return numbers(CASCADE.first(Search(proposals, supports), pixels, 360))


def after(odds, stage=0, cascade=CASCADE):
    return numbers(cascade.after(stage, APART, odds.copy(), started=20))


@pytest.mark.parametrize(
    "kept", [first, after, lambda o: after(o, 1, replace(CASCADE, thrifty=False))]
)
def test_likely_boxes_are_never_capped(kept):
    likely = np.arange(COUNT) % 3 > 0
    found = kept(np.where(likely, 0.1, -20) + SPREAD)
    assert set(np.flatnonzero(likely)) < set(found)
    assert len(found) < COUNT


@pytest.mark.parametrize("kept", [first, after])
def test_doubtful_boxes_go_on_by_rank_and_not_by_score(kept):
    found = kept(SPREAD - 10)
    assert 0 < len(found) < COUNT / 10
    assert found == sorted(np.argsort(-SPREAD)[: len(found)]) == kept(SPREAD - 30)


def test_larger_images_and_earlier_stages_have_more_room():
    assert len(first(SPREAD - 10, pixels=2_000_000)) == 3 * len(first(SPREAD - 10))
    assert len(after(SPREAD - 10, stage=0)) > len(after(SPREAD - 10, stage=1))


def test_hopeless_boxes_never_go_on():
    assert after(CASCADE.hopeless - SPREAD) == []
    assert CASCADE.after(0, APART[:0], SPREAD[:0], 0).shape == (0, 5)


def test_converged_boxes_merge_unless_their_headings_differ():
    boxes = np.vstack([APART[:1], rotated(APART[:1], 2), rotated(APART[:1], 180)])
    assert CASCADE.after(0, boxes, np.array([2.0, 3, 1]), 3)[:, 4].tolist() == [2, 180]


def test_a_first_box_on_one_object_goes_before_a_second_on_another():
    boxes = np.vstack([APART, rotated(APART, 180)])
    odds = np.tile(-10 - 0.01 * np.arange(COUNT), 2) - np.repeat([0, 0.001], COUNT)
    kept = CASCADE.after(0, boxes, odds, started=20)
    assert len(kept) > 5
    assert not kept[:, 4].any()


@pytest.mark.parametrize(("period", "angles"), [(360, [10, 190]), (180, [10])])
def test_proposals_that_differ_by_a_symmetry_are_refined_once(period, angles):
    proposals = Proposals(rotated(APART[[0, 0]], [10, 190]), np.zeros(2, np.int64), np.zeros(2))
    search = Search(proposals, {"one": lambda *_: np.zeros(2)})
    assert CASCADE.first(search, 0, period)[:, 4].tolist() == angles
