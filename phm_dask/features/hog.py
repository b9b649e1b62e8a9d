"""HOG descriptors of oriented boxes, sampled straight from an image pyramid (section 4.2)."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Self

import cv2
import numpy as np

from phm_dask.compiled import kernel
from phm_dask.features.gradients import Pooling, gradient_histograms, unbatch
from phm_dask.features.pyramid import GREY_LEVEL, Pyramid, halve
from phm_dask.geometry.boxes import Boxes, centres, headings
from phm_dask.simd import LANES, full, interleaved, load, minimum, sqrt, store

BINS = 12  # directions on the full circle
CHANNELS = 20  # the directions, their 6 opposite pairs, and local and absolute contrast
_NOISE = 2.0  # grey levels of gradient below which a cell is nearly blank
_BATCH = 256
_FOUR = 4 * LANES
_TILE, _TILE_RIM = 20, 2  # cells; a rim completes the outer cells and their blocks

_pooling = cache(Pooling.linear)


@dataclass(frozen=True)
class Grid:
    """Cells over a window, each ``samples`` across."""

    rows: int
    columns: int
    samples: int = 4

    @classmethod
    def fitting(cls, aspect: float, cells: int, samples: int = 4) -> Self:
        """Eq. 16 and 17, with L chosen so that any shape gets about ``cells`` cells."""
        elongation = max(aspect, 1 / aspect)
        along = min(round(math.sqrt(cells * elongation)), cells // 2)
        across = max(round(along / elongation), 1)
        return cls(across, along, samples) if aspect > 1 else cls(along, across, samples)

    @property
    def length(self) -> int:
        return self.rows * self.columns * CHANNELS


def hog_pyramid(image: np.ndarray) -> Pyramid:
    """Return levels half an octave apart, valid until this thread next calls this function."""
    if min(image.shape) < 8:
        image = np.pad(image, [(0, 8), (0, 8)], mode="edge")
    shapes = [image.shape, (round(image.shape[0] * 0.5**0.5), round(image.shape[1] * 0.5**0.5))]
    while min(shapes[-2]) >= 8:
        shapes.append((shapes[-2][0] // 2, shapes[-2][1] // 2))
    pyramid = Pyramid.allocate(shapes, "hog", np.int16)
    pyramid.put(0, image)
    pyramid.put(1, cv2.resize(image, None, fx=0.5**0.5, fy=0.5**0.5))
    for level in range(2, len(shapes)):
        halve(pyramid[level - 2], pyramid[level])
    return pyramid


def describe(
    pyramid: Pyramid, windows: Boxes, grid: Grid, blur: np.ndarray | float = 0.0
) -> np.ndarray:
    """Return uint8 (n, rows, columns, CHANNELS) descriptors.

    A negative side mirrors the window. ``blur`` reads from that many levels coarser, as if the
    object were smaller.
    """
    features = np.empty((len(windows), grid.length), np.uint8)
    describe_into(features, pyramid, windows, grid, blur)
    return features.reshape(-1, grid.rows, grid.columns, CHANNELS)


def describe_into(
    features: np.ndarray, pyramid: Pyramid, windows: Boxes, grid: Grid, blur: np.ndarray | float
) -> None:
    """Write flat descriptors at the start of rows of bytes, whose length 4 divides."""
    blur = np.full(len(windows), blur, float)
    counts = grid.columns * grid.samples, grid.rows * grid.samples
    levels, frames = _frames(np.ascontiguousarray(windows), *counts, blur, len(pyramid.layout))
    rows, columns = (_pooling(cells, cells * grid.samples) for cells in (grid.rows, grid.columns))
    noise = np.float32(GREY_LEVEL * _NOISE * grid.samples**2)
    for start in range(0, len(windows), _BATCH):
        batch = slice(start, start + _BATCH)
        histograms = gradient_histograms(pyramid, levels[batch], frames[batch], rows, columns, BINS)
        unbatch(_normalised(histograms, noise), features[batch].view(np.uint32))


def describe_image(pyramid: Pyramid, window: Boxes, grid: Grid) -> np.ndarray:
    """Like `describe` for one huge window, but in tiles that fit the cache."""
    tile = Grid(_TILE + 2 * _TILE_RIM, _TILE + 2 * _TILE_RIM, grid.samples)
    counts = -(-grid.rows // _TILE), -(-grid.columns // _TILE)
    row, column = (np.indices(counts).reshape(2, -1) + 0.5) * _TILE
    cell = window[0, 2] / grid.columns
    offsets = (column - grid.columns / 2 + 1j * (row - grid.rows / 2)) * cell
    middles = centres(window) + offsets * headings(window)
    tiles = np.tile([0, 0, cell * tile.columns, cell * tile.rows, window[0, 4]], (len(middles), 1))
    tiles[:, 0], tiles[:, 1] = middles.real, middles.imag
    cells = describe(pyramid, tiles, tile)[:, _TILE_RIM:-_TILE_RIM, _TILE_RIM:-_TILE_RIM]
    cells = cells.reshape(*counts, _TILE, _TILE, CHANNELS).swapaxes(1, 2)
    return cells.reshape(counts[0] * _TILE, -1, CHANNELS)[: grid.rows, : grid.columns].copy()


@kernel
def _frames(
    windows: Boxes, across: int, down: int, blur: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Of ``count`` levels, choose the one at which a step between samples is about one pixel."""
    levels, frames = np.empty(len(windows), np.int64), np.empty((len(windows), 3), np.complex64)
    for n in range(len(windows)):
        step_x, step_y = windows[n, 2] / across, windows[n, 3] / down
        level = np.rint(math.log2(abs(step_x * step_y)) + blur[n])
        levels[n] = min(level, count - 1) if level > 0 else 0
        zoom, angle = 0.5 ** (levels[n] / 2), math.radians(windows[n, 4])
        heading = complex(math.cos(angle), math.sin(angle)) * zoom
        frames[n, 0] = complex(windows[n, 0], windows[n, 1]) * zoom
        frames[n, 1], frames[n, 2] = step_x * heading, 1j * step_y * heading
    return levels, frames


