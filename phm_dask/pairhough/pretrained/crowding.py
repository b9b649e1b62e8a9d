"""Many people draw loose boxes around lone objects, and tight ones among neighbours."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phm_dask.columns import Columns
from phm_dask.geometry.boxes import Boxes, padded
from phm_dask.geometry.overlap import intersections, iou

_MARGIN = 0.3  # as `padded` adds it, so that touching neighbours count
_LIKELY = 0.5  # the least score of a neighbour
_SAME_IOU = 0.45  # above this, a likely box is the same object and no neighbour
_MOST_CROWDING = 0.5
_PENALTY, _STEEPEST = 0.2, 0.6  # on the slope


@dataclass(frozen=True, eq=False)
class SizeErrors(Columns):
    """One row for each detection of a labelled object."""

    crowding: np.ndarray
    errors: np.ndarray  # the mean log of its sides over the label's


@dataclass(frozen=True)
class Tightening:
    """The logarithm of a box's sides falls in line with its crowding."""

    slope: float = 0.0
    usual: float = 0.0  # the crowding at which a box stays as it is

    @classmethod
    def fitted(cls, seen: SizeErrors) -> Self:
        """By ridge regression, which gives a slope of 0 where labels show no such habit."""
        usual = seen.crowding.sum() / max(len(seen), 1)
        excess = seen.crowding - usual
        slope = (excess * seen.errors).sum() / ((excess**2).sum() + _PENALTY)
        # Rounded, so that a cluster gives the very same model.
        return cls(round(float(slope.clip(0, _STEEPEST)), 4), round(float(usual), 4))

    def applied(self, boxes: Boxes, scores: np.ndarray) -> Boxes:
        boxes = boxes.copy()
        boxes[:, 2:4] *= np.exp(self.slope * (self.usual - crowding(boxes, scores)))[:, None]
        return boxes


def crowding(boxes: Boxes, scores: np.ndarray) -> np.ndarray:
    """Return the share of each padded box that other likely objects cover."""
    likely, windows = boxes[scores > _LIKELY], padded(boxes, _MARGIN)
    covered = intersections(windows, likely) * (iou(boxes, likely) < _SAME_IOU)
    return np.minimum(covered.sum(axis=1) / windows[:, 2:4].prod(axis=1), _MOST_CROWDING)
