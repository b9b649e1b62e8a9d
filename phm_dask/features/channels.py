"""Aggregated channel features: gradients, brightness and colour, in small square cells."""

import numpy as np

from phm_dask.compiled import inline, kernel
from phm_dask.simd import (
    LANES,
    Vector,
    every,
    floats,
    full,
    integers,
    interleaved,
    load,
    maximum,
    minimum,
    sqrt,
    store,
)

CELL = 3  # pixels across
# The gradient's strength, and that times the cosine and sine of 1, 2 and 4 times its direction;
# the strength around the cell; brightness, and brightness against the surroundings; two of chroma.
CHANNELS = 12
QUANTUM, MOST = (
    1 / 32,
    127,
)  # the unit of a channel, whose spread is about 1, and its greatest count
LEAST_COLUMNS = LANES
_HARMONICS = 7
_SURROUNDINGS = 5  # cells across
_NOISE = 1.2  # the root of a gradient, in grey levels, below which contrast is not stretched
_HALF_CHROMA = 24.0  # in grey levels: the chroma that gives half of the greatest response
_RUN, _ALL = CELL * LANES, CHANNELS * LANES  # the pixels across 16 cells, and their channels

f32 = np.float32


@kernel
def cell_channels(grey: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """Return (rows, columns, CHANNELS) int16, for at least `LEAST_COLUMNS`.

    ``colour`` has an RGB pixel for each cell. ``grey`` has `CELL` times as many each way, and a
    rim of one pixel.
    """
    rows, columns, _ = colour.shape
    if columns < LEAST_COLUMNS:
        raise ValueError("too few columns of cells")
    reach = _SURROUNDINGS // 2
    sums = np.empty((_SURROUNDINGS, _HARMONICS + 1, columns), f32)  # of the latest rows
    around = np.empty((2, columns + 2 * reach), f32)
    planes, out = np.empty((CHANNELS, LANES), f32), np.empty((rows, columns, CHANNELS), np.int16)
    for y in range(-reach, rows):
        if y + reach < rows:
            _cell_means(grey[CELL * (y + reach) :], sums[(y + reach) % _SURROUNDINGS])
        if y >= 0:
            _sum_rows(sums, y, rows, around)
            for start in range(0, columns, LANES):
                x = min(start, columns - LANES)  # the last run overlaps the one before
                _grey_channels(sums[y % _SURROUNDINGS], around, x, planes)
                _chroma_channels(load(colour, 3 * (y * columns + x), _RUN), planes)
                counts = minimum(maximum(load(planes, 0, _ALL) / QUANTUM, -MOST), MOST)
                rounded = integers(counts + (MOST + 0.5)) - MOST
                store(out, (y * columns + x) * CHANNELS, interleaved(rounded))
    return out


@inline
def _cell_means(grey: np.ndarray, means: np.ndarray) -> None:
    """Write the mean harmonics and the mean grey of the first row of cells. A lane is a cell."""
    columns, stride = means.shape[1], grey.shape[1]
    for start in range(0, columns, LANES):
        x = min(start, columns - LANES)
        roots = c1 = s1 = c2 = s2 = c4 = s4 = greys = full(f32(0), LANES)
        north, row = _five(grey, CELL * x), _five(grey, stride + CELL * x)
        for y in range(CELL):
            south = _five(grey, (y + 2) * stride + CELL * x)
            for dx, dy in (
                (row[2] - row[0], south[1] - north[1]),
                (row[3] - row[1], south[2] - north[2]),
                (row[4] - row[2], south[3] - north[3]),
            ):
                length = sqrt(dx * dx + dy * dy + 1e-3)
                root, cos, sin = sqrt(length), dx / length, dy / length
                roots, c1, s1 = roots + root, c1 + root * cos, s1 + root * sin
                cos, sin = cos * cos - sin * sin, 2 * cos * sin  # doubles the angle
                c2, s2 = c2 + root * cos, s2 + root * sin
                c4, s4 = c4 + root * (cos * cos - sin * sin), s4 + root * (2 * cos * sin)
            greys += row[1] + row[2] + row[3]
            north, row = row, south
        for k, total in enumerate((roots, c1, s1, c2, s2, c4, s4, greys)):
            store(means, k * columns + x, total / CELL**2)


@inline
def _five(grey: np.ndarray, at: int) -> tuple[Vector, ...]:
    """Return a row of each of 16 cells, with the pixel before it and the pixel after."""
    first, last = load(grey, at, _RUN), load(grey, at + 2, _RUN)
    return (
        floats(every(first, 0, CELL)),
        floats(every(first, 1, CELL)),
        floats(every(first, 2, CELL)),
        floats(every(last, 1, CELL)),
        floats(every(last, 2, CELL)),
    )


@inline
def _sum_rows(sums: np.ndarray, y: int, rows: int, around: np.ndarray) -> None:
    """Add up the strengths, and the greys, of the rows around one. The edges are repeated."""
    columns, reach = sums.shape[2], _SURROUNDINGS // 2
    for index, plane in enumerate((0, _HARMONICS)):
        line = around[index]
        for start in range(0, columns, LANES):
            x, total = min(start, columns - LANES), full(f32(0), LANES)
            for row in range(y - reach, y + reach + 1):
                slot = min(max(row, 0), rows - 1) % _SURROUNDINGS
                total += load(sums, (slot * (_HARMONICS + 1) + plane) * columns + x, LANES)
            store(line, reach + x, total)
        for k in range(reach):
            line[k], line[reach + columns + k] = line[reach], line[reach + columns - 1]


@inline
def _grey_channels(means: np.ndarray, around: np.ndarray, x: int, planes: np.ndarray) -> None:
    columns = means.shape[1]
    strength = brightness = full(f32(0), LANES)
    for at in range(x, x + _SURROUNDINGS):
        strength += load(around, at, LANES) / _SURROUNDINGS**2
        brightness += load(around, around.shape[1] + at, LANES) / _SURROUNDINGS**2
    gain = 2.5 / (strength + _NOISE)  # faint objects look like clear ones
    for k in range(_HARMONICS):
        store(planes, k * LANES, load(means, k * columns + x, LANES) * gain - (0 if k else 1.6))
    own = load(means, _HARMONICS * columns + x, LANES)
    store(planes, 7 * LANES, (strength - 3.5) * 0.4)
    store(planes, 8 * LANES, (own - 128) / 96)
    store(planes, 9 * LANES, (own - brightness) * gain * gain * 0.15)


@inline
def _chroma_channels(rgb: Vector, planes: np.ndarray) -> None:
    red, green, blue = floats(every(rgb, 0, 3)), floats(every(rgb, 1, 3)), floats(every(rgb, 2, 3))
    u, v = red - green, 0.5 * (red + green) - blue
    gain = 2.5 / (abs(u) + abs(v) + _HALF_CHROMA)
    store(planes, 10 * LANES, u * gain)
    store(planes, 11 * LANES, v * gain)
