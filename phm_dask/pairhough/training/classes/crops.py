"""Aligned crops of one class's objects, small enough to study together in one task."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from phm_dask.columns import Columns
from phm_dask.data.image import Image
from phm_dask.features.hog import BINS, Grid, describe, hog_pyramid
from phm_dask.geometry.boxes import Boxes, axis_aligned_sides, padded, sizes
from phm_dask.pairhough.training.scenes.cropping import cut_out

SIDE = 112
_DIAGONAL = 76  # of a box in its crop
_PER_SHEET = 32  # crops whose pyramid fits the cache
_AT_BORDER = 2.0  # pixels; tools clip boxes to the first or the second pixel
_DIRECTIONS = BINS + BINS // 2  # the signed and the unsigned channels of HOG


@dataclass(frozen=True, eq=False)
class Crops(Columns):
    """Each object is centred, and rotated so that its labelled box has angle 0."""

    pictures: np.ndarray  # (n, SIDE, SIDE, 3) RGB
    sides: np.ndarray  # (n, 2) of the labelled box, in the crop
    zooms: np.ndarray
    cut: np.ndarray  # the box reaches its image's border, so it may hold only part of its object

    @classmethod
    def of(cls, pixels: np.ndarray, boxes: Boxes) -> Self:
        """Cut the objects out of a grey or RGB image."""
        zooms = _DIAGONAL / np.hypot(boxes[:, 2], boxes[:, 3])
        pictures = np.empty((len(boxes), SIDE, SIDE, 3), np.uint8)
        for i, box in enumerate(boxes[:, None]):
            pictures[i] = Image(cut_out(pixels, box, zooms[i], -box[0, 4], (SIDE, SIDE))[0]).rgb
        room = np.minimum(boxes[:, :2], pixels.shape[1::-1] - boxes[:, :2])
        cut = (room - axis_aligned_sides(boxes) / 2 < _AT_BORDER).any(axis=1)
        return cls(pictures, boxes[:, 2:4] * zooms[:, None], zooms, cut)

    @cached_property
    def _grey(self) -> np.ndarray:
        return Image(self.pictures.reshape(-1, SIDE, 3)).grey.reshape(-1, SIDE, SIDE)

    @property
    def boxes(self) -> Boxes:
        """The labelled boxes, each in its own crop."""
        return centred(self.sides, np.zeros(len(self)))

    @property
    def bounds(self) -> np.ndarray:
        """The labelled boxes' sides in their images, where sizes can be compared."""
        return self.sides / self.zooms[:, None]

    def turned_boxes(self, quarters: np.ndarray) -> Boxes:
        """Return the labelled rectangles, with their headings so many quarter turns on."""
        sides = np.where(quarters[:, None] % 2, self.sides[:, ::-1], self.sides)
        return centred(sides, 90.0 * quarters)

    def sample(self, most: int) -> np.ndarray:
        """Return the first rows that can speak for the class: the whole objects, unless rare."""
        return np.flatnonzero(~self.cut | (self.cut.mean() > 2 / 3))[:most]

    def hog(self, windows: np.ndarray, grid: Grid, turns: int = 1) -> np.ndarray:
        """Return HOG of (n, k, 5) windows, without its mean: (n, turns × k, features).

        With 2 or 4 ``turns``, the same windows follow at each further half or quarter turn, at
        almost no cost. Quarter turns need square windows.
        """
        count, each = windows.shape[:2]
        windows = windows.copy()
        windows[..., 1] += np.arange(count)[:, None] % _PER_SHEET * SIDE
        descriptors = np.empty((count, turns, each, grid.rows * grid.columns * _DIRECTIONS), "f4")
        orders = [_turned_order(grid, 4 * turn // turns) for turn in range(turns)]
        signed = np.arange(descriptors.shape[3]) % _DIRECTIONS < BINS
        kinds = np.stack([signed, ~signed]).astype(np.float32)
        for start in range(0, count, _PER_SHEET):
            part = slice(start, start + _PER_SHEET)
            sheet = hog_pyramid(self._grey[part].reshape(-1, SIDE))
            cells = describe(sheet, windows[part].reshape(-1, 5), grid)[..., :_DIRECTIONS]
            flat = cells.astype(np.float32).reshape(len(cells), -1)
            flat -= flat @ kinds.T / kinds.sum(axis=1) @ kinds
            for turn, order in enumerate(orders):
                descriptors[part, turn] = flat.take(order, axis=1).reshape(-1, each, len(order))
        return descriptors.reshape(count, turns * each, -1)

    def upright_pictures(self, boxes: Boxes) -> list[np.ndarray]:
        """Return each object with its heading to the right, for a person to check."""
        windows = padded(boxes, 0.2)
        shapes = np.ceil(windows[:, [3, 2]] * (_DIAGONAL / sizes(windows))[:, None]).astype(int)
        return [
            cut_out(picture, box, _DIAGONAL / sizes(box)[0], -box[0, 4], tuple(shape))[0]
            for picture, box, shape in zip(self.pictures, windows[:, None], shapes, strict=True)
        ]


def centred(sides: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Return (..., 5) windows in the middle of the crops, from (..., 2) sides and (...) angles."""
    windows = np.full((*np.broadcast_shapes(sides.shape[:-1], angles.shape), 5), SIDE / 2)
    windows[..., 2:4], windows[..., 4] = sides, angles
    return windows


def grid_for(windows: np.ndarray) -> Grid:
    return Grid.fitting(float(np.median(windows[..., 2] / windows[..., 3])), 48)


def unsigned(descriptors: np.ndarray) -> np.ndarray:
    """Keep what is the same for light on dark as for dark on light, which discounts shadows."""
    return descriptors[..., np.arange(descriptors.shape[-1]) % _DIRECTIONS >= BINS]


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale the last axis to length 1, in place."""
    vectors /= np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None] + 1e-6
    return vectors


def _turned_order(grid: Grid, quarters: int) -> np.ndarray:
    """Return where a descriptor holds each feature of its window after clockwise quarter turns."""
    cells = np.arange(grid.rows * grid.columns * _DIRECTIONS).reshape(grid.rows, grid.columns, -1)
    parts = np.split(np.rot90(cells, quarters), [BINS], axis=2)
    return np.dstack([np.roll(part, -quarters * BINS // 4, axis=2) for part in parts]).ravel()
