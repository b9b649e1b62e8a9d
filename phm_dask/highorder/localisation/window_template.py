"""A HOG template of the aligned windows, which checks the proposals and settles their place."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phm_dask.features.hog import CHANNELS, Grid, describe
from phm_dask.features.pyramid import Pyramid
from phm_dask.geometry.boxes import Boxes, as_boxes, headings

CELLS = 48  # of HOG in a window, about
_RIDGE = 0.02 * 255**2  # added to each feature's variance
# Steps of the local search: along and across as shares of the sides, log size, and degrees.
_MOVES = np.array([[0, 0, 0.15, 0], [0.08, 0, 0, 0], [0, 0.1, 0, 0], [0, 0, 0.08, 0]])
_ROTATIONS = np.array([[0, 0, 0, 8], [0, 0, 0, 4]])
_JITTER = (0.03, 0.04, 0.06, 0)  # standard deviations, of about half a step


@dataclass(frozen=True, eq=False)
class WindowTemplate:
    weights: np.ndarray  # (rows, columns, channels) float32
    bias: float

    @classmethod
    def fit(cls, objects: np.ndarray, others: np.ndarray, grid: Grid) -> Self:
        """Whiten the objects' mean by the others' covariance, so that the means score 1 and 0.

        Unlike an SVM, this is hardly moved by the windows that were learned wrongly.
        """
        mean = others.mean(axis=0, dtype=np.float32)
        centred, difference = others - mean, objects.mean(axis=0) - mean
        covariance = centred.T @ centred / len(centred) + _RIDGE * np.eye(grid.length)
        weights = np.linalg.solve(covariance, difference)
        weights /= weights @ difference or 1
        shaped = weights.reshape(grid.rows, grid.columns, CHANNELS).astype(np.float32)
        return cls(shaped, float(-weights @ mean))

    def score(self, pyramid: Pyramid, windows: Boxes) -> np.ndarray:
        grid = Grid(*self.weights.shape[:2])
        return hog_rows(pyramid, windows, grid) @ self.weights.ravel() + self.bias

    def refine(
        self, pyramid: Pyramid, windows: Boxes, scores: np.ndarray, rotating: bool
    ) -> tuple[Boxes, np.ndarray]:
        """Try each move both ways, and keep what scores better."""
        rows = np.arange(len(windows))
        for move in np.vstack([_ROTATIONS[:1], _MOVES, _ROTATIONS[1:]]) if rotating else _MOVES:
            trials = np.stack([windows, _moved(windows, move), _moved(windows, -move)])
            results = self.score(pyramid, trials[1:].reshape(-1, 5)).reshape(2, len(rows))
            results = np.vstack([scores, results])
            best = results.argmax(axis=0)
            windows, scores = trials[best, rows], results[best, rows]
        return as_boxes(windows), scores


def hog_rows(pyramid: Pyramid, windows: Boxes, grid: Grid) -> np.ndarray:
    return describe(pyramid, windows, grid).reshape(len(windows), grid.length)


def jittered(window: np.ndarray, count: int, rng: np.random.Generator) -> Boxes:
    """Return copies of a window that are as far off as `refine` may end."""
    return _moved(np.tile(window, (count, 1)), rng.normal(0, _JITTER, (count, 4)).T)


def _moved(windows: Boxes, move: np.ndarray) -> Boxes:
    along, across, growth, degrees = move
    shift = (along * windows[:, 2] + 1j * across * windows[:, 3]) * headings(windows)
    x, y, width, height, angle = windows.T
    gain = np.exp(growth)
    return np.array(
        [x + shift.real, y + shift.imag, width * gain, height * gain, angle + degrees]
    ).T
