"""The worst misses and false alarms, for people to look at."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from phm_dask.data.dataset import Objects
from phm_dask.data.detections import Detections
from phm_dask.geometry.boxes import Boxes, sizes, transformed
from phm_dask.geometry.overlap import iou
from phm_dask.metrics.matching import Matches

MOST_OF_A_KIND = 12
_MOST_IN_IMAGE = 3
_UNRELATED = 0.1  # IoU


@dataclass(frozen=True, eq=False)
class Mistake:
    """A miss is an object that no detection hit at the score threshold."""

    kind: Literal["miss", "false alarm"]
    image: str
    turn: float
    truth: Objects  # the object; for a false alarm, the one of any class that it overlaps, if any
    found: Detections  # the detection; for a miss, the candidate that best explains it, if any
    badness: tuple[float, float]  # larger is worse

    @property
    def culprit(self) -> Objects | Detections:
        return self.truth if self.kind == "miss" else self.found

    @property
    def overlap(self) -> float:
        return float(iou(self.truth.boxes, self.found.boxes).sum())

    def before(self, matrix: np.ndarray) -> Self:
        """Move the boxes back to where they were before ``matrix`` turned the image."""
        back = np.linalg.inv(np.vstack([matrix, [0, 0, 1]]))[:2]
        truth = replace(self.truth, boxes=transformed(self.truth.boxes, back))
        found = replace(self.found, boxes=transformed(self.found.boxes, back))
        return replace(self, truth=truth, found=found)


def mistakes_in(
    image: str, turn: float, found: Detections, objects: Objects, matches: Matches, min_score: float
) -> list[Mistake]:
    """Return an image's most confident false alarms, and its least found, largest objects."""
    mistakes = []
    alarms = np.flatnonzero(~matches.hit & ~matches.ignored & (found.scores >= min_score))
    for row in alarms[np.argsort(-found.scores[alarms], kind="stable")[:_MOST_IN_IMAGE]]:
        truth = objects[_likeliest(found.boxes[[row]], objects.boxes, np.zeros(len(objects)))]
        badness = (found.scores[row], -matches.overlap[row])
        mistakes.append(Mistake("false alarm", image, turn, truth, found[row], badness))

    reached, size = np.full(len(objects), -np.inf), sizes(objects.boxes)
    reached[matches.target[matches.hit]] = found.scores[matches.hit]
    missed = np.flatnonzero((reached < min_score) & ~objects.difficult)
    for row in missed[np.lexsort((-size[missed], reached[missed]))[:_MOST_IN_IMAGE]]:
        candidate = found[_likeliest(objects.boxes[[row]], found.boxes, found.scores)]
        badness = (-reached[row], size[row])
        mistakes.append(Mistake("miss", image, turn, objects[row], candidate, badness))
    return mistakes


def _likeliest(box: Boxes, others: Boxes, scores: np.ndarray) -> np.ndarray:
    """Return the row, if any, of the best box on the same object, or else of the nearest."""
    overlaps = iou(box, others)[0]
    ranked = np.lexsort((-overlaps, np.where(overlaps > 0.5, -scores, np.inf)))
    return ranked[overlaps[ranked] > _UNRELATED][:1]


def worst(mistakes: Iterable[Mistake]) -> tuple[Mistake, ...]:
    """Keep the worst of each kind. An image shows at one turn only, or it would fill the list."""
    kept: list[Mistake] = []
    counts: Counter[str] = Counter()
    turns: dict[tuple[str, str], float] = {}
    for mistake in sorted(mistakes, key=lambda mistake: mistake.badness, reverse=True):
        turn = turns.setdefault((mistake.kind, mistake.image), mistake.turn)
        if turn == mistake.turn and counts[mistake.kind] < MOST_OF_A_KIND:
            counts[mistake.kind] += 1
            kept.append(mistake)
    return tuple(kept)
