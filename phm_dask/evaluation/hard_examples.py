"""The worst misses and false positives, for people to look at."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from phm_dask.data.dataset import Objects
from phm_dask.data.detections import Detections
from phm_dask.data.thresholds import Thresholds
from phm_dask.geometry.boxes import Boxes, sizes
from phm_dask.geometry.overlap import iou
from phm_dask.metrics.matching import Matches

_MOST_OF_A_KIND = 12
_MOST_IN_IMAGE = 3
_UNRELATED = 0.1  # IoU


@dataclass(frozen=True, eq=False)
class HardExample:
    """A false positive, or a miss: an object that no detection hit at the score threshold."""

    kind: Literal["miss", "false alarm"]  # as `figures` spells them
    image: int  # its place in the data set
    rotation: float
    truth: Objects  # the object; for a false positive, the one of any class under it, if any
    found: Detections  # the detection; for a miss, the candidate that best explains it, if any
    severity: tuple[float, float]  # larger is worse

    @property
    def subject(self) -> Objects | Detections:
        return self.truth if self.kind == "miss" else self.found

    @property
    def overlap(self) -> float:
        return float(iou(self.truth.boxes, self.found.boxes).sum())


def hard_examples_in(
    image: int,
    rotation: float,
    found: Detections,
    objects: Objects,
    matches: Matches,
    min_score: Thresholds,
) -> list[HardExample]:
    """Return an image's most confident false positives, and its least found, largest objects."""
    examples = []
    false = np.flatnonzero(~matches.hit & ~matches.ignored & min_score.reached_by(found))
    for row in false[np.argsort(-found.scores[false], kind="stable")[:_MOST_IN_IMAGE]]:
        truth = objects[_likeliest(found.boxes[[row]], objects.boxes, np.zeros(len(objects)))]
        severity = (found.scores[row], -matches.overlap[row])
        examples.append(HardExample("false alarm", image, rotation, truth, found[row], severity))

    reached, size = np.full(len(objects), -np.inf), sizes(objects.boxes)
    reached[matches.target[matches.hit]] = found.scores[matches.hit]
    missed = np.flatnonzero((reached < min_score.of(objects.labels)) & ~objects.difficult)
    for row in missed[np.lexsort((-size[missed], reached[missed]))[:_MOST_IN_IMAGE]]:
        candidate = found[_likeliest(objects.boxes[[row]], found.boxes, found.scores)]
        severity = (-reached[row], size[row])
        examples.append(HardExample("miss", image, rotation, objects[row], candidate, severity))
    return examples


def _likeliest(box: Boxes, others: Boxes, scores: np.ndarray) -> np.ndarray:
    """Return the row, if any, of the best box on the same object, or else of the nearest."""
    overlaps = iou(box, others)[0]
    ranked = np.lexsort((-overlaps, np.where(overlaps > 0.5, -scores, np.inf)))
    return ranked[overlaps[ranked] > _UNRELATED][:1]


def hardest(examples: Iterable[HardExample]) -> tuple[HardExample, ...]:
    """Keep the worst of each kind. An image shows at one rotation, or it would fill the list."""
    kept: list[HardExample] = []
    counts: Counter[str] = Counter()
    rotations: dict[tuple[str, int], float] = {}
    for example in sorted(examples, key=lambda example: example.severity, reverse=True):
        rotation = rotations.setdefault((example.kind, example.image), example.rotation)
        if rotation == example.rotation and counts[example.kind] < _MOST_OF_A_KIND:
            counts[example.kind] += 1
            kept.append(example)
    return tuple(kept)
