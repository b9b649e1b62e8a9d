"""What a ranker should say about any box, given the truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phm_dask.columns import Columns
from phm_dask.geometry.boxes import Boxes, angle_error, padded
from phm_dask.geometry.overlap import iou
from phm_dask.pairhough.categories import Category
from phm_dask.pairhough.training.scenes.scene import GroundTruth

BACKGROUND, UNKNOWN = -1, -2  # in place of a class
_ALIGNED, _ASKEW = 35, 50  # degrees from the true heading


@dataclass(frozen=True)
class Tolerance:
    """A box is background up to one IoU and a sure object from another, after padding."""

    misses: float
    holds: float
    margin: float = 0.0


ROUGH = Tolerance(0.3, 0.55, 0.4)  # within reach of refinement
EXACT = Tolerance(0.38, 0.72)
_WITHIN_REACH = 0.45  # IoU after the rough padding


@dataclass(frozen=True, eq=False)
class Targets(Columns):
    classes: np.ndarray  # or BACKGROUND or UNKNOWN
    fits: np.ndarray  # from 0 to 1: how well the box fits its object
    objects: np.ndarray  # the row of the truth that is held, or -1
    backwards: np.ndarray  # 1 if the box faces the wrong way, 0 if not, NaN if that means nothing


def periods(categories: Sequence[Category]) -> np.ndarray:
    """Return the rotation, in degrees, after which each class looks the same."""
    return np.array([c.period for c in categories])


def within_reach(boxes: Boxes, truth: GroundTruth, categories: Sequence[Category]) -> np.ndarray:
    """Tell, for each box and object, whether refinement could take the one to the other."""
    overlaps = iou(padded(boxes, ROUGH.margin), padded(truth.boxes, ROUGH.margin))
    period = periods(categories)[truth.classes]
    askew = np.abs(angle_error(boxes[:, 4:], truth.boxes[:, 4], period))
    return (overlaps > _WITHIN_REACH) & (askew < _ALIGNED)


def targets_of(
    boxes: Boxes, truth: GroundTruth, categories: Sequence[Category], tolerance: Tolerance
) -> Targets:
    """A rotated object is background only where its class looks clearly different at that angle."""
    classes, backwards = np.full(len(boxes), BACKGROUND), np.full(len(boxes), np.nan)
    if not len(truth):
        return Targets(classes, np.zeros(len(boxes)), classes.copy(), backwards)
    overlaps = iou(padded(boxes, tolerance.margin), padded(truth.boxes, tolerance.margin))
    nearest, overlap = overlaps.argmax(axis=1), overlaps.max(axis=1)
    kind, is_example = truth.classes[nearest], truth.examples[nearest]
    error = angle_error(boxes[:, 4], truth.boxes[nearest, 4], periods(categories)[kind])
    similarity = np.array([category.self_similarity for category in categories])
    alike = similarity[kind, np.rint(error / 360 * similarity.shape[1]).astype(int)]
    holds, askew = is_example & (overlap > tolerance.misses), np.abs(error)
    forwards, reversed_ = holds & (askew < _ALIGNED), holds & (askew > 180 - _ALIGNED)
    differs = is_example & (askew > _ASKEW) & (alike < 0.6)
    classes[(overlap > tolerance.misses) & ~differs] = UNKNOWN
    # Either end of a nail is a nail; which is the tip is for `backwards` to learn.
    positive = forwards | (reversed_ & (similarity[kind, similarity.shape[1] // 2] > 0.85))
    classes[positive] = kind[positive]
    backwards[forwards], backwards[reversed_] = 0, 1
    fits = np.minimum((overlap - tolerance.misses) / (tolerance.holds - tolerance.misses), 1)
    return Targets(classes, fits * positive, np.where(positive, nearest, -1), backwards)
