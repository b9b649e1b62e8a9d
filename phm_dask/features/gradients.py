"""Histograms of gradient direction over rotated patches: the core of both SIFT and HOG.

Patches are taken 16 at a time, one in each lane of a vector. All have their samples and cells in
the same places, so only the look-ups of pixels are not vectorised.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from phm_dask.compiled import inline, kernel
from phm_dask.features.pyramid import Pyramid
from phm_dask.simd import (
    LANES,
    Vector,
    every,
    floats,
    full,
    gather_pairs,
    integers,
    load,
    maximum,
    minimum,
    sqrt,
    store,
    tiled,
    where,
)

f32 = np.float32
_BINS_AT_ONCE = 4  # their sums stay in registers
_WIDE = _BINS_AT_ONCE * LANES


@dataclass(frozen=True, eq=False)
class Pooling:
    """How the samples along one axis of a patch are shared between neighbouring cells."""

    cells: int
    first: np.ndarray  # per sample, the lower of its two cells, counted from 1; 0 is outside
    weights: np.ndarray  # (samples, 2): its share in that cell and in the next

    @classmethod
    def linear(cls, cells: int, samples: int, taper: float = math.inf) -> Self:
        """Interpolate between cell centres, under a Gaussian of ``taper`` times the patch."""
        along = (np.arange(samples) + 0.5) / samples
        first, upper = np.divmod(along * cells + 0.5, 1)
        if cells == 1:
            first, upper = np.zeros(samples), np.ones(samples)
        window = np.exp(-0.5 * ((along - 0.5) / taper) ** 2)
        weights = np.column_stack([1 - upper, upper]) * window[:, None]
        return cls(cells, first.astype(np.int64), weights.astype(np.float32))

    @cached_property
    def starts(self) -> np.ndarray:
        """The samples from ``starts[c]`` to ``starts[c + 1]`` have c as their lower cell."""
        return np.searchsorted(self.first, np.arange(self.cells + 2))


def gradient_histograms(
    pyramid: Pyramid,
    levels: np.ndarray,
    frames: np.ndarray,
    rows: Pooling,
    columns: Pooling,
    bins: int,
) -> np.ndarray:
    """Return (batches, row cells, column cells, bins, 16 patches) sums of gradient magnitude.

    A frame is three complex numbers in its level's coordinates: the patch's centre, the step to
    the next sample of a row, and the step to the next row. Directions are measured in the patch,
    clockwise from its rows. Samples outside the level repeat its edge. ``bins`` is 8, 12, 16, …
    """
    histograms = np.empty((-(-len(frames) // LANES), rows.cells, columns.cells, bins, LANES), f32)
    frames = np.ascontiguousarray(frames, np.complex64).view(f32)
    poolings = rows.first, rows.weights, columns.starts, columns.weights
    _histograms(pyramid.pixels, pyramid.layout[levels], frames, *poolings, histograms)
    return histograms


def unbatched(batches: np.ndarray, count: int) -> np.ndarray:
    """Turn (batches, ..., 16 patches) into ``count`` flat rows, one for each patch."""
    rows = np.empty((count, math.prod(batches.shape[1:-1])), np.uint32)
    unbatch(batches.reshape(len(batches), rows.shape[1], LANES).view(np.uint32), rows)
    return rows.view(batches.dtype)


@kernel
def unbatch(batches: np.ndarray, rows: np.ndarray) -> None:
    """Write (batches, values, 16 patches) at the start of a row for each patch."""
    for n in range(len(rows)):
        for k in range(batches.shape[1]):
            rows[n, k] = batches[np.uint64(n // LANES), k, np.uint64(n % LANES)]


@kernel
def _histograms(
    pixels: np.ndarray,
    layout: np.ndarray,
    frames: np.ndarray,
    row_cells: np.ndarray,
    row_weights: np.ndarray,
    column_starts: np.ndarray,
    column_weights: np.ndarray,
    histograms: np.ndarray,
) -> None:
    """Go row by row. Three rows of samples, with a rim, give one of gradients."""
    _, rows, columns, bins, _ = histograms.shape
    height, width = len(row_weights), len(column_weights)
    frame, level = np.empty((6, LANES), f32), np.empty((3, LANES), np.int32)
    corners, parts = (
        np.empty((width + 2, 2, LANES), np.uint32),
        np.empty((width + 2, 2, LANES), f32),
    )
    samples, gradients = np.empty((3, width + 2, LANES), f32), np.empty((width, 2, LANES), f32)
    sums = np.empty((rows + 2, columns, bins, LANES), f32)  # with a row outside at each end
    centres = np.repeat(np.arange(bins), LANES).astype(f32)
    for batch in range(len(histograms)):
        for lane in range(LANES):
            n = min(batch * LANES + lane, len(frames) - 1)
            for k in range(6):
                frame[k, lane] = frames[n, k]
            for k in range(3):
                level[k, lane] = layout[n, k]
        sums[:] = 0
        for y in range(height + 2):
            _locate(frame, level, y - (height + 1) / 2, corners, parts)
            _interpolate(pixels, corners, parts, samples[y % 3])
            if y >= 2:
                _differentiate(
                    samples[(y + 1) % 3], samples[(y + 2) % 3], samples[y % 3], bins, gradients
                )
                weights, cells = row_weights[y - 2], sums[row_cells[y - 2] :]
                _pool(gradients, centres, column_starts, column_weights, weights, cells)
        inner, out = sums[1:], histograms[batch]
        for at in range(0, out.size, _WIDE):
            store(out, at, load(inner, at, _WIDE))


@inline
def _locate(
    frame: np.ndarray, level: np.ndarray, down: float, corners: np.ndarray, parts: np.ndarray
) -> None:
    """Find the two left pixels around each sample of a row, and the sample's place among the four.

    Levels are at least 2×2.
    """
    first, height, width = (
        load(level, 0, LANES),
        load(level, LANES, LANES),
        load(level, 2 * LANES, LANES),
    )
    right, bottom = floats(width - 1), floats(height - 1)
    x0 = load(frame, 0, LANES) + load(frame, 4 * LANES, LANES) * down - 0.5
    y0 = load(frame, LANES, LANES) + load(frame, 5 * LANES, LANES) * down - 0.5
    dx, dy = load(frame, 2 * LANES, LANES), load(frame, 3 * LANES, LANES)
    across = full(f32((1 - len(corners)) / 2), LANES)
    for at in range(0, corners.size, 2 * LANES):
        x = minimum(maximum(x0 + across * dx, 0), right)  # also catches NaN
        y = minimum(maximum(y0 + across * dy, 0), bottom)
        left, top = minimum(integers(x), width - 2), minimum(integers(y), height - 2)
        corner = first + top * width + left
        store(corners, at, corner)
        store(corners, at + LANES, corner + width)
        store(parts, at, x - floats(left))
        store(parts, at + LANES, y - floats(top))
        across += 1


@inline
def _interpolate(
    pixels: np.ndarray, corners: np.ndarray, parts: np.ndarray, row: np.ndarray
) -> None:
    for at in range(0, row.size, LANES):
        part_x, part_y = load(parts, 2 * at, LANES), load(parts, 2 * at + LANES, LANES)
        top = _between(gather_pairs(pixels, corners, 2 * at), part_x)
        bottom = _between(gather_pairs(pixels, corners, 2 * at + LANES), part_x)
        store(row, at, top + part_y * (bottom - top))


@inline
def _between(pairs: Vector, part: Vector) -> Vector:
    left, right = floats(every(pairs, 0, 2)), floats(every(pairs, 1, 2))
    return left + part * (right - left)


@inline
def _differentiate(
    north: np.ndarray, row: np.ndarray, south: np.ndarray, bins: int, gradients: np.ndarray
) -> None:
    """Write each gradient's direction, in bins, and its magnitude."""
    for at in range(0, len(gradients) * LANES, LANES):
        gx = load(row, at + 2 * LANES, LANES) - load(row, at, LANES)
        gy = load(south, at + LANES, LANES) - load(north, at + LANES, LANES)
        store(gradients, 2 * at, _turns(gx, gy) * bins)
        store(gradients, 2 * at + LANES, sqrt(gx * gx + gy * gy))


