"""A linear SVM on HOG for each view, over a grid that suits its shape (section 4.2)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phm_dask.features.hog import CHANNELS, Grid, describe
from phm_dask.features.pyramid import Pyramid
from phm_dask.geometry.boxes import Boxes, centres, headings, sizes
from phm_dask.pairhough.folds import ALL_FOLDS, members

SAMPLES = 4  # across a cell, in training
_MOST_STEPS = 5  # cells; thin boxes have many, and the work grows with the fourth power of this
_BATCH = 256  # windows whose descriptors are held at once


@dataclass(frozen=True)
class TemplateGrid(Grid):
    """Square cells over a box and its surroundings."""

    rim: int = 1  # rows, and as many columns, that lie outside the box: half of them on each side


def template_grid(aspect: float, cells: int, rim: int) -> TemplateGrid:
    inner = Grid.fitting(aspect, cells)
    return TemplateGrid(inner.rows + rim, inner.columns + rim, SAMPLES, rim)


def cells_along(grid: TemplateGrid) -> int:
    """Return L, the number of cells along the box's longer side."""
    return max(grid.rows, grid.columns) - grid.rim


def template_features(
    pyramid: Pyramid, boxes: Boxes, grid: TemplateGrid, blur: np.ndarray | float = 0.0
) -> np.ndarray:
    windows = _windows(boxes, sizes(boxes) / cells_along(grid), grid)
    return describe(pyramid, windows, grid, blur).reshape(len(boxes), grid.length)


def _windows(boxes: Boxes, cell: np.ndarray, grid: Grid) -> Boxes:
    windows = boxes.copy()
    windows[:, 2:4] = cell[:, None] * [grid.columns, grid.rows]
    return windows


@dataclass(frozen=True, eq=False)
class HogTemplate:
    """One SVM for each fold; their mean serves the finished model."""

    weights: np.ndarray  # (folds, rows, columns, channels) float32
    biases: np.ndarray
    rim: int  # of the grid

    @cached_property
    def grid(self) -> TemplateGrid:
        return TemplateGrid(self.weights.shape[1], self.weights.shape[2], SAMPLES, self.rim)

    def svm(self, fold: int = ALL_FOLDS) -> tuple[np.ndarray, float]:
        chosen = members(fold, len(self.biases))
        return self.weights[chosen].mean(axis=0), float(self.biases[chosen].mean())

    def slide(
        self, pyramid: Pyramid, boxes: Boxes, reach: float, samples: int, fold: int = ALL_FOLDS
    ) -> tuple[Boxes, np.ndarray]:
        """Move each box by whole cells, up to ``reach`` sizes, to its best margin; return both.

        All the places of a box share one larger descriptor. With no reach, it is only scored.
        """
        (weights, bias), along = self.svm(fold), cells_along(self.grid)
        steps, cell = min(round(reach * along), _MOST_STEPS), sizes(boxes) / along
        side = 2 * steps + 1
        grid = Grid(self.grid.rows + 2 * steps, self.grid.columns + 2 * steps, samples)
        filters = np.zeros((side, side, grid.rows, grid.columns, CHANNELS), np.float32)
        for y, x in np.ndindex(side, side):
            filters[y, x, y : y + self.grid.rows, x : x + self.grid.columns] = weights
        windows, margins = _windows(boxes, cell, grid), np.empty((len(boxes), side**2))
        for start in range(0, len(boxes), _BATCH):
            features = describe(pyramid, windows[start : start + _BATCH], grid)
            features = features.reshape(-1, grid.length).astype(np.float32)
            margins[start : start + _BATCH] = features @ filters.reshape(-1, grid.length).T
        down, across = np.subtract(np.divmod(margins.argmax(axis=1), side), steps)
        places = centres(boxes) + (across + 1j * down) * cell * headings(boxes)
        return np.column_stack([places.real, places.imag, boxes[:, 2:]]), margins.max(axis=1) + bias
