"""What changes when a class has very few examples."""

import numpy as np
import pytest

from phm_dask.data.dataset import Dataset, LabelledImage, Objects
from phm_dask.detection.calibration import Calibration
from phm_dask.geometry.boxes import as_boxes
from phm_dask.pairhough import evidence
from phm_dask.pairhough.categories import Views
from phm_dask.pairhough.proposals.source import Proposals
from phm_dask.pairhough.ranking.candidates import Candidates
from phm_dask.pairhough.ranking.scorer import Scorer
from phm_dask.pairhough.training.scenes.plan import make_plan
from phm_dask.pairhough.training.validation.weighing import Weighing
from phm_dask.pairhough.training.voting.sensitivity import choose_zoom
from phm_dask.settings.detector import RankingSettings

BOX = as_boxes([50, 50, 40, 20, 0])
CALIBRATION = Calibration(np.array([1.0, 3.0]), 2.0)


def plan_of(examples, side):
    objects = Objects.of([[250, 200, side, side, 0]] * examples, "x")
    return make_plan(Dataset((LabelledImage("a.png", objects),)), [(400, 500)], 0)


@pytest.mark.parametrize(
    ("examples", "side", "zoom"), [(200, 20, 1.0), (6, 20, 2.0), (200, 128, 0.7), (2, 128, 1.0)]
)
def test_only_few_examples_get_more_pixels_for_key_points(examples, side, zoom):
    assert choose_zoom(plan_of(examples, side), dense=True) == zoom


def test_few_large_examples_keep_more_of_their_detail():
    assert plan_of(1, 300).shrink > 1.5 * plan_of(100, 300).shrink


def odds_with(matches):
    views = Views(np.array([0, 1]), np.ones(2), np.ones(2))
    scorer = Scorer((None, None), views, (evidence.SVM, evidence.MATCH), (evidence.MLP,), (1.0,))
    refined = Candidates(BOX, np.array([0]), np.ones(1), np.array([[1.0, 0]]), np.zeros((1, 2, 1)))
    proposed = Proposals(BOX[[0] * len(matches)], np.ones(len(matches), int), np.array(matches))
    found = scorer.with_matches(refined, proposed, CALIBRATION)
    assert found.classes.tolist() == [0] + [1] * len(matches)
    return CALIBRATION.log_odds(found.evidence).tolist()


def test_a_match_is_scored_by_its_votes_alone():
    assert odds_with([]) == [3]
    assert odds_with([0.0, -1.0]) == pytest.approx([3, 0, -3])


def test_a_sure_match_makes_boxes_without_one_less_likely():
    refined, matched = odds_with([3.0])
    assert refined < 3 < matched


def test_few_scenes_and_objects_raise_the_scores():
    weighing = Weighing.prior(RankingSettings(), dense=True)
    counts = [(1, 1), (1, 50), (5, 50), (100, 1000)]
    shifts = [
        weighing.for_new_scenes(*n).calibration.bias - weighing.calibration.bias for n in counts
    ]
    assert shifts == sorted(shifts, reverse=True)
    assert shifts[0] > 2 > 0.1 > shifts[-1] > 0