@inline
def _turns(x: Vector, y: Vector) -> Vector:
    """Return atan2(y, x) as a share of the circle in [0, 1], within 0.25°."""
    ax, ay = abs(x), abs(y)
    ratio = minimum(ax, ay) / (maximum(ax, ay) + 1e-12)
    turn = ratio * (0.1685 - 0.0435 * ratio)
    turn = where(ay > ax, 0.25 - turn, turn)
    turn = where(x < 0, 0.5 - turn, turn)
    return where(y < 0, 1 - turn, turn)


@inline
def _pool(
    gradients: np.ndarray,
    centres: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    row_weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Share a row of gradients among directions, and the cells of the first two rows of sums."""
    _, columns, bins, _ = sums.shape
    upper, lower, below = row_weights[0], row_weights[1], columns * bins * LANES
    for first in range(0, bins, _BINS_AT_ONCE):
        centre = load(centres, first * LANES, _WIDE)
        wrap = f32(bins if first else bins - 1)  # the first bin also takes the end of the circle
        left = zero = full(f32(0), _WIDE)
        for column in range(columns + 1):
            right = zero
            for x in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
                at = np.int64(x) * 2 * LANES
                place, magnitude = load(gradients, at, LANES), load(gradients, at + LANES, LANES)
                place = tiled(where(place > wrap, place - bins, place), _BINS_AT_ONCE)
                magnitude = tiled(magnitude, _BINS_AT_ONCE)
                share = maximum(magnitude - magnitude * abs(place - centre), 0)
                left, right = left + share * weights[x, 0], right + share * weights[x, 1]
            if column:
                at = ((column - 1) * bins + first) * LANES
                store(sums, at, load(sums, at, _WIDE) + left * upper)
                store(sums, at + below, load(sums, at + below, _WIDE) + left * lower)
            left = right
