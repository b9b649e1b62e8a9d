"""How many boxes go on from each stage of ranking to the next.

Doubtful boxes go on by rank, unless they are hopeless, so that an unfamiliar image, in which all
scores are lower, loses no more objects. The more objects an image shows, the more boxes go on, so
crowds are not capped.
"""

import sys
from dataclasses import dataclass

import numpy as np

from phm_dask.geometry.boxes import Boxes
from phm_dask.geometry.overlap import nms
from phm_dask.pairhough.proposals.source import Proposals
from phm_dask.pairhough.ranking.grouping import FIRST, REPEAT, group

_CONVERGED_IOU, _CONVERGED_ANGLE = 0.75, 25.0  # two such boxes will end up as one
_SAME_PLACE_IOU = 0.45
# A second box on one object is worth less than a first on another, by these log-odds.
_FIRST_PROPOSAL, _FIRST_BOX = 1.2, 2.0
_LIKELY = -1.0  # log-odds from which a place counts as an object
# A crowd gets so many for each object, and still this share of the usual room.
_PROPOSALS_OF_OBJECT, _BOXES_OF_OBJECT, _IN_CROWD = 4, 2, 0.6


@dataclass(frozen=True)
class Cascade:
    proposals: float  # that are refined: this many, and as many again a megapixel
    shares: tuple[float, ...]  # of the room for boxes, after each stage but the last
    hopeless: float  # log-odds below which a box never goes on
    thrifty: bool = True  # merge boxes that differ by a symmetry, and prefer each place's best

    def ordered(self, proposals: Proposals, period: float) -> Boxes:
        """Return the proposals best first. Every class repeats after a rotation by ``period``."""
        if not self.thrifty:
            return proposals.boxes
        best = _best_first(proposals.scores)
        boxes = proposals.boxes[best]
        boxes[:, 4] %= period
        roles = _roles(boxes)
        return _in_order(boxes, proposals.scores[best] + _FIRST_PROPOSAL * (roles == FIRST), roles)

    def wanted(self, pixels: int, boxes: Boxes, odds: np.ndarray) -> int:
        """Return how many proposals to refine, given those that have been refined so far."""
        likely = _best_first(odds, _LIKELY)
        objects = np.count_nonzero(_roles(boxes[likely]) == FIRST)
        room = self.proposals * (1 + pixels / 1e6)
        wanted = max(room, _PROPOSALS_OF_OBJECT * objects + _IN_CROWD * room)
        return int(min(wanted, sys.maxsize // 2))

    def after(self, stage: int, boxes: Boxes, odds: np.ndarray, started: int) -> Boxes:
        """Return the boxes that go on, of ``started`` that entered the first stage."""
        # Objects grow more slowly in number than proposals.
        room = self.shares[stage] * (0.37 * started**0.8 + 10)
        best = _best_first(odds, self.hopeless)
        if not self.thrifty:
            best = best[: int(2 * room + np.count_nonzero(odds > 0))]
            best = best[nms(boxes[best], odds[best], _CONVERGED_IOU, max_angle=_CONVERGED_ANGLE)]
            return boxes[best[: int(room + np.count_nonzero(odds[best] > 0))]]
        boxes, odds = boxes[best], odds[best]
        roles = _roles(boxes)
        sure = (roles == FIRST) & (odds > _LIKELY)
        room = max(room, _BOXES_OF_OBJECT * np.count_nonzero(sure) + _IN_CROWD * room)
        worth = np.where(sure, np.inf, odds + _FIRST_BOX * (roles == FIRST))
        return _in_order(boxes, worth, roles)[: int(room)]


def _best_first(scores: np.ndarray, least: float = -np.inf) -> np.ndarray:
    rows = (scores > least).nonzero()[0]
    return rows[(-scores[rows]).argsort(kind="stable")]


def _roles(boxes: Boxes) -> np.ndarray:
    return group(boxes, _SAME_PLACE_IOU, _CONVERGED_IOU, _CONVERGED_ANGLE)


def _in_order(boxes: Boxes, worth: np.ndarray, roles: np.ndarray) -> Boxes:
    order = _best_first(worth)
    return boxes[order[roles[order] != REPEAT]]
