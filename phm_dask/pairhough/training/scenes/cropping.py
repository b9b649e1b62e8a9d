"""Rotated and rescaled copies of the neighbourhood of an object."""

import math

import cv2
import numpy as np

from phm_dask.features.pyramid import quickly_resized
from phm_dask.geometry.boxes import Boxes, transformed


def cut_out(
    image: np.ndarray, box: Boxes, zoom: float, angle: float, shape: tuple[int, int]
) -> tuple[np.ndarray, Boxes]:
    """Return a picture of ``shape`` centred on one box, zoomed and rotated, and the box in it."""
    reach = math.hypot(*shape) / 2 / zoom + 2
    corner = np.clip(box[0, :2] - reach, 0, np.array(image.shape[1::-1]) - 1).astype(int)
    right, bottom = np.maximum(box[0, :2] + reach, corner + 1).astype(int)
    crop = quickly_resized(image[corner[1] : bottom, corner[0] : right], zoom)
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    rotation, middle = np.array([[cos, -sin], [sin, cos]]), np.array(shape[::-1]) / 2
    # OpenCV puts the first pixel's centre at 0.
    shift = middle - 0.5 - rotation @ ((box[0, :2] - corner) * zoom - 0.5)
    picture = cv2.warpAffine(
        crop,
        np.column_stack([rotation, shift]),
        shape[::-1],
        flags=cv2.INTER_CUBIC,
        borderMode=cv2.BORDER_REPLICATE,
    )
    onto_picture = np.column_stack([zoom * rotation, middle - zoom * rotation @ box[0, :2]])
    return picture, transformed(box, onto_picture)
