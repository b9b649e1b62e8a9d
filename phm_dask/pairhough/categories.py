"""What is known about each class, and about each of its views."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from phm_dask.columns import Columns
from phm_dask.geometry.boxes import Boxes, as_boxes
from phm_dask.settings.features import SearchSettings

ROUND = 0  # the symmetry of objects that look the same at every rotation
Mirror = Literal["left-right", "top-bottom"]
Headings = Literal["labelled", "half turns", "quarter turns", "discovered", "round"]


@dataclass(frozen=True, eq=False)
class Category:
    """One class. Sizes are longer sides, in the model's working pixels."""

    label: str
    count: int  # of training objects
    headings: Headings  # what training made of the labels' angles
    symmetry: int  # how many rotations of a full circle look the same, or ROUND
    self_similarity: np.ndarray  # of the class, at even rotations around the circle
    mirror: Mirror | None  # the flip that gives another example
    roundness: float  # the outline in the box; see `axis_aligned_sides`
    smallest: float
    largest: float
    log_size: float  # mean
    log_size_spread: float

    @property
    def period(self) -> float:
        """The rotation, in degrees, after which the class looks the same."""
        return _period(self.symmetry)

    def size_range(self, search: SearchSettings, shrink: float) -> tuple[float, float]:
        """Return the sizes to look for. ``shrink`` takes the user's pixels to working pixels."""
        high = self.largest * (3 if self.largest < 1.5 * self.smallest else 2)
        low, high = search.size_range(0.4 * self.smallest / shrink, high / shrink)
        return low * shrink, high * shrink


def common_period(categories: Sequence[Category]) -> float:
    """Return the rotation, in degrees, after which every class looks the same."""
    return _period(math.gcd(*(category.symmetry for category in categories)))


def _period(symmetry: int) -> float:
    return 1e-6 if symmetry == ROUND else 360 / symmetry


@dataclass(frozen=True, eq=False)
class Views(Columns):
    """Each view of each class has its own shape, vote space and HOG template (5.2.1)."""

    classes: np.ndarray  # int64
    aspects: np.ndarray  # width / height
    small: np.ndarray  # a size that most of its training objects exceed

    def boxes(
        self, views: np.ndarray, xy: np.ndarray, size: np.ndarray, angle: np.ndarray
    ) -> Boxes:
        """Return boxes of these views' shapes."""
        aspect = self.aspects[views]
        sides = size * np.minimum(aspect, 1), size * np.minimum(1 / aspect, 1)
        return as_boxes(np.column_stack([xy, *sides, angle]))

    def nearest(self, classes: np.ndarray, boxes: Boxes) -> np.ndarray:
        """Return the view of each box's class whose shape is closest to it."""
        if self.classes[-1] == len(self) - 1:  # each class has one
            return classes
        misfit = np.abs(np.log(boxes[:, 2] / boxes[:, 3])[:, None] - np.log(self.aspects))
        return np.where(classes[:, None] == self.classes, misfit, np.inf).argmin(axis=1)
