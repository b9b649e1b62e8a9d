"""A linear SVM on HOG for each view, over a grid that suits its shape (section 4.2)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phm_dask.features.hog import Grid, describe
from phm_dask.features.pyramid import Pyramid
from phm_dask.geometry.boxes import Boxes, sizes
from phm_dask.pairhough.folds import ALL_FOLDS, members

_CELLS, _SAMPLES = 32, 4


def template_grid(aspect: float) -> Grid:
    """Return square cells over the box and half a cell around it."""
    inner = Grid.fitting(aspect, _CELLS)
    return Grid(inner.rows + 1, inner.columns + 1, _SAMPLES)


def cells_along(grid: Grid) -> int:
    """Return L, the number of cells along the box's longer side."""
    return max(grid.rows, grid.columns) - 1


def template_features(
    pyramid: Pyramid, boxes: Boxes, grid: Grid, blur: np.ndarray | float = 0.0
) -> np.ndarray:
    windows = boxes.copy()
    windows[:, 2:4] = sizes(boxes)[:, None] / cells_along(grid) * [grid.columns, grid.rows]
    return describe(pyramid, windows, grid, blur).reshape(len(boxes), grid.length)


@dataclass(frozen=True, eq=False)
class HogTemplate:
    """One SVM for each fold; their mean serves the finished model."""

    weights: np.ndarray  # (folds, rows, columns, channels) float32
    biases: np.ndarray

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.weights.shape[1], self.weights.shape[2], _SAMPLES)

    def svm(self, fold: int = ALL_FOLDS) -> tuple[np.ndarray, float]:
        return self.weights[members(fold, len(self.biases))].mean(axis=0), float(
            self.biases[members(fold, len(self.biases))].mean()
        )

    def score(self, pyramid: Pyramid, boxes: Boxes, fold: int = ALL_FOLDS) -> np.ndarray:
        weights, bias = self.svm(fold)
        return template_features(pyramid, boxes, self.grid) @ weights.ravel() + bias
