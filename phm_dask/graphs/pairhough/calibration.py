"""The last graphs of training: choose the cascade, calibrate the scores, estimate the quality."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from phm_dask.graphs.cluster import shared
from phm_dask.graphs.pairhough.ranking import RankerTraining
from phm_dask.graphs.pairhough.searching import Searched
from phm_dask.pairhough.model import PairHoughModel
from phm_dask.pairhough.ranking.cascade import Cascade
from phm_dask.pairhough.summary import Quality
from phm_dask.pairhough.training.ranking import budget as budgets
from phm_dask.pairhough.training.ranking.budget import RIGID
from phm_dask.pairhough.training.validation import out_of_fold
from phm_dask.pairhough.training.validation.out_of_fold import Coverage, Outcomes, OutOfFold
from phm_dask.pairhough.training.validation.quality import measure


@dataclass(frozen=True, eq=False)
class _Trial:
    """How held-out objects fare under one cascade."""

    cascade: Cascade
    outcomes: Outcomes
    coverage: Coverage
    quality: Quality


def calibrated(training: RankerTraining) -> PairHoughModel:
    """Predict out of fold for the estimate, and under changed conditions too for the scores."""
    data, seed = training.data, training.settings.random_state
    trial, repeats = _best_trial(training), budgets.repeats_for(data.plan)
    changed, _ = _predict(
        training, trial.cascade, out_of_fold.predict_changed, repeats=repeats, seed=seed
    )
    outcomes = Outcomes.concatenate([trial.outcomes, changed])
    weighing = training.weighing.fitted(outcomes, 1 + repeats)
    quality = measure(trial.outcomes, trial.coverage, weighing, data.different_scenes)
    weighing = weighing.for_new_scenes(data.different_scenes, float(np.median(data.counts)))
    if training.voter.chance_density < math.inf:
        weighing = weighing.with_matches(len(data.categories))
    return replace(training.model(weighing, trial.cascade), quality=quality)


def _best_trial(training: RankerTraining) -> _Trial:
    """Take the wide cascade only where held-out objects clearly gain by it."""
    data = training.data
    first, *wider = budgets.cascades_to_try(
        training.budget, float(data.counts.mean()), data.different_scenes
    )
    narrow = _trial(training, first)
    if not (wider and training.refiners and budgets.may_gain(narrow.quality)):
        return narrow
    wide = _trial(training, wider[0])
    gain = wide.quality.mean_average_precision - narrow.quality.mean_average_precision
    return wide if gain > budgets.WORTHWHILE else narrow


def _trial(training: RankerTraining, cascade: Cascade) -> _Trial:
    outcomes, coverage = _predict(training, cascade, out_of_fold.predict)
    quality = measure(outcomes, coverage, training.weighing, training.data.different_scenes)
    return _Trial(cascade, outcomes, coverage, quality)


def _predict(
    training: RankerTraining,
    cascade: Cascade,
    predict: Callable[..., OutOfFold],
    **keywords: object,
) -> tuple[Outcomes, Coverage]:
    model = shared(training.model(training.weighing, cascade))
    return Searched.of(training.data, RIGID, predict, model=model, **keywords).gather()
