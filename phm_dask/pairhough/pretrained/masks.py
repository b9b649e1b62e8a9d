"""What a class map says of any box: RoIAlign on the map, and an MLP that serves all classes."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from phm_dask.columns import Columns
from phm_dask.compiled import kernel
from phm_dask.geometry.boxes import Boxes
from phm_dask.pairhough.folds import ALL_FOLDS
from phm_dask.pairhough.pretrained.class_map import ClassMap
from phm_dask.pairhough.pretrained.mlps import FoldMlps, by_fold

GRID = 12  # samples along each side of a padded box
_MARGIN = 0.8  # as `padded` adds it
DELTAS, FIT = slice(0, 5), 5  # the MLP's outputs; the last is a logit


@dataclass(frozen=True, eq=False)
class MaskOutputs(Columns):
    deltas: np.ndarray  # that would move each box onto its mask
    fits: np.ndarray  # from 0 to 1: how well it fits an object as it is
    covers: np.ndarray  # (n, classes): the share of it that each class covers


@dataclass(frozen=True, eq=False)
class Masks:
    """One image's class map, and the head that reads it."""

    class_map: ClassMap
    head: FoldMlps
    folds: np.ndarray | None = None  # (rows, columns), where the cells are held out

    def predict(self, boxes: Boxes) -> MaskOutputs:
        grids, covers = roi_align(self.class_map, boxes)
        answers = self.head.outputs(head_inputs(grids, boxes))
        outputs = by_fold(answers, self._folds_at(boxes))
        return MaskOutputs(outputs[:, DELTAS], expit(outputs[:, FIT]), covers)

    def _folds_at(self, boxes: Boxes) -> np.ndarray | int:
        if self.folds is None:
            return ALL_FOLDS
        cells = (boxes[:, 1::-1] / self.class_map.cell).astype(int)
        return self.folds[*cells.clip(0, np.subtract(self.folds.shape, 1)).T]


def roi_align(class_map: ClassMap, boxes: Boxes) -> tuple[np.ndarray, np.ndarray]:
    """Return (n, 2, GRID, GRID) samples around each box, and its covers.

    The first grid has the class that covers most of the box. The second has all the others, and
    is -1 beyond the image.
    """
    return _roi_align(class_map.probabilities, boxes / [*[class_map.cell] * 4, 1])


def head_inputs(grids: np.ndarray, boxes: Boxes) -> np.ndarray:
    aspects = np.log(boxes[:, 2] / boxes[:, 3]).astype(np.float32)
    return np.column_stack([grids.reshape(-1, 2 * GRID**2), aspects])


@kernel
def _roi_align(probabilities: np.ndarray, boxes: Boxes) -> tuple[np.ndarray, np.ndarray]:
    """Boxes are in cells."""
    rows, columns, classes = probabilities.shape
    grids = np.empty((len(boxes), 2, GRID, GRID), np.float32)
    covers = np.zeros((len(boxes), classes))
    samples = np.empty((GRID, GRID, classes), np.float32)
    for n in range(len(boxes)):
        width, height, angle = boxes[n, 2], boxes[n, 3], math.radians(boxes[n, 4])
        cos, sin, extra = math.cos(angle), math.sin(angle), _MARGIN * math.sqrt(width * height)
        inside = 0
        samples[:] = 0
        for i, j in np.ndindex(GRID, GRID):
            along = ((j + 0.5) / GRID - 0.5) * (width + extra)
            across = ((i + 0.5) / GRID - 0.5) * (height + extra)
            x = boxes[n, 0] + along * cos - across * sin
            y = boxes[n, 1] + along * sin + across * cos
            on_map = 0 <= x <= columns and 0 <= y <= rows
            grids[n, 1, i, j] = 0 if on_map else -1
            if on_map:
                _interpolate(probabilities, x - 0.5, y - 0.5, samples[i, j])
                if 2 * abs(along) < width and 2 * abs(across) < height:
                    inside += 1
                    covers[n] += samples[i, j]
        covers[n] /= max(inside, 1)
        own = covers[n].argmax()
        for i, j in np.ndindex(GRID, GRID):
            grids[n, 0, i, j] = samples[i, j, own]
            grids[n, 1, i, j] += samples[i, j].sum() - samples[i, j, own]
    return grids, covers


@kernel
def _interpolate(values: np.ndarray, x: float, y: float, out: np.ndarray) -> None:
    """Bilinear, with the border repeated."""
    x, y = max(x, 0.0), max(y, 0.0)
    left, top = int(x), int(y)
    right, bottom = min(left + 1, values.shape[1] - 1), min(top + 1, values.shape[0] - 1)
    x, y = x - left, y - top
    for k in range(len(out)):
        upper = (1 - x) * values[top, left, k] + x * values[top, right, k]
        lower = (1 - x) * values[bottom, left, k] + x * values[bottom, right, k]
        out[k] = (1 - y) * upper + y * lower
