"""Overlap of turned boxes (eq. 18), and suppression of duplicates."""

import math

import numpy as np

from phm_dask.compiled import kernel
from phm_dask.geometry.boxes import Boxes, as_boxes


def iou(a: Boxes, b: Boxes) -> np.ndarray:
    """Return the (len(a), len(b)) intersections over unions."""
    shared = intersections(a, b)
    union = (a[:, 2] * a[:, 3])[:, None] + b[:, 2] * b[:, 3] - shared
    return shared / np.maximum(union, 1e-12)


def intersections(a: Boxes, b: Boxes) -> np.ndarray:
    """Return the (len(a), len(b)) shared areas."""
    return _intersections(as_boxes(a), as_boxes(b))


def suppress(
    boxes: Boxes, scores: np.ndarray, max_iou: float, max_inside: float = 1.0
) -> np.ndarray:
    """Return the indices of the boxes that no better surviving box overlaps, best first.

    Two boxes overlap when their IoU exceeds ``max_iou``, or when more than ``max_inside`` of the
    smaller lies in the larger.
    """
    order = np.argsort(-scores, kind="stable")
    ranked = as_boxes(boxes[order])
    by_x = np.argsort(ranked[:, 0], kind="stable")
    places = np.argsort(by_x)
    reach = np.hypot(ranked[:, 2], ranked[:, 3]).max(initial=0.0)
    return order[_survivors(ranked, by_x, places, reach, float(max_iou), float(max_inside))]


@kernel
def _shared_area(a: np.ndarray, b: np.ndarray, work: np.ndarray) -> float:
    """Clip b's outline to each side of a, in a's own frame, which keeps far boxes exact."""
    dx, dy = b[0] - a[0], b[1] - a[1]
    reach = (math.sqrt(a[2] ** 2 + a[3] ** 2) + math.sqrt(b[2] ** 2 + b[3] ** 2)) / 2
    if dx * dx + dy * dy >= reach * reach:
        return 0.0
    cos, sin = math.cos(math.radians(a[4])), math.sin(math.radians(a[4]))
    x, y = dx * cos + dy * sin, dy * cos - dx * sin
    cos, sin = math.cos(math.radians(b[4] - a[4])), math.sin(math.radians(b[4] - a[4]))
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
    shared = np.empty((len(a), len(b)))
    work = np.empty((2, 32, 2))
    for i in range(len(a)):
        for j in range(len(b)):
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
) -> np.ndarray:
    """Each survivor looks only at its neighbours in x, so that huge scenes stay cheap."""
    alive = np.ones(len(boxes), np.bool_)
    work = np.empty((2, 32, 2))
    for i in range(len(boxes)):
        if not alive[i]:
            continue
        area = boxes[i, 2] * boxes[i, 3]
        for step in (-1, 1):
            place = places[i] + step
            while 0 <= place < len(boxes) and abs(boxes[by_x[place], 0] - boxes[i, 0]) < reach:
                j = by_x[place]
                place += step
                if j > i and alive[j]:
                    shared = _shared_area(boxes[i], boxes[j], work)
                    other = boxes[j, 2] * boxes[j, 3]
                    if shared > min(
                        max_iou * (area + other - shared), max_inside * min(area, other)
                    ):
                        alive[j] = False
    return alive
