"""Which detections of one image are hits."""

from dataclasses import dataclass

import numpy as np

from phm_dask.columns import Columns
from phm_dask.geometry.dataset import Objects
from phm_dask.geometry.detections import Detections
from phm_dask.geometry.overlap import iou


@dataclass(frozen=True, eq=False)
class Matches(Columns):
    """One row per detection, in the detections' order. A false alarm is ``~hit & ~ignored``."""

    hit: np.ndarray  # the first to find its object
    ignored: np.ndarray  # found a difficult object, so it counts neither way
    target: np.ndarray  # the row of the object it was compared with, or -1 if it touches none
    overlap: np.ndarray  # IoU with that object


def match(found: Detections, objects: Objects, threshold: float = 0.5) -> Matches:
    """Match turned boxes to objects of the same label, by the rule of `match_overlaps`."""
    overlaps = iou(found.boxes, objects.boxes) * (found.labels[:, None] == objects.labels)
    return match_overlaps(overlaps, found.scores, objects.difficult, threshold)


def match_overlaps(
    overlaps: np.ndarray,
    scores: np.ndarray,
    difficult: np.ndarray,
    threshold: float = 0.5,
    coco: bool = False,
) -> Matches:
    """Match by a (detections, objects) table of IoU, best score first.

    As in VOC, a detection is compared with the object that it overlaps most. It is a hit if the
    overlap exceeds ``threshold`` and no better detection took that object. With ``coco``, reaching
    the threshold is enough, and a detection takes the best object that is still free.
    """
    hit, ignored = np.zeros((2, len(scores)), bool)
    if not overlaps.size:
        return Matches(hit, ignored, np.full(len(scores), -1), np.zeros(len(scores)))
    target = np.where(overlaps.max(axis=1) > 0, overlaps.argmax(axis=1), -1)
    enough = overlaps >= threshold if coco else overlaps > threshold
    order = np.argsort(-scores, kind="stable")
    free = ~difficult
    for row in order[np.any(enough[order], axis=1)]:
        if coco:
            choices = [enough[row] & free, enough[row] & difficult, enough[row]]
            target[row] = np.argmax(overlaps[row] * next(c for c in choices if c.any()))
        hit[row], ignored[row] = free[target[row]], difficult[target[row]]
        free[target[row]] = False
    return Matches(hit, ignored, target, overlaps[np.arange(len(scores)), target])
