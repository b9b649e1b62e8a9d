"""Proposals from sliding the HOG templates over every place, size and rotation.

HOG is computed once for each size, and the templates are rotated instead. This still costs several
times as much as votes, so only `voting.sweep` and older models use it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from phm_dask.features.convolution import convolve
from phm_dask.features.hog import Grid, describe_image, rotated_channels
from phm_dask.pairhough.categories import Views
from phm_dask.pairhough.proposals.source import Proposals, Search
from phm_dask.pairhough.templates import HogTemplate, cells_along
from phm_dask.pairhough.working_image import WorkingImage
from phm_dask.simd import LANES

_SCALES_PER_OCTAVE = 3
_LEAST_SCORE = -0.9  # just inside the SVM's margin
_PROPOSALS, _PIXELS_PER_PROPOSAL = 200, 400
_FINEST_CELL, _CHEAP_CELL = 2.5, 6.0  # pixels
_CELLS_PER_STEP = 0.65  # of a template's length, for each rotation: its tip moves by two cells


@dataclass(frozen=True, eq=False)
class Sweep:
    templates: Sequence[HogTemplate]  # one for each view
    views: Views
    swept: np.ndarray  # the views to search for

    def search(
        self, image: WorkingImage, size_ranges: np.ndarray, folds: Sequence[int]
    ) -> Iterator[Search]:
        # Views share the room evenly, since their scores are not comparable.
        most = int((_PROPOSALS + image.grey.size / _PIXELS_PER_PROPOSAL) / len(self.swept) ** 0.6)
        levels: dict[int, np.ndarray] = {}
        for fold in folds:
            parts = [
                self._peaks(image, levels, view, size_ranges[view], fold) for view in self.swept
            ]
            yield Search(Proposals.concatenate([part[:most] for part in parts]), {})

    def _peaks(
        self,
        image: WorkingImage,
        levels: dict[int, np.ndarray],
        view: int,
        size_range: np.ndarray,
        fold: int,
    ) -> Proposals:
        """Return one view's local maxima, best first. ``levels`` keeps the HOG of each size."""
        weights, bias = self.templates[view].svm(fold)
        along = cells_along(self.templates[view].grid)
        count = LANES * math.ceil(along / _CELLS_PER_STEP / LANES)
        filters, biases = rotated_templates(weights, count), np.full(count, bias, np.float32)
        # Fine cells are dear, so they are visited only down to sizes that training has seen.
        finest = max(
            np.clip(0.8 * self.views.small[view] / along, _FINEST_CELL, _CHEAP_CELL),
            size_range[0] / along,
        )
        coarsest = min(size_range[1], 1.2 * max(image.shape)) / along
        first, last = np.rint(_SCALES_PER_OCTAVE * np.log2([finest, coarsest])).astype(int)
        found, rim = [np.empty((0, 5))], len(filters) // 2
        for step in range(first, last + 1):
            cell = 2 ** (step / _SCALES_PER_OCTAVE)
            if step not in levels:
                levels[step] = _dense_hog(image, cell, self.templates[view].grid.samples)
            cells = np.pad(levels[step], [(rim, rim), (rim, rim), (0, 0)], mode="edge")
            scores = convolve(cells[None], filters, biases, 1, False)[0]
            y, x, rotation = np.nonzero(
                (scores > _LEAST_SCORE) & (scores == cv2.dilate(scores, np.ones((3, 3))))
            )
            columns = (
                (x + 0.5) * cell,
                (y + 0.5) * cell,
                np.full(len(x), along * cell),
                rotation * 360 / count,
            )
            found.append(np.column_stack([*columns, scores[y, x, rotation]]))
        rows = np.concatenate(found)
        rows, views = rows[np.argsort(-rows[:, 4], kind="stable")], np.full(len(rows), view)
        return Proposals(
            self.views.boxes(views, rows[:, :2], rows[:, 2], rows[:, 3]), views, rows[:, 4]
        )


def rotated_templates(weights: np.ndarray, count: int) -> np.ndarray:
    """Return (side, side, channels, count) filters: the template at even, clockwise rotations."""
    rows, columns, _ = weights.shape
    y, x = np.indices((rows, columns)).reshape(2, -1) - np.array([[rows - 1], [columns - 1]]) / 2
    reach, angles = math.ceil(math.hypot(rows - 1, columns - 1) / 2), np.arange(count) * 360 / count
    places = np.outer(np.exp(1j * np.radians(angles)), x + 1j * y)
    line = np.arange(-reach, reach + 1)
    down, across = (
        np.maximum(1 - np.abs(part[..., None] - line), 0) for part in (places.imag, places.real)
    )
    cells = np.array([rotated_channels(weights.reshape(len(x), -1), angle) for angle in angles])
    filters = np.einsum("any,anx,anc->yxca", down, across, cells, optimize=True)
    return np.ascontiguousarray(filters, np.float32)


def _dense_hog(image: WorkingImage, cell: float, samples: int) -> np.ndarray:
    """Return (rows, columns, channels), from the image's top-left corner."""
    rows, columns = (max(round(side / cell), 1) for side in image.shape)
    window = np.array([[columns / 2, rows / 2, columns, rows, 0]]) * cell
    return describe_image(image.pyramid, window, Grid(rows, columns, samples)).astype(np.float32)
