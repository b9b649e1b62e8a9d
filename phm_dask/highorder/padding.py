"""Plain borders around a photo.

Collections often pad some classes and not others, and the edge would be learned as the class.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from phm_dask.features.keypoints import Keypoints

_SAME_GREY = 16  # levels by which JPEG noise moves a plain border
_SAME_FILL = 2  # and the corners of a rotated photo, whose grey the photo may have too
_RINGING = 10  # lines beside a sharp edge that JPEG disturbs
_SPAN = 0.5  # share of the way across the image that a border's edge runs, at least
_MIN_EDGE = 60  # pixels; near a corner, any short edge runs most of the way across
_STRAIGHT = 3.0  # pixels by which an edge may stray from a line
_REACH = 6  # σ from a patch's centre to its side


def content_window(grey: np.ndarray) -> tuple[slice, slice]:
    """Return the rows and columns inside any axis-aligned padding."""
    top, bottom, left, right = map(_padded_rows, (grey, grey[::-1], grey.T, grey.T[::-1]))
    return slice(top, grey.shape[0] - bottom), slice(left, grey.shape[1] - right)


def on_oblique_padding(grey: np.ndarray, points: Keypoints) -> np.ndarray:
    """Tell which patches see the edge of padding at any angle, which cropping cannot remove."""
    places, seen = points.xy @ np.array([1, 1j]), np.zeros(len(points), bool)
    for start, end in _padding_edges(grey):
        distances = ((places - start) * abs(end - start) / (end - start)).imag
        seen |= np.abs(distances) < _REACH * points.scale + _STRAIGHT
    return seen


def _padded_rows(grey: np.ndarray) -> int:
    """Count the first rows that are a plain border ending in a straight edge."""
    if len(grey) < 2 * _RINGING or np.ptp(grey[0]) > _SAME_GREY:
        return 0
    differing = (np.abs(grey[: len(grey) // 3] - np.int16(grey[0, 0])) > _SAME_GREY).mean(axis=1)
    first = int(np.argmax(differing > 0))
    edge = np.flatnonzero(differing[first : first + _RINGING] > _SPAN)
    return first + int(edge[0]) + 2 if len(edge) else 0


def _padding_edges(grey: np.ndarray) -> Iterator[tuple[complex, complex]]:
    """Yield the long straight sides of regions that are white, black, or like the first corner."""
    height, width = grey.shape
    for level, tolerance in ((255, _SAME_GREY), (0, _SAME_GREY), (int(grey[0, 0]), _SAME_FILL)):
        plain = cv2.inRange(grey, np.array(level - tolerance), np.array(level + tolerance))
        for contour in cv2.findContours(plain, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
            if len(contour) < 2 * _MIN_EDGE:
                continue
            corners = cv2.approxPolyDP(contour, _STRAIGHT, True)[:, 0] @ np.array([1, 1j])
            for start, end in zip(corners, np.roll(corners, 1), strict=True):
                middle = (start + end) / 2
                inset = min(middle.real, middle.imag, width - middle.real, height - middle.imag)
                length = abs(end - start)
                if inset > _STRAIGHT and length > _MIN_EDGE:
                    line = (
                        middle + np.arange(-width - height, width + height) * (end - start) / length
                    )
                    across = (
                        (line.real >= 0)
                        & (line.real < width)
                        & (line.imag >= 0)
                        & (line.imag < height)
                    )
                    if length > _SPAN * across.sum():
                        yield start, end
