"""Choosing h0 and q of eq. 11 on held-out objects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from phm_dask.columns import Columns
from phm_dask.pairhough.categories import Category
from phm_dask.pairhough.proposals.voter import Voter
from phm_dask.pairhough.training.ranking.targets import within_reach
from phm_dask.pairhough.training.scenes.scene import Scene, held_out
from phm_dask.settings.detector import VotingSettings

SEARCHED = 60, 10e6  # scenes, and pixels in them, that the trial covers
_BANDWIDTHS, _POWERS = (0.1, 0.135, 0.18, 0.25, 0.33, 0.45), (0.0, 0.25)
# Wider kernels are slower and merge neighbours; narrower ones miss new views. This breaks ties.
_USUAL_BANDWIDTH = 0.22
_MISSED = 1e8  # false modes that a missed object counts as, since no later stage can recover it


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
    pairs, examples = voter.pairs(scene.working.grey), scene.examples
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


def tuned(voter: Voter, trial: VotingTrial, estimators: Sequence[tuple[float, float]]) -> Voter:
    """Take the estimator with the fewest false modes above objects, and rescale its densities."""
    # A higher q favours objects smaller than the examples, which the trial cannot show.
    bandwidths, powers = np.transpose(estimators)
    oddness = 0.3 * np.abs(np.log(bandwidths / _USUAL_BANDWIDTH))
    best = int(np.argmin(np.log1p(trial.false_modes).mean(axis=0) - powers + oddness))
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
    return voter
