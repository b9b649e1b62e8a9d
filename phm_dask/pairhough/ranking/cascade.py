"""How many boxes go on from each stage of ranking to the next.

Doubtful boxes go on by rank and not by score, so that an unfamiliar image, in which all scores are
lower, loses no more objects. Likely boxes always go on, so crowds are not capped.
"""

from dataclasses import dataclass

import numpy as np

from phm_dask.geometry.boxes import Boxes
from phm_dask.geometry.overlap import nms
from phm_dask.pairhough.proposals.source import Search

_LIKELY_SUPPORT = -0.7  # log-odds of dense votes, or log density of pair votes
_CONVERGED_IOU, _CONVERGED_ANGLE = 0.75, 25.0  # two such boxes will end up as one
# A second box on one object is worth less than a first on another, by these log-odds.
_SAME_PLACE_IOU, _FIRST_PROPOSAL, _FIRST_BOX = 0.45, 1.6, 2.5


@dataclass(frozen=True)
class Cascade:
    proposals: float  # doubtful ones that are refined: this many, and as many again a megapixel
    shares: tuple[float, ...]  # of the room for doubtful boxes, after each stage but the last
    hopeless: float  # log-odds below which a box never goes on
    thrifty: bool = True  # merge boxes that differ by a symmetry, and prefer each place's best

    def first(self, search: Search, pixels: int, period: float) -> Boxes:
        """Return the proposals that some source has most evidence for, best first.

        Every class looks the same after a rotation by ``period``.
        """
        boxes, views = search.proposals.boxes.copy(), search.proposals.views
        if not self.thrifty:
            return boxes
        odds = np.logaddexp.reduce([support(boxes, views) for support in search.supports.values()])
        boxes[:, 4] %= period
        room = self.proposals * (1 + pixels / 1e6)
        odds -= _LIKELY_SUPPORT + _FIRST_PROPOSAL
        return self._best(boxes, odds, room, -np.inf, _FIRST_PROPOSAL)

    def after(self, stage: int, boxes: Boxes, odds: np.ndarray, started: int) -> Boxes:
        """Return the boxes that go on, of ``started`` that entered the first stage."""
        room = 0.37 * started**0.8 + 10  # objects grow more slowly in number than proposals
        return self._best(boxes, odds, self.shares[stage] * room, self.hopeless, _FIRST_BOX)

    def _best(
        self, boxes: Boxes, odds: np.ndarray, room: float, hopeless: float, bonus: float
    ) -> Boxes:
        """Keep all likely boxes, and the best doubtful ones that have room, without repeats."""
        spare, bonus = (4, bonus) if self.thrifty else (2, 0)
        considered = spare * room + np.count_nonzero(odds > -bonus)
        best = np.argsort(-odds, kind="stable")[: int(considered)]
        best = best[odds[best] > hopeless]
        best = best[nms(boxes[best], odds[best], _CONVERGED_IOU, max_angle=_CONVERGED_ANGLE)]
        boxes, odds = boxes[best], odds[best]
        if self.thrifty:
            odds[nms(boxes, odds, _SAME_PLACE_IOU)] += bonus
        return boxes[np.argsort(-odds, kind="stable")[: int(room + np.count_nonzero(odds > 0))]]