@cache
def mirror_order(grid: Grid, top_bottom: bool) -> np.ndarray:
    """Return the order in which a flat descriptor's bytes describe the window's mirror image."""
    cells = np.flip(np.arange(grid.length).reshape(grid.rows, -1, CHANNELS), 0 if top_bottom else 1)
    directions = ((0 if top_bottom else BINS // 2) - np.arange(BINS)) % BINS
    axes = BINS + directions[: BINS // 2] % (BINS // 2)
    return cells[..., [*directions, *axes, CHANNELS - 2, CHANNELS - 1]].ravel()


def rotated_channels(features: np.ndarray, angle: float) -> np.ndarray:
    """Return (..., CHANNELS) cells as if their content were rotated clockwise by ``angle``."""
    whole, part = divmod(angle / 360 * BINS, 1)
    moved = [
        (1 - part) * np.roll(bins, int(whole), -1) + part * np.roll(bins, int(whole) + 1, -1)
        for bins in (features[..., :BINS], features[..., BINS:-2])
    ]
    return np.concatenate([*moved, features[..., -2:]], axis=-1)


@kernel
def _normalised(histograms: np.ndarray, noise: np.float32) -> np.ndarray:
    """Divide each cell by the contrast of its 3×3 block, and take square roots.

    Return them in batches, as the histograms are. Each uint32 is the bytes of four channels.
    """
    batches, rows, columns, _, _ = histograms.shape
    features = np.empty((batches, rows * columns * CHANNELS // 4, 4 * LANES), np.uint8)
    energy = np.empty((rows, columns, LANES), np.float32)
    ratios = np.empty((CHANNELS, LANES), np.float32)
    for n in range(batches):
        cells, out = histograms[n], features[n]
        for cell in range(rows * columns):
            total = full(np.float32(0), LANES)
            for b in range(BINS):
                total += load(cells, (cell * BINS + b) * LANES, LANES)
            store(energy, cell * LANES, total)
        for y in range(rows):
            for x in range(columns):
                block, cell = full(np.float32(0), LANES), y * columns + x
                for row in (max(y - 1, 0), y, min(y + 1, rows - 1)):
                    for column in (max(x - 1, 0), x, min(x + 1, columns - 1)):
                        block += load(energy, (row * columns + column) * LANES, LANES)
                own = load(energy, cell * LANES, LANES)
                gain = 1 / (block / 12 + own / 4 + noise)
                for b in range(BINS // 2):
                    one = load(cells, (cell * BINS + b) * LANES, LANES) * gain
                    opposite = load(cells, (cell * BINS + b + BINS // 2) * LANES, LANES) * gain
                    store(ratios, b * LANES, one)
                    store(ratios, (b + BINS // 2) * LANES, opposite)
                    store(ratios, (BINS + b) * LANES, one + opposite)
                store(ratios, (CHANNELS - 2) * LANES, own * gain * 0.4)
                store(ratios, (CHANNELS - 1) * LANES, own / (own + 16 * noise))
                for at in range(0, CHANNELS * LANES, _FOUR):
                    roots = 255 * sqrt(minimum(load(ratios, at, _FOUR), 1))
                    store(out, cell * CHANNELS * LANES + at, interleaved(roots))
    return features.view(np.uint32)
