"""A quick, approximate NMS for the crowds of boxes inside the cascade."""

import math

import numpy as np

from phm_dask.compiled import inline, kernel
from phm_dask.geometry.boxes import Boxes
from phm_dask.simd import LANES, Vector, bits, load, maximum, minimum, where

FIRST, FURTHER, REPEAT = 0, 1, 2  # at its place; at a better box's place; nearly a better box
_COLUMNS = 7  # of a kept box: x, y, width, height, cos, sin, and whether it is its place's first


@kernel
def group(boxes: Boxes, place_iou: float, repeat_iou: float, repeat_angle: float) -> np.ndarray:
    """Return the role of each box, given best first. A repeat also has about the same heading."""
    roles = np.empty(len(boxes), np.int8)
    kept = np.zeros((len(boxes) // LANES + 1, _COLUMNS, LANES), np.float32)  # in batches
    count, least_cos = 0, math.cos(math.radians(repeat_angle))
    place_share, repeat_share = place_iou / (1 + place_iou), repeat_iou / (1 + repeat_iou)
    for n in range(len(boxes)):
        x, y, width, height = boxes[n, 0], boxes[n, 1], boxes[n, 2], boxes[n, 3]
        c, s = math.cos(math.radians(boxes[n, 4])), math.sin(math.radians(boxes[n, 4]))
        repeat = taken = 0
        for at in range(0, count * _COLUMNS, _COLUMNS * LANES):
            dx, dy = _column(kept, at, 0) - x, _column(kept, at, 1) - y
            widths, heights = _column(kept, at, 2), _column(kept, at, 3)
            coss, sins = _column(kept, at, 4), _column(kept, at, 5)
            cos, sin = coss * c + sins * s, sins * c - coss * s
            shared = _shared_area(
                width, height, dx * c + dy * s, dy * c - dx * s, widths, heights, cos, sin
            )
            both = width * height + widths * heights
            taken |= bits((shared > place_share * both) & (_column(kept, at, 6) > 0))
            repeat |= bits((shared > repeat_share * both) & (cos > least_cos))
        roles[n] = REPEAT if repeat else FURTHER if taken else FIRST
        if not repeat:
            for k, value in enumerate((x, y, width, height, c, s, 0.0 if taken else 1.0)):
                kept[count // LANES, k, count % LANES] = value
            count += 1
    return roles


@inline
def _column(kept: np.ndarray, at: int, index: int) -> Vector:
    return load(kept, at + index * LANES, LANES)


@inline
def _shared_area(
    width: float,
    height: float,
    x: Vector,
    y: Vector,
    widths: Vector,
    heights: Vector,
    cos: Vector,
    sin: Vector,
) -> Vector:
    """Estimate the overlap with boxes at (x, y), as if they lay at the nearest quarter turn.

    What the rest of the rotation cuts off matters for thin boxes, and is charged to the short side.
    """
    across = abs(sin) > abs(cos)
    along_x, along_y = where(across, heights, widths), where(across, widths, heights)
    wide = minimum(minimum(along_x, width), 0.5 * (width + along_x) - abs(x))
    high = minimum(minimum(along_y, height), 0.5 * (height + along_y) - abs(y))
    long, short = maximum(wide, high), maximum(minimum(wide, high), 0)
    loss = 0.25 * minimum(abs(sin), abs(cos)) * long
    return long * maximum(short - loss, 0.3 * short)
