"""Copies of an image at several resolutions, packed so that one kernel can read any of them."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import cv2
import numpy as np

from phm_dask.compiled import kernel
from phm_dask.errors import PhmError

_scratch = threading.local()
_LARGEST_SCRATCH = 1 << 25  # values; larger images are rare enough to pay for fresh memory
_MOST_PIXELS = 1 << 32  # kernels index them with 32 bits
GREY_LEVEL = 128  # in a pyramid, so that int16 keeps the fractions of averaged pixels
SLACK = 256  # values after the last level, so that a vector may run past the end of any row


def scratch(purpose: str, length: int, dtype: type) -> np.ndarray:
    """Lend this thread's buffer: fresh pages would cost as much as the work done in them."""
    buffer = getattr(_scratch, purpose, None)
    if buffer is None or len(buffer) < length or buffer.dtype != dtype:
        buffer = np.zeros(length, dtype)
        if length <= _LARGEST_SCRATCH:
            setattr(_scratch, purpose, buffer)
    return buffer[:length]


@dataclass(frozen=True, eq=False)
class Pyramid:
    """Levels in one flat array: of float32, or of int16, which halves the memory traffic."""

    pixels: np.ndarray
    layout: np.ndarray  # (levels, 3) int64: first pixel, height, width

    @classmethod
    def allocate(cls, shapes: Sequence[tuple[int, int]], purpose: str, dtype: type) -> Self:
        """Make room for these levels, valid until this thread next asks for the same purpose."""
        *firsts, end = accumulate((height * width for height, width in shapes), initial=0)
        if end > _MOST_PIXELS:
            raise PhmError(f"{shapes[0][1]} × {shapes[0][0]} px are too many: lower tiles.size")
        layout = [(first, *shape) for first, shape in zip(firsts, shapes, strict=True)]
        return cls(scratch(purpose, end + SLACK, dtype), np.array(layout, np.int64))

    def __getitem__(self, level: int) -> np.ndarray:
        first, height, width = self.layout[level].tolist()
        return self.pixels[first : first + height * width].reshape(height, width)

    def put(self, level: int, image: np.ndarray) -> None:
        """Fill a level with an 8-bit image."""
        _widen(np.ascontiguousarray(image).reshape(-1), self[level].reshape(-1))

    def greys(self, level: int) -> np.ndarray:
        """Return a level as float32, from 0 to 255."""
        return self[level] * np.float32(1 / GREY_LEVEL)


@kernel
def _widen(pixels: np.ndarray, wide: np.ndarray) -> None:
    for i in range(len(wide)):
        wide[i] = pixels[i] * GREY_LEVEL


def halve(image: np.ndarray, into: np.ndarray) -> None:
    """Average 2×2 blocks, so that coordinates halve exactly. An odd last row or column is lost."""
    height, width = into.shape[:2]
    cv2.resize(image[: 2 * height, : 2 * width], (width, height), into, 0, 0, cv2.INTER_AREA)


def resized(image: np.ndarray, zoom: float) -> np.ndarray:
    """Return the image with its coordinates multiplied by exactly ``zoom``."""
    if zoom == 1:
        return image
    if min(image.shape[:2]) * zoom < 1:
        return image[:1, :1].copy()
    method = cv2.INTER_AREA if zoom < 0.7 else cv2.INTER_LINEAR if zoom < 1 else cv2.INTER_CUBIC
    return cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=method)


def quickly_resized(image: np.ndarray, zoom: float) -> np.ndarray:
    """Nearly `resized`. Averaging areas is several times faster where they are 2×2 blocks."""
    while zoom < 0.7:
        if zoom > 0.5:
            image, zoom = cv2.resize(image, None, fx=2 * zoom, fy=2 * zoom), 0.5
        image, zoom = resized(image, 0.5), 2 * zoom
    return resized(image, zoom)
