"""HOG descriptors of oriented boxes, sampled straight from an image pyramid (section 4.2)."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Self

import cv2
import numpy as np

from phm_dask.compiled import kernel
from phm_dask.features.gradients import Pooling, gradient_histograms
from phm_dask.features.pyramid import Pyramid, halve
from phm_dask.geometry.boxes import Boxes, centres, headings

BINS = 12  # directions on the full circle
CHANNELS = 20  # the directions, their 6 opposite pairs, and local and absolute contrast
_NOISE = 2.0  # grey levels of gradient below which a cell is nearly blank
_BATCH = 256
_TILE = 16  # cells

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
    pyramid = Pyramid.allocate(shapes, "hog")
    np.copyto(pyramid[0], image)
    np.copyto(pyramid[1], cv2.resize(image, None, fx=0.5**0.5, fy=0.5**0.5))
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
    features = np.empty((len(windows), grid.rows, grid.columns, CHANNELS), np.uint8)
    levels, frames = _frames(pyramid, windows, grid, blur)
    for start in range(0, len(windows), _BATCH):
        batch = slice(start, start + _BATCH)
        histograms = _histograms(pyramid, levels[batch], frames[batch], grid)
        _normalise(histograms, np.float32(_NOISE * grid.samples**2), features[batch])
    return features


def describe_image(pyramid: Pyramid, window: Boxes, grid: Grid) -> np.ndarray:
    """Like `describe` for one huge window, but in tiles that fit the cache."""
    tile = Grid(_TILE + 2, _TILE + 2, grid.samples)  # a rim completes the outer cells
    counts = -(-grid.rows // _TILE), -(-grid.columns // _TILE)
    row, column = (np.indices(counts).reshape(2, -1) + 0.5) * _TILE
    cell = window[0, 2] / grid.columns
    offsets = (column - grid.columns / 2 + 1j * (row - grid.rows / 2)) * cell
    middles = centres(window) + offsets * headings(window)
    tiles = np.tile([0, 0, cell * tile.columns, cell * tile.rows, window[0, 4]], (len(middles), 1))
    tiles[:, 0], tiles[:, 1] = middles.real, middles.imag
    cells = _histograms(pyramid, *_frames(pyramid, tiles, tile, 0), tile)[:, 1:-1, 1:-1]
    cells = cells.reshape(*counts, _TILE, _TILE, BINS).swapaxes(1, 2)
    cells = cells.reshape(1, counts[0] * _TILE, -1, BINS)[:, : grid.rows, : grid.columns]
    features = np.empty((1, grid.rows, grid.columns, CHANNELS), np.uint8)
    _normalise(np.ascontiguousarray(cells), np.float32(_NOISE * grid.samples**2), features)
    return features[0]


def _frames(
    pyramid: Pyramid, windows: Boxes, grid: Grid, blur: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """Choose the level at which a step between samples is about one pixel."""
    step_x = windows[:, 2] / (grid.columns * grid.samples)
    step_y = windows[:, 3] / (grid.rows * grid.samples)
    levels = np.rint(np.log2(np.abs(step_x * step_y)) + blur).astype(np.int64)
    levels = np.minimum(np.maximum(levels, 0), len(pyramid.layout) - 1)
    heading = headings(windows)
    frames = np.column_stack([centres(windows), step_x * heading, 1j * step_y * heading])
    return levels, frames * np.exp2(-0.5 * levels)[:, None]


def _histograms(pyramid: Pyramid, levels: np.ndarray, frames: np.ndarray, grid: Grid) -> np.ndarray:
    rows, columns = (_pooling(cells, cells * grid.samples) for cells in (grid.rows, grid.columns))
    return gradient_histograms(pyramid, levels, frames, rows, columns, BINS)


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
def _normalise(histograms: np.ndarray, noise: np.float32, features: np.ndarray) -> None:
    """Divide each cell by the contrast of its 3×3 block, and take square roots."""
    _, rows, columns, _ = histograms.shape
    energy = np.empty((rows + 2, columns + 2), np.float32)
    ratios = np.empty((rows, columns, CHANNELS), np.float32)
    flat = ratios.reshape(-1)
    for n in range(len(histograms)):
        for y in range(rows):
            for x in range(columns):
                total = np.float32(0)
                for b in range(BINS):
                    total += histograms[n, y, x, b]
                energy[y + 1, x + 1] = total
            energy[y + 1, 0], energy[y + 1, columns + 1] = energy[y + 1, 1], energy[y + 1, columns]
        for x in range(columns + 2):
            energy[0, x], energy[rows + 1, x] = energy[1, x], energy[rows, x]
        for y in range(rows):
            for x in range(columns):
                block = np.float32(0)
                for dy in range(3):
                    for dx in range(3):
                        block += energy[y + dy, x + dx]
                own = energy[y + 1, x + 1]
                gain = np.float32(1) / (block / np.float32(12) + own / np.float32(4) + noise)
                for b in range(BINS // 2):
                    one, opposite = histograms[n, y, x, b], histograms[n, y, x, b + BINS // 2]
                    ratios[y, x, b], ratios[y, x, b + BINS // 2] = one * gain, opposite * gain
                    ratios[y, x, BINS + b] = (one + opposite) * gain
                ratios[y, x, CHANNELS - 2] = own * gain * np.float32(0.4)
                ratios[y, x, CHANNELS - 1] = own / (own + np.float32(16) * noise)
        out = features[n].reshape(-1)
        for j in range(len(flat)):
            ratio = abs(flat[j]) if flat[j] < 1 else np.float32(1)
            out[j] = np.uint8(np.int32(np.float32(255) * np.sqrt(ratio)))
