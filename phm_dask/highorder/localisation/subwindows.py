"""The best subwindow of a grid of patch scores, exactly (3.2 and 3.3).

A window scores its sum divided by its count to a power: 0 is the plain score of eq. 4, and 1 the
normalised score of eq. 6. ``allowed[h, w]`` says whether a window may be h by w cells. Both
searches return (score, top, left, bottom, right), with the ends exclusive. The score is 0 when no
window scores more than that.
"""

import heapq
from typing import Any

import numpy as np

from phm_dask.compiled import inline, kernel

Found = tuple[float, int, int, int, int]


@kernel
def by_integral_images(
    scores: np.ndarray, counts: np.ndarray, allowed: np.ndarray, power: float
) -> Found:
    """Try every window."""
    sums, numbers, gains = _integral(scores), _integral(counts), _gains(counts, power)
    rows, columns = scores.shape
    best = (0.0, 0, 0, 0, 0)
    for height, width in np.argwhere(allowed):
        for top in range(rows - height + 1):
            for left in range(columns - width + 1):
                window = (top, left, top + height, left + width)
                score = _inside(sums, window) * gains[_inside(numbers, window)]
                if score > best[0]:
                    best = (score, top, left, top + height, left + width)
    return best


@kernel
def by_branch_and_bound(
    scores: np.ndarray, counts: np.ndarray, allowed: np.ndarray, power: float
) -> Found:
    """Split sets of windows, most promising first, until one window is left.

    A set is a range for each side. Its sums are at most the positive scores in its largest window
    plus the negative ones in its smallest, and its counts are at least the smallest window's. The
    second bound extends the usual search to normalised scores.
    """
    positive, negative = _integral(np.maximum(scores, 0)), _integral(np.minimum(scores, 0))
    numbers, gains = _integral(counts), _gains(counts, power)
    shapes = _integral(allowed.astype(np.int64))
    rows, columns = scores.shape
    heap = [(-np.inf, (0, 0, 1, 1), (rows - 1, columns - 1, rows, columns))]
    while heap:
        bound, low, high = heapq.heappop(heap)
        if low == high and bound > -np.inf:
            return (-bound, low[0], low[1], low[2], low[3])
        for first, last in _halves(low, high):
            outer = (first[0], first[1], last[2], last[3])
            inner = (last[0], last[1], first[2], first[3])
            sides = (
                max(inner[2] - inner[0], 1),
                max(inner[3] - inner[1], 1),
                min(outer[2] - outer[0] + 1, allowed.shape[0]),
                min(outer[3] - outer[1] + 1, allowed.shape[1]),
            )
            if _inside(shapes, sides) > 0:
                most = _inside(positive, outer) + _inside(negative, inner)
                if most > 0:
                    heapq.heappush(heap, (-most * gains[_inside(numbers, inner)], first, last))
    return (0.0, 0, 0, 0, 0)


@inline
def _halves(low: tuple, high: tuple) -> tuple:
    """Split the widest range. A single window gives itself twice."""
    side = 0
    for k in range(4):
        side = k if high[k] - low[k] > high[side] - low[side] else side
    middle = (low[side] + high[side]) // 2
    return (low, _with(high, side, middle)), (_with(low, side, min(middle + 1, high[side])), high)


@inline
def _with(sides: tuple, side: int, value: int) -> tuple:
    a, b, c, d = sides
    return (
        value if side == 0 else a,
        value if side == 1 else b,
        value if side == 2 else c,
        value if side == 3 else d,
    )


@inline
def _inside(integral: np.ndarray, window: tuple) -> Any:
    top, left, bottom, right = window
    if top >= bottom or left >= right:
        return integral[0, 0]
    lower = integral[bottom, right] - integral[bottom, left]
    return lower - integral[top, right] + integral[top, left]


@kernel
def _integral(values: np.ndarray) -> np.ndarray:
    integral = np.zeros((values.shape[0] + 1, values.shape[1] + 1), values.dtype)
    for y in range(values.shape[0]):
        row = integral[0, 0]
        for x in range(values.shape[1]):
            row += values[y, x]
            integral[y + 1, x + 1] = integral[y, x + 1] + row
    return integral


@kernel
def _gains(counts: np.ndarray, power: float) -> np.ndarray:
    return np.maximum(np.arange(counts.sum() + 1), 1) ** -power


def binned(
    places: np.ndarray, scores: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Sum and count the patches in each cell, given their complex places in cells."""
    x, y = np.floor(places.real).astype(np.int64), np.floor(places.imag).astype(np.int64)
    inside = (x >= 0) & (x < shape[1]) & (y >= 0) & (y < shape[0])
    cells, size = (y * shape[1] + x)[inside], shape[0] * shape[1]
    sums = np.bincount(cells, scores[inside], size).astype(np.float64)
    return sums.reshape(shape), np.bincount(cells, minlength=size).reshape(shape)


def window_box(found: Found, cell: float) -> np.ndarray:
    """Return a found window as an axis-aligned box in pixels."""
    _, top, left, bottom, right = found
    return cell * np.array([(left + right) / 2, (top + bottom) / 2, right - left, bottom - top, 0])
