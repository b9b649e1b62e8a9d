"""Copies of an image at several resolutions, packed so that one kernel can read any of them."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

_scratch = threading.local()
_LARGEST_SCRATCH = 1 << 24  # floats; larger images are rare enough to pay for fresh memory


def scratch(purpose: str, length: int) -> np.ndarray:
    """Lend this thread's buffer: fresh pages would cost as much as the work done in them."""
    buffer = getattr(_scratch, purpose, None)
    if buffer is None or len(buffer) < length:
        buffer = np.empty(length, np.float32)
        if length <= _LARGEST_SCRATCH:
            setattr(_scratch, purpose, buffer)
    return buffer[:length]


@dataclass(frozen=True, eq=False)
class Pyramid:
    """Levels of float32 pixels in one flat array."""

    pixels: np.ndarray
    layout: np.ndarray  # (levels, 3) int64: first pixel, height, width

    @classmethod
    def allocate(cls, shapes: Sequence[tuple[int, int]], purpose: str) -> Self:
        """Make room for these levels, valid until this thread next asks for the same purpose."""
        ends = np.cumsum([height * width for height, width in shapes])
        layout = np.column_stack([np.append(0, ends[:-1]), shapes]).astype(np.int64)
        return cls(scratch(purpose, int(ends[-1])), layout)

    def __getitem__(self, level: int) -> np.ndarray:
        first, height, width = self.layout[level].tolist()
        return self.pixels[first : first + height * width].reshape(height, width)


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
