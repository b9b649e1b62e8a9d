"""How many boxes go on from each stage of ranking to the next.

Doubtful boxes go on by rank and not by score, so that an unfamiliar image, in which all scores are
lower, loses no more objects. Likely boxes always go on, so crowds are not capped.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from phm_dask.geometry.boxes import Boxes
from phm_dask.geometry.overlap import nms
from phm_dask.pairhough.proposals.source import Proposals, Support

_LIKELY_SUPPORT = -1.0  # of the sources' summed evidence
_CONVERGED_IOU, _CONVERGED_ANGLE = 0.75, 25.0  # two such boxes will end up as one
_SAME_PLACE_IOU = 0.45
_LEADER_BONUS = 2.5  # log-odds; a second box on one object is worth less than a first on another


@dataclass(frozen=True)
class Cascade:
    proposals: float  # doubtful ones that are refined: this many, and as many again a megapixel
    shares: tuple[float, ...]  # of the room for doubtful boxes, after each stage but the last
    hopeless: float  # log-odds below which a box never goes on
    thrifty: bool = True  # merge boxes that differ by a symmetry, and prefer each place's best

    def first(self, proposals: Proposals, supports: Mapping[str, Support], pixels: int) -> Boxes:
        """Return the proposals that the sources, taken together, have most evidence for."""
        room = self.proposals * (1 + pixels / 1e6)
        if len(proposals) <= room:
            return proposals.boxes
        total = sum(support(proposals.boxes, proposals.views) for support in supports.values())
        return self._best(proposals.boxes, np.asarray(total) - _LIKELY_SUPPORT, room, -np.inf, 0)

    def after(self, stage: int, boxes: Boxes, odds: np.ndarray, started: int) -> Boxes:
        """Return the boxes that go on, of ``started`` that entered the first stage."""
        room = 0.37 * started**0.8 + 10  # objects grow more slowly in number than proposals
        return self._best(boxes, odds, self.shares[stage] * room, self.hopeless, _LEADER_BONUS)

    def _best(
        self, boxes: Boxes, odds: np.ndarray, room: float, hopeless: float, bonus: float
    ) -> Boxes:
        """Keep all likely boxes, and the best doubtful ones that have room, without repeats."""
        considered = 4 if self.thrifty and bonus else 2
        best = np.argsort(-odds, kind="stable")[
            : int(considered * room + np.count_nonzero(odds > 0))
        ]
        best = best[odds[best] > hopeless]
        best = best[nms(boxes[best], odds[best], _CONVERGED_IOU, max_angle=_CONVERGED_ANGLE)]
        boxes, odds = boxes[best], odds[best]
        if self.thrifty and bonus:
            odds[nms(boxes, odds, _SAME_PLACE_IOU)] += bonus
        return boxes[np.argsort(-odds, kind="stable")[: int(room + np.count_nonzero(odds > 0))]]
