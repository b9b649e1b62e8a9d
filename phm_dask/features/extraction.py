"""Key points of an image, by whichever extractor the settings name."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from phm_dask.features.extractors import get_extractor
from phm_dask.features.keypoints import Keypoints
from phm_dask.features.pyramid import resized
from phm_dask.settings.features import FeatureSettings


def brightened(grey: np.ndarray, gamma: float) -> np.ndarray:
    return grey if gamma == 1 else cv2.LUT(grey, _tone_curve(gamma))


@cache
def _tone_curve(gamma: float) -> np.ndarray:
    curve = (np.arange(256) + 16.0) ** gamma  # the offset keeps noise in black from growing
    return np.rint(255 * (curve - curve[0]) / np.ptp(curve)).astype(np.uint8)


def extract(image: np.ndarray, settings: FeatureSettings, gamma: float = 1.0) -> Keypoints:
    """Return a grey image's key points in its own coordinates, whatever the zoom."""
    zoom = settings.zoom or 1.0
    points = get_extractor(settings.extractor)(brightened(resized(image, zoom), gamma), settings)
    return replace(points, xy=points.xy / zoom, scale=points.scale / zoom)
