"""An image at a model's working scale, with the features that its stages share."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from phm_dask.data.image import Image
from phm_dask.features.hog import hog_pyramid
from phm_dask.features.octaves import Octaves
from phm_dask.features.pyramid import Pyramid

LUMA = (0.299, 0.587, 0.114)
Mix = tuple[float, ...]  # weights of red, green and blue that add up to 1


def grey_of(image: Image, mix: Mix) -> np.ndarray:
    """Every mix leaves a grey image as it is."""
    if mix == LUMA or image.pixels.ndim == 2:
        return image.grey
    return cv2.transform(image.rgb, np.array([mix]))


@dataclass(frozen=True, eq=False)
class WorkingImage:
    """Each feature is computed on first use. A thread works on one such image at a time."""

    grey: np.ndarray  # what gradients and key points are taken from
    source: Image  # what colours are taken from
    shrink: float = 1.0  # from the source's pixels to those of ``grey``

    @property
    def shape(self) -> tuple[int, ...]:
        return self.grey.shape

    @cached_property
    def pyramid(self) -> Pyramid:
        return hog_pyramid(self.grey)

    @cached_property
    def greys(self) -> Octaves:
        return Octaves(self.grey)

    @cached_property
    def colours(self) -> Octaves:
        return Octaves(self.source.rgb, self.shrink)
