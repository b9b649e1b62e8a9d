"""The colour of patches. Two patches with one word vote less the more their colours differ."""

import cv2
import numpy as np

from phm_dask.data.image import Image
from phm_dask.features.keypoints import Keypoints

# Levels of luma and chroma by which two patches differ when their vote is halved, at a colour
# weight of 1. Light changes luma far more than it changes chroma.
_UNITS = (160.0, 40.0, 40.0)
_REACH = 3.0  # σ from a patch's centre: its middle, which holds less of the background
_GREY_SPREAD = 8  # levels by which compression parts the bands of a grey image
_STRIDE = 4  # pixels between those that are checked for colour


def has_colour(image: Image) -> bool:
    """Tell a colour image from a grey one, also where that was saved with three bands."""
    if image.pixels.ndim == 2:
        return False
    red, green, blue = np.moveaxis(image.pixels[::_STRIDE, ::_STRIDE], 2, 0).astype(np.int16)
    return bool(max(np.abs(red - green).max(), np.abs(blue - green).max()) > _GREY_SPREAD)


def patch_colours(image: Image, points: Keypoints) -> np.ndarray:
    """Return (n, 3) mean colours, in units in which a distance of 1 halves a vote."""
    sums = cv2.integral(cv2.cvtColor(image.rgb, cv2.COLOR_RGB2YCrCb), sdepth=cv2.CV_64F)
    reach, limits = _REACH * points.scale[:, None], np.array(image.shape[::-1])
    low = np.clip(points.xy - reach, 0, limits - 1).astype(np.int64)
    high = np.clip(points.xy + reach, low + 1, limits).astype(np.int64)
    (left, top), (right, bottom) = low.T, high.T
    inside = sums[bottom, right] - sums[bottom, left] - sums[top, right] + sums[top, left]
    return inside / (high - low).prod(axis=1, keepdims=True) / _UNITS
