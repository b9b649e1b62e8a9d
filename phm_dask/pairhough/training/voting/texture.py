"""Recognising a few textured examples by their pair votes alone.

Refiners that saw one photo know its outline and its backdrop. Votes know its print, and so tell it
from look-alikes and find it under glare or partly covered.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from phm_dask.geometry.overlap import intersections
from phm_dask.pairhough.proposals.voter import Voter
from phm_dask.pairhough.training.scenes.scene import Scene

SEARCHED = 24, 8e6  # scenes, and pixels in them
_FEW_EXAMPLES = 5  # of the median class; from more, the refiners learn what varies
_LEAST_VOTES = 8  # by weight; new scenes bring more chance votes than a few training images show
_MARGIN = 2.5  # over the median scene's strongest false mode
_CHANCE_DENSITY = 3.0  # where a typical new object has 1


def has_few_examples(counts: ArrayLike) -> bool:
    """Take the number of examples of each class."""
    return bool(np.median(np.asarray(counts)) <= _FEW_EXAMPLES)


def strongest_false_mode(scene: Scene, voter: Voter, size_ranges: np.ndarray) -> float:
    """Return the highest density that a class reaches away from its own objects."""
    space = voter.vote(voter.pairs(scene.working.grey), size_ranges)
    modes, truth = replace(voter, least_density=0).propose(space, scene.image.shape), scene.truth
    own = voter.views.classes[modes.views, None] == truth.classes
    touches = (intersections(modes.boxes, truth.boxes) > 0) & own
    return float(modes.scores[~touches.any(axis=1)].max(initial=0))


def matching(voter: Voter, false_modes: Sequence[float]) -> Voter:
    """Return a voter that reports the modes that chance hardly explains.

    An example gets far more of its own votes than a new object will, so densities are rescaled.
    """
    one_vote = np.median(voter.gains / voter.views.small ** (2 * voter.density_power))
    chance = float(max(_MARGIN * np.median(false_modes), _LEAST_VOTES * one_vote))
    gain = max(_CHANCE_DENSITY / chance, 1)
    return replace(
        voter,
        gains=gain * voter.gains,
        chance_density=gain * chance,
        sure_density=gain * voter.sure_density,
    )
