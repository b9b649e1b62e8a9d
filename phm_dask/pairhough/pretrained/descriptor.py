"""A box's descriptor from a pretrained network. The crop rotates with the box."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from phm_dask.features.network import Network, unit_length
from phm_dask.features.octaves import Octaves
from phm_dask.geometry.boxes import Boxes, centres, headings, padded
from phm_dask.pairhough.ranking.box_coder import BoxCoder

_CELLS, _EARLY_CELLS = 4, 5  # across a square crop
_OUTSIDE = (120, 120, 120)  # beyond the image's border


@dataclass(frozen=True, eq=False)
class NetworkDescriptor:
    network: Network
    width: int  # of a crop
    height: int
    margin: float
    deep: bool  # all the stages run, and not only the early ones

    @property
    def coder(self) -> BoxCoder:
        return BoxCoder(self.margin)

    def crops(self, image: Octaves, boxes: Boxes) -> np.ndarray:
        """Return (n, height, width, 3) pictures of the padded boxes."""
        size, windows = (self.width, self.height), padded(boxes, self.margin)
        steps = headings(windows)[:, None] * windows[:, 2:4] / size * [1, 1j]
        firsts = centres(windows) - steps @ np.subtract(size, 1) / 2
        crops = np.empty((len(boxes), self.height, self.width, 3), np.uint8)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        for crop, first, (across, down) in zip(crops, firsts, steps, strict=True):
            pixels, scale = image.level(math.sqrt(abs(across * down)))
            frame = np.array([across * scale, down * scale, first * scale - complex(0.5, 0.5)])
            matrix = np.array([frame.real, frame.imag])
            cv2.warpAffine(pixels, matrix, size, crop, flags, cv2.BORDER_CONSTANT, _OUTSIDE)
        return crops

    def describe(self, crops: np.ndarray) -> np.ndarray:
        """Return (n, features) float32."""
        if not len(crops):
            return np.empty((0, sum(self.lengths)), np.float32)
        return np.hstack(self._parts(crops))

    @cached_property
    def lengths(self) -> list[int]:
        """Of the parts that a descriptor is joined from."""
        blank = np.zeros((1, self.height, self.width, 3), np.uint8)
        return [part.shape[1] for part in self._parts(blank)]

    def _parts(self, crops: np.ndarray) -> list[np.ndarray]:
        """The means over a whole crop tell what is there, and the grids where its edges are."""
        if self.deep:
            seen, (rows, columns) = self.network.describe(crops), self._grid(_CELLS)
            parts = [
                seen.pooled,
                _pooled(seen.middle, 1, 1),
                _pooled(seen.middle, rows, columns),
                _pooled(seen.last, math.ceil(rows / 2), math.ceil(columns / 2)),
            ]
        else:
            maps = self.network.early_maps(crops)
            # Early maps have both signs, which would cancel in a mean.
            parts = [_pooled(np.concatenate([each, -each], 3).clip(0), 1, 1) for each in maps]
            parts += [_pooled(each, *self._grid(_EARLY_CELLS)) for each in maps]
        return [unit_length(part) for part in parts]

    def _grid(self, cells: int) -> tuple[int, int]:
        stretch = math.sqrt(self.width / self.height)
        return max(round(cells / stretch), 2), max(round(cells * stretch), 2)


def _pooled(maps: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Average (n, height, width, channels) over the cells of a grid, and flatten them."""
    count, height, width, channels = maps.shape
    shares = np.kron(_shares(height, rows), _shares(width, columns))
    return (shares @ maps.reshape(count, -1, channels)).reshape(count, -1)


def _shares(places: int, cells: int) -> np.ndarray:
    """Return the (cells, places) weights of means over equal spans."""
    spans = np.eye(cells, dtype=np.float32).repeat(places, axis=1)
    return spans.reshape(cells, places, cells).sum(axis=2) / places
