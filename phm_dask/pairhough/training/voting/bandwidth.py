"""Choosing h0 and q of eq. 11 on held-out objects, and whether votes alone will do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from phm_dask.columns import Columns
from phm_dask.pairhough.categories import Category, Views
from phm_dask.pairhough.proposals.voter import Voter
from phm_dask.pairhough.training.ranking.targets import within_reach
from phm_dask.pairhough.training.scenes.scene import GroundTruth, Scene, held_out
from phm_dask.settings.detector import VotingSettings

SEARCHED = 90, 14e6  # scenes, and pixels in them, that the trial covers
_BANDWIDTHS, _POWERS = (0.18, 0.26), (0.0, 0.25)
_MISSED = 1e8  # false modes that a missed object counts as, since no later stage can recover it
# Votes suit a class if this few objects lie behind this many false modes.
_MANY_FALSE_MODES, _RARELY = 25, 0.06
_LEAST_EXAMPLES, _LEAST_SCENES = 40, 5  # that can prove it


def estimators_to_try(settings: VotingSettings) -> list[tuple[float, float]]:
    """Return pairs of h0 and q."""
    bandwidths = _BANDWIDTHS if settings.bandwidth is None else [settings.bandwidth]
    powers = _POWERS if settings.density_power is None else [settings.density_power]
    return list(product(bandwidths, powers))


@dataclass(frozen=True, eq=False)
class VotingTrial(Columns):
    """How held-out examples fared, with a column for each estimator that was tried."""

    views: np.ndarray
    densities: np.ndarray  # of the best mode on the object; 0 if there is none
    false_modes: np.ndarray  # stronger modes of its view that lie on no object
    floors: np.ndarray  # the weakest density that its scene had room for


def try_estimators(
    scene: Scene,
    voter: Voter,
    categories: Sequence[Category],
    size_ranges: np.ndarray,
    estimators: Sequence[tuple[float, float]],
) -> VotingTrial:
    pairs, examples = voter.pairs(scene.image.grey), scene.examples
    densities, false_modes, floors = np.zeros((3, len(examples), len(estimators)))
    for fold in np.unique(examples.folds):
        space, own = voter.vote(pairs, size_ranges, held_out(fold)), examples.folds == fold
        for column, (bandwidth, power) in enumerate(estimators):
            trying = replace(voter, bandwidth=bandwidth, density_power=power)
            found = trying.propose(space, scene.image.shape)
            finds = within_reach(found.boxes, scene.truth, categories)
            on_examples = finds[:, scene.truth.examples][:, own]
            best = (on_examples * found.scores[:, None]).max(axis=0, initial=0)
            false = found[~finds.any(axis=1)]
            beats = (false.scores[:, None] > best) & (false.views[:, None] == examples.views[own])
            densities[own, column], false_modes[own, column] = best, beats.sum(axis=0)
            floors[own, column] = found.scores[-1] if len(found) else 0
    return VotingTrial(
        examples.views, densities, np.where(densities > 0, false_modes, _MISSED), floors
    )


def tuned(
    voter: Voter, trial: VotingTrial, estimators: Sequence[tuple[float, float]]
) -> tuple[Voter, VotingTrial]:
    """Take the estimator with the fewest false modes above the objects, and rescale its densities.

    Return its column of the trial too.
    """
    # A higher q favours objects smaller than the examples, which the trial cannot show.
    best = int(np.argmin(np.log1p(trial.false_modes).mean(axis=0) - np.array(estimators)[:, 1]))
    trial = VotingTrial(
        trial.views, trial.densities[:, best], trial.false_modes[:, best], trial.floors[:, best]
    )
    found = trial[trial.densities > 0]
    densities, typical = found.densities, np.ones(len(voter.views))
    for view in range(len(typical) if len(found) else 0):
        own = densities[found.views == view]
        typical[view] = np.median(own if len(own) else densities)
    weak = np.percentile(densities / typical[found.views], 3) if len(found) else 0
    floor = np.median(trial.floors / typical[trial.views])
    voter = replace(
        voter,
        bandwidth=estimators[best][0],
        density_power=estimators[best][1],
        gains=voter.gains / typical,
        least_density=float(min(0.2 * weak, 0.02)),
        sure_density=float(max(8 * floor, 0.2)),
    )
    return voter, trial


def choose_sweep(
    examples: GroundTruth, views: Views, trial: VotingTrial, sweep: bool | None
) -> tuple[np.ndarray, bool]:
    """Return the views to sweep, and whether a well-sampled class is too varied for votes.

    Votes alone must prove themselves: a handful of examples cannot show that they are enough.
    """
    objects, tried = np.bincount(examples.classes), views.classes[trial.views]
    expected = _RARELY * np.bincount(tried, minlength=len(objects))
    buried = np.bincount(tried, trial.false_modes > _MANY_FALSE_MODES, len(objects))
    fails = buried > expected + 2 * np.sqrt(expected) + 2
    unproven = len(examples) < _LEAST_EXAMPLES or len(set(examples.scenes)) < _LEAST_SCENES
    wanted = fails | unproven if sweep is None else np.full(len(objects), sweep)
    return np.flatnonzero(wanted[views.classes]), bool((objects[fails] >= _LEAST_EXAMPLES).any())
