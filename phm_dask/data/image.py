"""Decoded pixels, as models see them."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np


@dataclass(frozen=True, eq=False)
class Image:
    """An 8-bit image that gives both grey and colour, and converts only when asked.

    The arrays may be the caller's own, so do not write to them.
    """

    pixels: np.ndarray  # uint8: (height, width) grey, or (height, width, 3) RGB

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width."""
        return self.pixels.shape[0], self.pixels.shape[1]

    @cached_property
    def grey(self) -> np.ndarray:
        """C-contiguous (height, width) luma."""
        if self.pixels.ndim == 2:
            return np.ascontiguousarray(self.pixels)
        return cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY)

    @cached_property
    def rgb(self) -> np.ndarray:
        """C-contiguous (height, width, 3) colour. A grey image repeats its one band."""
        if self.pixels.ndim == 2:
            return cv2.cvtColor(self.pixels, cv2.COLOR_GRAY2RGB)
        return np.ascontiguousarray(self.pixels)

    def __getitem__(self, window: tuple[slice, slice]) -> Image:
        """Crop, or flip, by slices of rows and columns."""
        return Image(self.pixels[window])


@dataclass(frozen=True, eq=False)
class NamedArray:
    """An array that stands where an image's path would. Results and messages show its name."""

    name: str
    pixels: np.ndarray  # as the user gave them: of any type, with any number of bands

    def __str__(self) -> str:
        return self.name


Source = str | NamedArray  # one image of a collection; a string is an absolute path or a URL
