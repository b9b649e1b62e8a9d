"""Boxes around the examples, and what a head should say about any box."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from phm_dask.columns import Columns
from phm_dask.geometry.boxes import Boxes
from phm_dask.pairhough.categories import ROUND, Category
from phm_dask.pairhough.ranking.box_coder import MOST_UNITS, BoxCoder
from phm_dask.pairhough.training.ranking.targets import Tolerance, periods, targets_of
from phm_dask.pairhough.training.scenes.scene import GroundTruth, Scene, symmetric_rotations

_JITTER, _ANGLE_JITTER = (0.3, 1.5), 0.6  # in a `BoxCoder`'s units
_MISSES, _MISS_JITTER = 0.3, 2.5  # the share of boxes that are far off, and by how much
_TOLERANCE = Tolerance(0.3, 0.8)


@dataclass(frozen=True, eq=False)
class BoxTargets(Columns):
    classes: np.ndarray  # these three as `Targets` has them
    fits: np.ndarray
    objects: np.ndarray
    deltas: np.ndarray  # NaN where a box holds no object
    folds: np.ndarray

    @classmethod
    def of(
        cls, boxes: Boxes, scene: Scene, categories: Sequence[Category], coder: BoxCoder
    ) -> Self:
        targets = targets_of(boxes, scene.truth, categories, _TOLERANCE)
        holds, deltas = targets.objects >= 0, np.full((len(boxes), 5), np.nan)
        objects, folds = scene.truth[targets.objects[holds]], scene.folds_at(boxes)
        period = np.minimum(periods(categories)[objects.classes], 180)
        deltas[holds] = coder.encode(boxes[holds], objects.boxes, period)
        folds[holds] = objects.folds
        deltas = deltas.clip(-MOST_UNITS, MOST_UNITS)
        return cls(targets.classes, targets.fits, targets.objects, deltas, folds)


def jittered(
    examples: GroundTruth, categories: Sequence[Category], coder: BoxCoder, rng: np.random.Generator
) -> Boxes:
    """Return a box near each example."""
    # Round objects are found at angle 0, where their boxes' sides hold.
    orders = np.array([2 if c.symmetry == ROUND else c.symmetry for c in categories])
    boxes = symmetric_rotations(examples.boxes, orders[examples.classes], rng)
    noise = rng.normal(size=(len(boxes), 5)) * rng.uniform(*_JITTER, (len(boxes), 1))
    noise[:, 4] *= _ANGLE_JITTER
    far = rng.random(len(boxes)) < _MISSES
    noise[far] = rng.normal(0, _MISS_JITTER, (far.sum(), 5))
    return coder.decode(boxes, noise)
