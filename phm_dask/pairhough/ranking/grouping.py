"""A quick, approximate NMS for the crowds of boxes inside the cascade."""

import math

import numpy as np

from phm_dask.compiled import inline, kernel
from phm_dask.geometry.boxes import Boxes

FIRST, FURTHER, REPEAT = 0, 1, 2  # at its place; at a better box's place; nearly a better box

f32 = np.float32


@kernel
def group(boxes: Boxes, place_iou: float, repeat_iou: float, repeat_angle: float) -> np.ndarray:
    """Return the role of each box, given best first. A repeat also has about the same heading."""
    roles, kept = np.empty(len(boxes), np.int8), np.empty((7, len(boxes)), f32)
    xs, ys, widths, heights = kept[0], kept[1], kept[2], kept[3]
    coss, sins, firsts = kept[4], kept[5], kept[6]
    count, least_cos = 0, f32(math.cos(math.radians(repeat_angle)))
    place_share, repeat_share = f32(place_iou / (1 + place_iou)), f32(repeat_iou / (1 + repeat_iou))
    for n in range(len(boxes)):
        x, y, width, height = f32(boxes[n, 0]), f32(boxes[n, 1]), f32(boxes[n, 2]), f32(boxes[n, 3])
        c, s = f32(math.cos(math.radians(boxes[n, 4]))), f32(math.sin(math.radians(boxes[n, 4])))
        repeat = taken = False
        for k in range(count):  # has no branches, so that it vectorises
            dx, dy = xs[k] - x, ys[k] - y
            cos, sin = coss[k] * c + sins[k] * s, sins[k] * c - coss[k] * s
            shared = _shared_area(
                width, height, dx * c + dy * s, dy * c - dx * s, widths[k], heights[k], cos, sin
            )
            both = width * height + widths[k] * heights[k]
            taken |= (shared > place_share * both) & (firsts[k] > 0)
            repeat |= (shared > repeat_share * both) & (cos > least_cos)
        roles[n] = REPEAT if repeat else FURTHER if taken else FIRST
        xs[count], ys[count], widths[count], heights[count] = x, y, width, height
        coss[count], sins[count], firsts[count] = c, s, not taken
        count += not repeat
    return roles


@inline
def _shared_area(
    width: f32, height: f32, x: f32, y: f32, its_width: f32, its_height: f32, cos: f32, sin: f32
) -> f32:
    """Estimate the overlap with a box at (x, y), as if that lay at the nearest quarter turn.

    What the rest of its rotation cuts off matters for thin boxes, and is charged to the short side.
    """
    across = abs(sin) > abs(cos)
    along_x, along_y = (its_height, its_width) if across else (its_width, its_height)
    wide = min(min(width, along_x), f32(0.5) * (width + along_x) - abs(x))
    high = min(min(height, along_y), f32(0.5) * (height + along_y) - abs(y))
    long, short = max(wide, high), max(min(wide, high), f32(0))
    loss = f32(0.25) * min(abs(sin), abs(cos)) * long
    return long * max(short - loss, f32(0.3) * short)
