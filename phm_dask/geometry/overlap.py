"""IoU of oriented boxes (eq. 18), and non-maximum suppression (NMS)."""

import math

import numpy as np

from phm_dask.compiled import inline, kernel
from phm_dask.geometry.boxes import Boxes


def iou(a: Boxes, b: Boxes) -> np.ndarray:
    """Return the (len(a), len(b)) intersections over unions."""
    shared = intersections(a, b)
    union = (a[:, 2] * a[:, 3])[:, None] + b[:, 2] * b[:, 3] - shared
    return shared / np.maximum(union, 1e-12)


def intersections(a: Boxes, b: Boxes) -> np.ndarray:
    """Return the (len(a), len(b)) shared areas."""
    return _intersections(_framed(a), _framed(b))


def share_outside(boxes: Boxes, shape: tuple[int, ...]) -> np.ndarray:
    """Return the share of each box that lies beyond the borders of an image of this shape."""
    return _shares_outside(_framed(boxes), float(shape[1]), float(shape[0]))


def nms(
    boxes: Boxes,
    scores: np.ndarray,
    max_iou: float,
    max_inside: float = 1.0,
    max_angle: float = 180.0,
) -> np.ndarray:
    """Return the indices of the boxes that no better surviving box overlaps, best first.

    Two boxes overlap when their IoU exceeds ``max_iou``, or when more than ``max_inside`` of the
    smaller lies in the larger, provided that their headings are within ``max_angle`` degrees.
    """
    order = np.argsort(-scores, kind="stable")
    ranked = _framed(boxes[order])
    by_x = np.argsort(ranked[:, 0], kind="stable")
    places = np.argsort(by_x)
    reach = ranked[:, 6].max(initial=0.0)
    limits = float(max_iou), float(max_inside), np.cos(np.radians(max_angle)) - 1e-9
    return order[_survivors(ranked, by_x, places, reach, *limits)]


def _framed(boxes: Boxes) -> np.ndarray:
    """Return rows of (cx, cy, width, height, cos, sin, radius)."""
    return _frame(np.ascontiguousarray(boxes, np.float64))


@kernel
def _frame(boxes: Boxes) -> np.ndarray:
    rows = np.empty((len(boxes), 7))
    for n in range(len(boxes)):
        for k in range(4):
            rows[n, k] = boxes[n, k]
        angle = math.radians(boxes[n, 4])
        rows[n, 4], rows[n, 5] = math.cos(angle), math.sin(angle)
        rows[n, 6] = math.sqrt(boxes[n, 2] ** 2 + boxes[n, 3] ** 2) / 2
    return rows


@kernel
def _shares_outside(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    image, work = np.array([width / 2, height / 2, width, height, 1, 0]), np.empty((2, 32, 2))
    shares = np.zeros(len(boxes))
    for n, (x, y, along, across, _, _, radius) in enumerate(boxes):
        if min(x, y, width - x, height - y) < radius:
            shares[n] = 1 - _shared_area(image, boxes[n], work) / max(along * across, 1e-12)
    return shares


@inline
def _in_frame(a: np.ndarray, b: np.ndarray) -> tuple[float, float, float, float]:
    """Return b's centre and direction in a's own frame, which keeps far boxes exact."""
    dx, dy = b[0] - a[0], b[1] - a[1]
    cos, sin = b[4] * a[4] + b[5] * a[5], b[5] * a[4] - b[4] * a[5]
    return dx * a[4] + dy * a[5], dy * a[4] - dx * a[5], cos, sin


@inline
def _most_shared(a: np.ndarray, b: np.ndarray) -> float:
    """Return a cheap upper bound on the shared area, from b's bounding box in a's frame."""
    x, y, cos, sin = _in_frame(a, b)
    half_x = (abs(b[2] * cos) + abs(b[3] * sin)) / 2
    half_y = (abs(b[2] * sin) + abs(b[3] * cos)) / 2
    width = min(a[2] / 2, x + half_x) - max(-a[2] / 2, x - half_x)
    height = min(a[3] / 2, y + half_y) - max(-a[3] / 2, y - half_y)
    return min(max(width, 0.0) * max(height, 0.0), b[2] * b[3])


@kernel
def _shared_area(a: np.ndarray, b: np.ndarray, work: np.ndarray) -> float:
    """Clip b's outline to each side of a in turn."""
    x, y, cos, sin = _in_frame(a, b)
    for i in range(4):
        u = b[2] * (0.5 if 0 < i < 3 else -0.5)
        v = b[3] * (0.5 if i > 1 else -0.5)
        work[0, i, 0], work[0, i, 1] = x + u * cos - v * sin, y + u * sin + v * cos
    count = 4
    for side in range(4):
        old, new, axis, sign = side % 2, 1 - side % 2, side % 2, 1.0 if side < 2 else -1.0
        kept = 0
        for i in range(count):
            j = i + 1 if i + 1 < count else 0
            here = a[2 + axis] / 2 - sign * work[old, i, axis]
            there = a[2 + axis] / 2 - sign * work[old, j, axis]
            if here >= 0:
                work[new, kept, 0], work[new, kept, 1] = work[old, i, 0], work[old, i, 1]
                kept += 1
            if (here >= 0) != (there >= 0):
                t = here / (here - there)
                for k in range(2):
                    work[new, kept, k] = work[old, i, k] + t * (work[old, j, k] - work[old, i, k])
                kept += 1
        count = kept
    area = 0.0
    for i in range(count):
        j = i + 1 if i + 1 < count else 0
        area += work[0, i, 0] * work[0, j, 1] - work[0, j, 0] * work[0, i, 1]
    return min(abs(area) / 2, a[2] * a[3], b[2] * b[3])


@kernel
def _intersections(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    shared = np.zeros((len(a), len(b)))
    work = np.empty((2, 32, 2))
    for i in range(len(a)):
        for j in range(len(b)):
            if _most_shared(a[i], b[j]) > 0:
                shared[i, j] = _shared_area(a[i], b[j], work)
    return shared


@kernel
def _survivors(
    boxes: np.ndarray,
    by_x: np.ndarray,
    places: np.ndarray,
    reach: float,
    max_iou: float,
    max_inside: float,
    least_cos: float,
) -> np.ndarray:
    """Each survivor looks only at its neighbours in x, so that huge scenes stay cheap."""
    alive = np.ones(len(boxes), np.bool_)
    work = np.empty((2, 32, 2))
    for i in range(len(boxes)):
        if not alive[i]:
            continue
        area, span = boxes[i, 2] * boxes[i, 3], boxes[i, 6] + reach
        for step in (-1, 1):
            place = places[i] + step
            while 0 <= place < len(boxes) and abs(boxes[by_x[place], 0] - boxes[i, 0]) < span:
                j = by_x[place]
                place += step
                if j > i and alive[j] and abs(boxes[j, 1] - boxes[i, 1]) < span:
                    other = boxes[j, 2] * boxes[j, 3]
                    allowed = max_iou / (1 + max_iou) * (area + other)
                    allowed = min(allowed, max_inside * min(area, other))
                    cos = boxes[i, 4] * boxes[j, 4] + boxes[i, 5] * boxes[j, 5]
                    if cos >= least_cos and _most_shared(boxes[i], boxes[j]) > allowed:
                        alive[j] = _shared_area(boxes[i], boxes[j], work) <= allowed
    return alive
