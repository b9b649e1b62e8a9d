"""Whether a few examples have so much texture that pair votes alone can recognise them.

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
# Densities are shares of an example's own. By chance, one aircraft's votes reach 0.013, a wrapped
# sweet's 0.003, and a circuit board's 0.0005.
_TEXTURED, _LEAST_CHANCE = 0.006, 0.004
_MARGIN = 1.7  # over the median scene's strongest false mode
_PROPOSED = 0.1  # share of the chance density from which modes are proposed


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


def matching(voter: Voter, false_modes: Sequence[float]) -> Voter | None:
    """Return a voter that reports matches, or None if chance comes too near the examples."""
    usual = float(np.median(false_modes))
    if usual > _TEXTURED:
        return None
    chance = max(_MARGIN * usual, _LEAST_CHANCE)
    least = min(voter.least_density, _PROPOSED * chance)
    return replace(voter, chance_density=chance, least_density=least)
