"""Aggregated channel features: gradients, brightness and colour, in small square cells."""

import numpy as np

from phm_dask.compiled import inline, kernel

CELL = 3  # pixels across
# The gradient's strength, and that times the cosine and sine of 1, 2 and 4 times its direction;
# the strength around the cell; brightness, and brightness against the surroundings; two of chroma.
CHANNELS = 12
_HARMONICS = 7
_SURROUNDINGS = 5  # cells across
_NOISE = 1.2  # the root of a gradient, in grey levels, below which contrast is not stretched
_HALF_CHROMA = 24.0  # in grey levels: the chroma that gives half of the greatest response

f32 = np.float32


@kernel
def cell_channels(grey: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """Return (rows, columns, CHANNELS) floats of about unit spread.

    ``colour`` has an RGB pixel for each cell. ``grey`` has `CELL` times as many each way, and a
    rim of one pixel.
    """
    rows, columns, _ = colour.shape
    sums = _cell_sums(grey, rows, columns)
    strength, brightness = _local_mean(sums[0]), _local_mean(sums[_HARMONICS])
    out = np.empty((rows, columns, CHANNELS), f32)
    for y in range(rows):
        for x in range(columns):
            gain = f32(2.5) / (strength[y, x] + f32(_NOISE))  # faint objects look like clear ones
            for k in range(_HARMONICS):
                out[y, x, k] = sums[k, y, x] * gain
            out[y, x, 0] -= f32(1.6)
            own = sums[_HARMONICS, y, x]
            out[y, x, 7] = (strength[y, x] - f32(3.5)) * f32(0.4)
            out[y, x, 8] = (own - f32(128)) * f32(1 / 96)
            out[y, x, 9] = (own - brightness[y, x]) * gain * gain * f32(0.15)
            red, green, blue = f32(colour[y, x, 0]), f32(colour[y, x, 1]), f32(colour[y, x, 2])
            u, v = red - green, f32(0.5) * (red + green) - blue
            gain = f32(2.5) / (abs(u) + abs(v) + f32(_HALF_CHROMA))
            out[y, x, 10], out[y, x, 11] = u * gain, v * gain
    return out


@inline
def _cell_sums(grey: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Return planes of each cell's mean harmonics, and of its mean grey."""
    width = columns * CELL
    sums, line = np.empty((_HARMONICS + 1, rows, columns), f32), np.empty((8, width), f32)
    for row in range(rows):
        line[:] = 0
        for y in range(row * CELL, row * CELL + CELL):
            _add_row(
                grey[y, 1:], grey[y + 1], grey[y + 1, 1:], grey[y + 1, 2:], grey[y + 2, 1:], line
            )
        for k in range(_HARMONICS + 1):
            values, means = line[k], sums[k, row]
            for x in range(columns):
                at = np.uint64(CELL * x)
                total = values[at] + values[at + np.uint64(1)] + values[at + np.uint64(2)]
                means[x] = total * f32(1 / CELL**2)
    return sums


@inline
def _add_row(
    north: np.ndarray,
    west: np.ndarray,
    middle: np.ndarray,
    east: np.ndarray,
    south: np.ndarray,
    line: np.ndarray,
) -> None:
    """Each loop touches few arrays, for with more LLVM gives up on vectorising it."""
    width = line.shape[1]
    work = np.empty((3, width), f32)
    root, cos, sin = work[0], work[1], work[2]
    for x in range(width):
        dx, dy = f32(east[x]) - f32(west[x]), f32(south[x]) - f32(north[x])
        length = np.sqrt(dx * dx + dy * dy + f32(1e-3))
        root[x], cos[x], sin[x] = np.sqrt(length), dx / length, dy / length
    strength, greys = line[0], line[_HARMONICS]
    for x in range(width):
        strength[x] += root[x]
        greys[x] += f32(middle[x])
    for k in range(1, _HARMONICS, 2):
        even, odd = line[k], line[k + 1]
        for x in range(width):
            c, s = cos[x], sin[x]
            even[x] += root[x] * c
            odd[x] += root[x] * s
            cos[x], sin[x] = c * c - s * s, f32(2) * c * s  # doubles the angle


@inline
def _local_mean(plane: np.ndarray) -> np.ndarray:
    """Return the mean around each cell, with the edges repeated."""
    (rows, columns), reach = plane.shape, _SURROUNDINGS // 2
    means, line = np.zeros((rows, columns), f32), np.empty(columns + 2 * reach, f32)
    for y in range(rows):
        line[:] = 0
        inner, mean = line[reach:], means[y]
        for dy in range(-reach, reach + 1):
            values = plane[min(max(y + dy, 0), rows - 1)]
            for x in range(columns):
                inner[x] += values[x]
        line[:reach], line[reach + columns :] = line[reach], line[reach + columns - 1]
        for dx in range(_SURROUNDINGS):
            shifted = line[dx:]
            for x in range(columns):
                mean[x] += shifted[x] * f32(1 / _SURROUNDINGS**2)
    return means
