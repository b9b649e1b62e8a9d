"""Rotating an image together with its boxes."""

import cv2
import numpy as np

from phm_dask.errors import PhmError
from phm_dask.geometry.boxes import Boxes, transformed

_FADE = 24  # pixels over which the image's edge fades into the fill
_LONGEST_SIDE = 32_000  # OpenCV addresses pixels with 16 bits


def rotate(image: np.ndarray, boxes: Boxes, angle: float) -> tuple[np.ndarray, Boxes]:
    """Rotate an image and its boxes clockwise by ``angle`` degrees."""
    return rotate_image(image, angle), transformed(boxes, rotation_matrix(image.shape, angle)[0])


def rotation_matrix(shape: tuple[int, ...], angle: float) -> tuple[np.ndarray, tuple[int, int]]:
    """Return the 2×3 matrix onto the least canvas that holds the rotated image, and its (h, w)."""
    cos, sin = np.round([np.cos(np.radians(angle)), np.sin(np.radians(angle))], 15)
    rotation = np.array([[cos, -sin], [sin, cos]])
    sides = np.array([shape[1], shape[0]])
    canvas = np.ceil(np.abs(rotation) @ sides - 1e-6)
    matrix = np.column_stack([rotation, (canvas - rotation @ sides) / 2])
    return matrix, (int(canvas[1]), int(canvas[0]))


def rotate_image(image: np.ndarray, angle: float) -> np.ndarray:
    """Rotate a grey or RGB image clockwise onto a canvas that holds it whole.

    Multiples of 90° are exact. The canvas's corners take the image's mean colour, and the image's
    edge fades into that. Black corners would add four strong edges that give the angle away, and a
    mirrored fill would add objects that have no labels.
    """
    if angle % 90 == 0:
        return np.ascontiguousarray(np.rot90(image, -int(angle // 90)))
    matrix, (height, width) = rotation_matrix(image.shape, angle)
    if max(height, width, *image.shape) > _LONGEST_SIDE:
        raise PhmError(f"cannot rotate an image whose sides would pass {_LONGEST_SIDE:,} px")
    fill = np.rint(image.mean(axis=(0, 1)))
    # OpenCV puts the first pixel's centre at 0, and the faded margin moves the origin.
    matrix[:, 2] += matrix[:, :2].sum(axis=1) * (0.5 - _FADE) - 0.5
    padded = _with_faded_margin(image, fill)
    return cv2.warpAffine(padded, matrix, (width, height), borderValue=fill.tolist())


def _with_faded_margin(image: np.ndarray, fill: np.ndarray) -> np.ndarray:
    padded = cv2.copyMakeBorder(image, _FADE, _FADE, _FADE, _FADE, cv2.BORDER_REPLICATE)
    ramp = np.sin(np.linspace(0, np.pi / 2, _FADE, endpoint=False))[:, None, None] ** 2
    rows = np.atleast_3d(padded)
    columns = rows.swapaxes(0, 1)
    for view in (rows, rows[::-1], columns, columns[::-1]):
        view[:_FADE] = np.rint(view[:_FADE] * ramp + fill * (1 - ramp))
    return padded
