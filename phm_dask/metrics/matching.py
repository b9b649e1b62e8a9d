"""Which detections of one image are hits."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phm_dask.columns import Columns
from phm_dask.data.dataset import Objects
from phm_dask.data.detections import Detections
from phm_dask.geometry.boxes import sizes
from phm_dask.geometry.overlap import iou

_STRIP = 512  # detections


@dataclass(frozen=True, eq=False)
class Matches(Columns):
    """One row per detection, in the detections' order. False positives are neither flag."""

    hit: np.ndarray  # the first to find its object
    ignored: np.ndarray  # found a difficult object, so it counts neither way
    target: np.ndarray  # the row of the object it was compared with, or -1 if it touches none
    overlap: np.ndarray  # IoU with that object


@dataclass(frozen=True, eq=False)
class Overlaps(Columns):
    """One row for each detection and object that touch. A full table would not fit a huge scene."""

    detection: np.ndarray
    target: np.ndarray
    iou: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray) -> Self:
        """Build from a (detections, objects) table of IoU."""
        rows, columns = np.nonzero(table)
        return cls(rows, columns, table[rows, columns])

    @classmethod
    def between(cls, found: Detections, objects: Objects) -> Self:
        """Find the overlaps within each label, one strip of the image at a time."""
        parts, x, reach = [], objects.boxes[:, 0], sizes(objects.boxes)
        by_x = np.argsort(found.boxes[:, 0])
        for rows in np.array_split(by_x, len(found) // _STRIP + 1):
            strip = found[rows]
            left = (strip.boxes[:, 0] - sizes(strip.boxes)).min(initial=np.inf)
            right = (strip.boxes[:, 0] + sizes(strip.boxes)).max(initial=-np.inf)
            near = np.flatnonzero((x + reach > left) & (x - reach < right))
            same = strip.labels[:, None] == objects.labels[near]
            part = cls.of(iou(strip.boxes, objects.boxes[near]) * same)
            parts.append(cls(rows[part.detection], near[part.target], part.iou))
        return cls.concatenate(parts)


def match(found: Detections, objects: Objects, threshold: float = 0.5) -> Matches:
    """Match oriented boxes to objects of the same label, by the rule of `match_overlaps`."""
    overlaps = Overlaps.between(found, objects)
    return match_overlaps(overlaps, found.scores, objects.difficult, threshold)


def match_overlaps(
    overlaps: Overlaps | np.ndarray,
    scores: np.ndarray,
    difficult: np.ndarray,
    threshold: float = 0.5,
    coco: bool = False,
) -> Matches:
    """Match by overlaps or by a (detections, objects) table of them, best score first.

    As in VOC, a detection is compared with the object that it overlaps most. It is a hit if the
    overlap exceeds ``threshold`` and no better detection took that object. With ``coco``, reaching
    the threshold is enough, and a detection takes the best object that is still free.
    """
    pairs = overlaps if isinstance(overlaps, Overlaps) else Overlaps.of(overlaps)
    pairs = pairs[np.lexsort((pairs.target, -pairs.iou, pairs.detection))]
    enough = pairs.iou >= threshold if coco else pairs.iou > threshold
    rows, chosen, counts = np.unique(pairs.detection, return_index=True, return_counts=True)
    hit, ignored = np.zeros((2, len(scores)), bool)
    free, order = ~difficult, np.argsort(-scores[rows], kind="stable")
    for i in order[enough[chosen[order]]]:
        if coco:
            options = chosen[i] + np.flatnonzero(enough[chosen[i] : chosen[i] + counts[i]])
            targets = pairs.target[options]
            chosen[i] = options[np.argmax(2 * free[targets] + difficult[targets])]
        taken = pairs.target[chosen[i]]
        hit[rows[i]], ignored[rows[i]], free[taken] = free[taken], difficult[taken], False
    target, overlap = np.full(len(scores), -1), np.zeros(len(scores))
    target[rows], overlap[rows] = pairs.target[chosen], pairs.iou[chosen]
    return Matches(hit, ignored, target, overlap)
