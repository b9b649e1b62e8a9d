"""Oriented boxes: rows of (cx, cy, width, height, angle) in a float64 array.

Coordinates are pixels from the image's top-left corner, so the first pixel's centre is (0.5, 0.5).
The angle is the rotation of the width axis from +x, in degrees, clockwise on screen, in [0, 360).
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Boxes = NDArray[np.float64]
BOX_COLUMNS = ("cx", "cy", "width", "height", "angle")


def as_boxes(rows: ArrayLike) -> Boxes:
    """Return a fresh (n, 5) array with its angles in [0, 360)."""
    boxes = np.array(rows, dtype=np.float64, order="C").reshape(-1, 5)
    boxes[:, 4] = boxes[:, 4] % 360 % 360  # a tiny negative angle first rounds up to 360
    return boxes


def centres(boxes: Boxes) -> np.ndarray:
    """Return the centres as complex numbers, x + iy."""
    return boxes[:, 0] + 1j * boxes[:, 1]


def headings(boxes: Boxes) -> np.ndarray:
    """Return the directions of the width axes as complex numbers of length 1."""
    return np.exp(1j * np.radians(boxes[:, 4]))


def sizes(boxes: Boxes) -> np.ndarray:
    """Return the longer sides, which is what "size" means throughout."""
    return np.maximum(boxes[:, 2], boxes[:, 3])


def corners(boxes: Boxes) -> np.ndarray:
    """Return (n, 4, 2) corners, clockwise on screen. The first side runs along the heading."""
    local = boxes[:, 2:3] * [-0.5, 0.5, 0.5, -0.5] + 1j * boxes[:, 3:4] * [-0.5, -0.5, 0.5, 0.5]
    points = centres(boxes)[:, None] + local * headings(boxes)[:, None]
    return np.stack([points.real, points.imag], axis=-1)


def axis_aligned_sides(boxes: Boxes, roundness: ArrayLike = 1.0) -> np.ndarray:
    """Return the (n, 2) width and height of the axis-aligned box around each object.

    ``roundness`` is the object's outline in its box: 1 fills the corners, 2 is the inscribed
    ellipse, and larger values tend to a diamond or a cross.
    """
    heading = headings(boxes)
    cos, sin = np.abs(heading.real), np.abs(heading.imag)
    power = np.asarray(roundness, dtype=np.float64).reshape(-1, 1)
    along = boxes[:, 2:3] * np.column_stack([cos, sin])
    across = boxes[:, 3:4] * np.column_stack([sin, cos])
    return (along**power + across**power) ** (1 / power)


def axis_aligned(boxes: Boxes, roundness: ArrayLike = 1.0) -> Boxes:
    """Return the axis-aligned box around each object; see `axis_aligned_sides`."""
    return np.column_stack(
        [boxes[:, :2], axis_aligned_sides(boxes, roundness), np.zeros(len(boxes))]
    )


def transformed(boxes: Boxes, matrix: np.ndarray) -> Boxes:
    """Move boxes by a 2×3 matrix that rotates, scales evenly and shifts."""
    turn = complex(matrix[0, 0], matrix[1, 0])
    centre = boxes[:, :2] @ matrix[:, :2].T + matrix[:, 2]
    angle = boxes[:, 4] + np.degrees(np.angle(turn))
    return as_boxes(np.column_stack([centre, boxes[:, 2:4] * abs(turn), angle]))


def angle_error(a: ArrayLike, b: ArrayLike, period: ArrayLike = 360.0) -> np.ndarray:
    """Return the signed rotation from b to a, in degrees, within half a period of 0."""
    half = np.asarray(period) / 2
    return (np.subtract(a, b) + half) % (2 * half) - half


def rotated(boxes: Boxes, degrees: np.ndarray | float) -> Boxes:
    """Rotate each box clockwise about its own centre."""
    return as_boxes(np.column_stack([boxes[:, :4], boxes[:, 4] + degrees]))


def scaled(boxes: Boxes, factor: float) -> Boxes:
    """Return the boxes of an image that was resized by ``factor``."""
    return boxes * [factor, factor, factor, factor, 1]


def padded(boxes: Boxes, margin: float) -> Boxes:
    """Lengthen both sides by ``margin`` times their geometric mean."""
    windows = boxes.astype(np.float64)
    windows[:, 2:4] += margin * np.sqrt(boxes[:, 2:3] * boxes[:, 3:4])
    return windows


def local_coordinates(boxes: Boxes, points: np.ndarray) -> np.ndarray:
    """Return complex points in each box's own frame, in pixels: (len(boxes), len(points))."""
    return (points - centres(boxes)[:, None]) / headings(boxes)[:, None]


def clipped(boxes: Boxes, shape: tuple[int, ...]) -> Boxes:
    """Cut axis-aligned boxes off at the edges of an image."""
    half, limit = boxes[:, 2:4] / 2, shape[::-1]
    low, high = np.clip(boxes[:, :2] - half, 0, limit), np.clip(boxes[:, :2] + half, 0, limit)
    return np.column_stack([(low + high) / 2, high - low, boxes[:, 4]])
