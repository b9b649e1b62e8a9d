"""The worst misses and false alarms, for people to look at."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from phm_dask.evaluation.matching import Matches
from phm_dask.geometry.boxes import Boxes, sizes, transformed
from phm_dask.geometry.dataset import Objects
from phm_dask.geometry.detections import Detections

MOST_OF_A_KIND = 12
_MOST_IN_IMAGE = 3


@dataclass(frozen=True, eq=False)
class Mistake:
    """A miss is an object that no detection hit at the score threshold."""

    kind: Literal["miss", "false alarm"]
    image: str
    turn: float
    label: str
    score: float  # of the detection; 0 when there is none
    overlap: float
    truth: Boxes  # the object; for a false alarm, the one that it overlaps, if any
    found: Boxes  # the detection; for a miss, the candidate that came nearest, if any
    badness: tuple[float, float]  # larger is worse

    @property
    def box(self) -> Boxes:
        return self.truth if self.kind == "miss" else self.found

    def before(self, matrix: np.ndarray) -> Self:
        """Move the boxes back to where they were before ``matrix`` turned the image."""
        back = np.linalg.inv(np.vstack([matrix, [0, 0, 1]]))[:2]
        return replace(
            self, truth=transformed(self.truth, back), found=transformed(self.found, back)
        )


def mistakes_in(
    image: str, turn: float, found: Detections, objects: Objects, matches: Matches, min_score: float
) -> list[Mistake]:
    """Return an image's most confident false alarms, and its least found, largest objects."""
    mistakes = []
    alarms = np.flatnonzero(~matches.hit & ~matches.ignored & (found.scores >= min_score))
    for row in alarms[np.argsort(-found.scores[alarms], kind="stable")[:_MOST_IN_IMAGE]]:
        score, overlap = float(found.scores[row]), float(matches.overlap[row])
        truth, box = (
            objects.boxes[np.arange(len(objects)) == matches.target[row]],
            found.boxes[[row]],
        )
        label = str(found.labels[row])
        mistakes.append(
            Mistake(
                "false alarm", image, turn, label, score, overlap, truth, box, (score, -overlap)
            )
        )

    reached, size = np.full(len(objects), -np.inf), sizes(objects.boxes)
    reached[matches.target[matches.hit]] = found.scores[matches.hit]
    missed = np.flatnonzero((reached < min_score) & ~objects.difficult)
    for row in missed[np.lexsort((-size[missed], reached[missed]))[:_MOST_IN_IMAGE]]:
        near = np.flatnonzero(matches.target == row)
        near = near[np.lexsort((-matches.overlap[near], ~matches.hit[near]))[:1]]
        score, overlap = float(found.scores[near].sum()), float(matches.overlap[near].sum())
        label, truth, box = str(objects.labels[row]), objects.boxes[[row]], found.boxes[near]
        badness = (-reached[row], size[row])
        mistakes.append(Mistake("miss", image, turn, label, score, overlap, truth, box, badness))
    return mistakes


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
