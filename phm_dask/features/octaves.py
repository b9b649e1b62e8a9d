"""An 8-bit image at every halving, from which any smaller copy is cheap and free of aliasing."""

import math

import cv2
import numpy as np

from phm_dask.features.pyramid import halve

_COARSER = 0.25  # octaves by which a level may be coarser than what is read from it


class Octaves:
    """Grey or RGB levels, each made when it is first needed."""

    def __init__(self, pixels: np.ndarray, shrink: float = 1.0) -> None:
        """Coordinates are those of ``pixels`` times ``shrink``."""
        self._levels, self._shrink = [pixels], shrink

    def level(self, step: float) -> tuple[np.ndarray, float]:
        """Return the level for samples ``step`` apart, and its pixels to one of the coordinates."""
        wanted = max(int(math.log2(step / self._shrink) + _COARSER), 0)
        while len(self._levels) <= wanted and min(self._levels[-1].shape[:2]) >= 2:
            height, width, *bands = self._levels[-1].shape
            self._levels.append(np.empty((height // 2, width // 2, *bands), np.uint8))
            halve(self._levels[-2], self._levels[-1])
        index = min(wanted, len(self._levels) - 1)
        return self._levels[index], 0.5**index / self._shrink

    def resampled(self, step: float, rim: int, shape: tuple[int, int]) -> np.ndarray:
        """Return ``shape`` samples, ``step`` apart, that begin ``rim`` outside the corner."""
        pixels, scale = self.level(step)
        zoom = 1 / (step * scale)
        small = pixels[:1, :1]
        if min(pixels.shape[:2]) * zoom >= 1:
            small = cv2.resize(pixels, None, fx=zoom, fy=zoom)[: shape[0] - rim, : shape[1] - rim]
        below, right = shape[0] - rim - small.shape[0], shape[1] - rim - small.shape[1]
        return cv2.copyMakeBorder(small, rim, below, rim, right, cv2.BORDER_REPLICATE)

    def patch(self, centre: complex, across: complex, down: complex, side: int) -> np.ndarray:
        """Return a square of samples, given the steps along its rows and its columns."""
        pixels, scale = self.level(math.sqrt(abs(across * down)))
        first = (centre - (across + down) * (side - 1) / 2) * scale - complex(0.5, 0.5)
        steps = np.array([across * scale, down * scale, first])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        matrix = np.array([steps.real, steps.imag])
        return cv2.warpAffine(pixels, matrix, (side, side), None, flags, cv2.BORDER_REPLICATE)
