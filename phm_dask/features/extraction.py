"""Key points of an image, by whichever extractor the settings name."""

from dataclasses import replace

import numpy as np

from phm_dask.features.extractors import get_extractor
from phm_dask.features.keypoints import Keypoints
from phm_dask.features.pyramid import resized
from phm_dask.settings.features import FeatureSettings


def extract(image: np.ndarray, settings: FeatureSettings) -> Keypoints:
    """Return a grey image's key points in its own coordinates, whatever the zoom."""
    zoom = settings.zoom or 1.0
    points = get_extractor(settings.extractor)(resized(image, zoom), settings)
    return replace(points, xy=points.xy / zoom, scale=points.scale / zoom)
