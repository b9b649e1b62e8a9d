"""Filtering by the search range: the sizes and angles that the user asked for."""

import numpy as np
from numpy.typing import ArrayLike

from phm_dask.geometry.boxes import Boxes, angle_error, sizes
from phm_dask.settings.features import SearchSettings

_ROUNDING = 1e-9  # degrees; a round object's angle is put on the very edge of the range


def in_search_range(
    boxes: Boxes, search: SearchSettings, min_size: ArrayLike, max_size: ArrayLike
) -> np.ndarray:
    """Tell which boxes have a wanted angle, and a size within these limits."""
    span, size = search.angle_span, sizes(boxes)
    offset = angle_error(boxes[:, 4], search.min_angle + span / 2)
    return (np.abs(offset) <= span / 2 + _ROUNDING) & (size >= min_size) & (size <= max_size)
