"""Histograms of gradient direction over rotated patches: the core of both SIFT and HOG."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from phm_dask.compiled import inline, kernel
from phm_dask.features.pyramid import Pyramid
from phm_dask.simd import add_outer, copy_pair

f32 = np.float32
u32 = np.uint32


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


def gradient_histograms(
    pyramid: Pyramid,
    levels: np.ndarray,
    frames: np.ndarray,
    rows: Pooling,
    columns: Pooling,
    bins: int,
) -> np.ndarray:
    """Return (n, row cells, column cells, bins) sums of gradient magnitude.

    A frame is three complex numbers in its level's coordinates: the patch's centre, the step to
    the next sample of a row, and the step to the next row. Directions are measured in the patch,
    clockwise from its rows. Samples outside the level repeat its edge.
    """
    histograms = np.empty((len(frames), rows.cells, columns.cells, bins), np.float32)
    floats = np.ascontiguousarray(frames, np.complex64).view(np.float32)
    across, down, samples, blocks, shares = _schedule(rows, columns)
    layout = pyramid.layout[levels]
    _histograms(pyramid.pixels, layout, floats, across, down, samples, blocks, shares, histograms)
    return histograms


@cache
def _schedule(rows: Pooling, columns: Pooling) -> tuple[np.ndarray, ...]:
    """Return the places of a patch's samples, and the order, block and shares of its gradients.

    The patch is held column by column, with a rim of one sample. A block is the square between
    four cells' centres. Taking the blocks in turn keeps each sum from waiting for the last.
    """
    height, width = len(rows.first), len(columns.first)
    across, down = (
        np.mgrid[: width + 2, : height + 2] - np.reshape([width + 1, height + 1], (2, 1, 1)) / 2
    )
    x, y = np.indices((width, height)).reshape(2, -1)
    blocks = rows.first[y] * (columns.cells + 1) + columns.first[x]
    by_block = np.argsort(blocks, kind="stable")
    ranks = np.arange(len(blocks)) - np.searchsorted(blocks[by_block], blocks[by_block])
    order = by_block[np.argsort(ranks, kind="stable")]
    shares = (rows.weights[y, :, None] * columns.weights[x, None])[order].ravel()
    samples = (x * (height + 2) + y)[order].astype(u32)
    return across.astype(f32), down.astype(f32), samples, blocks[order].astype(u32), shares


@kernel
def _histograms(
    pixels: np.ndarray,
    layout: np.ndarray,
    frames: np.ndarray,
    across: np.ndarray,
    down: np.ndarray,
    samples: np.ndarray,
    blocks: np.ndarray,
    shares: np.ndarray,
    histograms: np.ndarray,
) -> None:
    """Each step is a separate flat loop over the patch, so that all but the look-ups vectorise.

    A block holds, for each direction, what goes to each of its four cells. One vector then adds a
    gradient to two directions of four cells.
    """
    rows, columns, bins = histograms.shape[1:]
    count, stride, length = across.size, across.shape[1], 4 * (bins + 1)
    patch, part_x, part_y = np.empty(count, f32), np.empty(count, f32), np.empty(count, f32)
    corner, lower_bin = np.empty(count, u32), np.empty(count, u32)
    tops, bottoms = np.empty(2 * count, f32), np.empty(2 * count, f32)
    lower, upper = np.empty(count, f32), np.empty(count, f32)
    sums, xs, ys = np.empty((rows + 1) * (columns + 1) * length, f32), across.ravel(), down.ravel()
    for n in range(len(frames)):
        first, level_height, level_width = layout[n, 0], layout[n, 1], layout[n, 2]
        _locate(frames[n], xs, ys, level_height, level_width, corner, part_x, part_y)
        _interpolate(pixels[first:], level_width, corner, part_x, part_y, tops, bottoms, patch)
        _bin_gradients(patch, stride, bins, lower_bin, lower, upper)
        sums[:] = 0
        for i in range(len(samples)):
            at = samples[i]
            add_outer(
                sums, blocks[i] * length + 4 * lower_bin[at], lower[at], upper[at], shares, 4 * i
            )
        for row in range(rows):
            for column in range(columns):
                above = (row * (columns + 1) + column) * length
                below = above + (columns + 1) * length
                for b in range(bins):
                    histograms[n, row, column, b] = _cell_sum(
                        sums, above + 4 * b, below + 4 * b, length
                    )
                histograms[n, row, column, 0] += _cell_sum(
                    sums, above + 4 * bins, below + 4 * bins, length
                )


@inline
def _cell_sum(sums: np.ndarray, above: int, below: int, length: int) -> np.float32:
    """Add up one direction of a cell from the four blocks around it."""
    return (
        sums[u32(above + 3)]
        + sums[u32(above + length + 2)]
        + sums[u32(below + 1)]
        + sums[u32(below + length)]
    )


@inline
def _locate(
    frame: np.ndarray,
    across: np.ndarray,
    down: np.ndarray,
    height: int,
    width: int,
    corner: np.ndarray,
    part_x: np.ndarray,
    part_y: np.ndarray,
) -> None:
    """Find the top-left pixel of each sample. Levels are at least 2×2."""
    x0, y0 = frame[0] - f32(0.5), frame[1] - f32(0.5)
    ax, ay, dx, dy = frame[2], frame[3], frame[4], frame[5]
    right, bottom = f32(width - 1), f32(height - 1)
    for i in range(len(corner)):
        x, y = x0 + across[i] * ax + down[i] * dx, y0 + across[i] * ay + down[i] * dy
        x, y = x if x > 0 else f32(0), y if y > 0 else f32(0)  # also catches NaN
        x, y = x if x < right else right, y if y < bottom else bottom
        left, top = min(np.int32(x), np.int32(width - 2)), min(np.int32(y), np.int32(height - 2))
        corner[i] = u32(top) * u32(width) + u32(left)
        part_x[i], part_y[i] = x - f32(left), y - f32(top)


@inline
def _interpolate(
    pixels: np.ndarray,
    width: int,
    corner: np.ndarray,
    part_x: np.ndarray,
    part_y: np.ndarray,
    tops: np.ndarray,
    bottoms: np.ndarray,
    patch: np.ndarray,
) -> None:
    """Two neighbouring pixels are fetched by one load."""
    for i in range(len(patch)):
        copy_pair(tops, 2 * i, pixels, corner[i])
        copy_pair(bottoms, 2 * i, pixels, corner[i] + width)
    for i in range(len(patch)):
        a, b, c, d = tops[2 * i], tops[2 * i + 1], bottoms[2 * i], bottoms[2 * i + 1]
        top, bottom = a + part_x[i] * (b - a), c + part_x[i] * (d - c)
        patch[i] = top + part_y[i] * (bottom - top)


@inline
def _bin_gradients(
    patch: np.ndarray,
    stride: int,
    bins: int,
    lower_bin: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
) -> None:
    """Share each gradient's magnitude between its two nearest directions."""
    west, east, north, south = (
        patch[1:],
        patch[2 * stride + 1 :],
        patch[stride:],
        patch[stride + 2 :],
    )
    for i in range(len(patch) - 2 * stride - 2):
        gx, gy = east[i] - west[i], south[i] - north[i]
        place = _turns(gx, gy) * f32(bins)
        low = np.int32(place)
        magnitude = np.sqrt(gx * gx + gy * gy)
        upper[i] = magnitude * (place - f32(low))
        lower[i] = magnitude - upper[i]
        lower_bin[i] = low if low < bins else 0


@inline
def _turns(x: np.float32, y: np.float32) -> np.float32:
    """Return atan2(y, x) as a share of the circle in [0, 1], within 0.25°."""
    ax, ay = abs(x), abs(y)
    steep = ay > ax
    ratio = (ax if steep else ay) / ((ay if steep else ax) + f32(1e-12))
    turn = ratio * (f32(0.125) + f32(0.0435) * (f32(1) - ratio))
    turn = f32(0.25) - turn if steep else turn
    turn = f32(0.5) - turn if x < 0 else turn
    return f32(1) - turn if y < 0 else turn
