"""Aligned crops of one class's objects, small enough to study together in one task."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phm_dask.columns import Columns
from phm_dask.data.image import Image
from phm_dask.features.hog import BINS, Grid, describe, hog_pyramid
from phm_dask.geometry.boxes import Boxes, as_boxes, padded, sizes
from phm_dask.pairhough.training.scenes.cropping import cut_out

SIDE = 112
_DIAGONAL = 76  # of a box in its crop
_PER_SHEET = 128


@dataclass(frozen=True, eq=False)
class Crops(Columns):
    """Each object is centred, and rotated so that its labelled box is upright."""

    pictures: np.ndarray  # (n, SIDE, SIDE, 3) RGB
    sides: np.ndarray  # (n, 2) of the labelled box, in the crop
    zooms: np.ndarray

    @classmethod
    def of(cls, pixels: np.ndarray, boxes: Boxes) -> Self:
        """Cut the objects out of a grey or RGB image."""
        zooms = _DIAGONAL / np.hypot(boxes[:, 2], boxes[:, 3])
        pictures = np.empty((len(boxes), SIDE, SIDE, 3), np.uint8)
        for i, box in enumerate(boxes[:, None]):
            pictures[i] = Image(cut_out(pixels, box, zooms[i], -box[0, 4], (SIDE, SIDE))[0]).rgb
        return cls(pictures, boxes[:, 2:4] * zooms[:, None], zooms)

    def hog(
        self, sides: np.ndarray, angles: np.ndarray, grid: Grid, signed: bool = True
    ) -> np.ndarray:
        """Return (n, rotations, features) HOG of centred windows, with the mean contrast removed.

        ``sides`` and ``angles`` broadcast to (n, rotations, 2) and (n, rotations). Unless
        ``signed``, light on dark is the same as dark on light, which discounts shadows.
        """
        shape = (len(self), np.shape(angles)[-1])
        windows = np.empty((*shape, 5))
        windows[..., 0], windows[..., 2:4], windows[..., 4] = SIDE / 2, sides, angles
        windows[..., 1] = (np.arange(len(self))[:, None] % _PER_SHEET + 0.5) * SIDE
        descriptors = np.empty((*shape, grid.rows * grid.columns, BINS + BINS // 2), np.float32)
        for start in range(0, len(self), _PER_SHEET):
            part = slice(start, start + _PER_SHEET)
            sheet = hog_pyramid(Image(self.pictures[part].reshape(-1, SIDE, 3)).grey)
            cells = describe(sheet, windows[part].reshape(-1, 5), grid)[..., : descriptors.shape[3]]
            descriptors[part] = cells.reshape(descriptors[part].shape)
        for channels in (descriptors[..., :BINS], descriptors[..., BINS:]):
            channels -= channels.mean(axis=(2, 3), keepdims=True)
        return (descriptors if signed else descriptors[..., BINS:]).reshape(*shape, -1)

    def upright_pictures(self, sides: np.ndarray, angles: np.ndarray) -> list[np.ndarray]:
        """Return each object with its heading to the right, for a person to check."""
        boxes = as_boxes(np.column_stack([np.full((len(self), 2), SIDE / 2), sides, angles]))
        windows = padded(boxes, 0.2)
        shapes = np.ceil(windows[:, [3, 2]] * (_DIAGONAL / sizes(windows))[:, None]).astype(int)
        return [
            cut_out(picture, box, _DIAGONAL / sizes(box)[0], -box[0, 4], tuple(shape))[0]
            for picture, box, shape in zip(self.pictures, windows[:, None], shapes, strict=True)
        ]


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale the last axis to length 1, in place."""
    vectors /= np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None] + 1e-6
    return vectors
