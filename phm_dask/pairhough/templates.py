"""A linear SVM on HOG for each view, over a grid that suits its shape (section 4.2)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phm_dask.compiled import kernel
from phm_dask.features.hog import Grid, describe
from phm_dask.features.pyramid import Pyramid
from phm_dask.geometry.boxes import Boxes, centres, headings, sizes
from phm_dask.pairhough.folds import ALL_FOLDS, members

_SAMPLES = 4
_BATCH = 256  # windows whose descriptors are held at once


@dataclass(frozen=True)
class TemplateGrid(Grid):
    """Square cells over a box and its surroundings."""

    rim: int = 1  # rows, and as many columns, that lie outside the box: half of them on each side


def template_grid(aspect: float, cells: int, rim: int) -> TemplateGrid:
    inner = Grid.fitting(aspect, cells)
    return TemplateGrid(inner.rows + rim, inner.columns + rim, _SAMPLES, rim)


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
        return TemplateGrid(self.weights.shape[1], self.weights.shape[2], _SAMPLES, self.rim)

    def svm(self, fold: int = ALL_FOLDS) -> tuple[np.ndarray, float]:
        chosen = members(fold, len(self.biases))
        return self.weights[chosen].mean(axis=0), float(self.biases[chosen].mean())

    def slide(
        self, pyramid: Pyramid, boxes: Boxes, reach: float, fold: int = ALL_FOLDS
    ) -> tuple[Boxes, np.ndarray]:
        """Move each box by whole cells, up to ``reach`` sizes, to its best margin; return both.

        All the places of a box share one larger descriptor. With no reach, it is only scored.
        """
        (weights, bias), along = self.svm(fold), cells_along(self.grid)
        steps, cell = round(reach * along), sizes(boxes) / along
        grid = Grid(self.grid.rows + 2 * steps, self.grid.columns + 2 * steps, _SAMPLES)
        windows = _windows(boxes, cell, grid)
        best, margins = np.empty(len(boxes), np.complex128), np.empty(len(boxes))
        for start in range(0, len(boxes), _BATCH):
            batch = slice(start, start + _BATCH)
            _best_places(
                describe(pyramid, windows[batch], grid), weights, best[batch], margins[batch]
            )
        places = centres(boxes) + (best - steps * (1 + 1j)) * cell * headings(boxes)
        return np.column_stack([places.real, places.imag, boxes[:, 2:]]), margins + bias


@kernel
def _best_places(
    features: np.ndarray, weights: np.ndarray, best: np.ndarray, margins: np.ndarray
) -> None:
    """Correlate each descriptor with the weights. Write the peak, and its column + i · row."""
    rows, columns, channels = weights.shape
    lines, length = weights.reshape(rows, -1), columns * channels
    cells = np.empty((features.shape[1], features.shape[2] * channels), np.float32)
    flat = cells.reshape(-1)
    for n in range(len(features)):
        values = features[n].reshape(-1)
        for j in range(len(flat)):
            flat[j] = values[j]
        margins[n] = -np.inf
        for y in range(features.shape[1] - rows + 1):
            for x in range(features.shape[2] - columns + 1):
                margin = np.float32(0)
                for row in range(rows):
                    line, under = lines[row], cells[y + row, x * channels :]
                    for j in range(length):
                        margin += line[j] * under[j]
                if margin > margins[n]:
                    margins[n], best[n] = margin, complex(x, y)
