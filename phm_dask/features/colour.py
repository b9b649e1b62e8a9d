"""The colours in and around oriented boxes: a coarse picture, and soft histograms."""

import math

import numpy as np

from phm_dask.compiled import inline, kernel
from phm_dask.features.octaves import Octaves
from phm_dask.geometry.boxes import Boxes
from phm_dask.simd import LANES, Vector, floats, full, integers, load, maximum, minimum, sqrt, store

SIDE, CELLS = 16, 4  # samples across a window, and cells of the coarse picture
RIM = 2  # samples at each side that count as surroundings
LUMA_BINS, CHROMA_BINS = 3, 5  # the latter on each of two axes
CONTRAST_BINS = 8  # of luma against that of the surroundings
HALF_CHROMA = 0.22  # chroma over luma that reaches half way to the outermost bin
_PICTURE, _JOINT = 3 * CELLS**2, LUMA_BINS * CHROMA_BINS**2
LENGTH = _PICTURE + 2 * _JOINT + CONTRAST_BINS
_STEPS = ((np.arange(SIDE) + 0.5) / SIDE - 0.5).astype(np.float32)  # from the middle, in sides

f32 = np.float32


def describe_colours(octaves: Octaves, windows: Boxes, cameras: np.ndarray) -> np.ndarray:
    """Return (n, LENGTH) bytes. Each window's RGB is first multiplied by its 3×3 camera matrix."""
    samples = np.zeros((-(-len(windows) // LANES), SIDE, SIDE, 3, LANES), np.uint8)
    octave = np.floor(np.log2(windows[:, 2] * windows[:, 3] / SIDE**2) / 2)
    for each in set(octave.tolist()):
        _sample(*octaves.level(2**each), windows, np.flatnonzero(octave == each), samples)
    return _describe(samples, np.array(cameras, f32).reshape(-1, 9))


@kernel
def _sample(
    pixels: np.ndarray, scale: float, windows: Boxes, rows: np.ndarray, samples: np.ndarray
) -> None:
    """Read the nearest pixels of these rows' windows, each into a lane of a batch."""
    height, width, _ = pixels.shape
    flat, places = pixels.reshape(-1), np.empty(SIDE, np.uint32)
    steps = load(_STEPS, 0, SIDE)
    for n in rows:
        x, y, along, across, angle = windows[n]
        cos, sin = math.cos(math.radians(angle)) * scale, math.sin(math.radians(angle)) * scale
        own, lane = samples[n // LANES], np.uint64(n % LANES)
        for j in range(SIDE):
            xs = steps * (along * cos) + (x * scale - _STEPS[j] * across * sin)
            ys = steps * (along * sin) + (y * scale + _STEPS[j] * across * cos)
            column = integers(minimum(maximum(xs, 0), width - 1))
            store(places, 0, 3 * (integers(minimum(maximum(ys, 0), height - 1)) * width + column))
            for i in range(SIDE):
                for band in range(3):
                    own[j, i, band, lane] = flat[np.uint64(places[i] + band)]


@kernel
def _describe(samples: np.ndarray, cameras: np.ndarray) -> np.ndarray:
    out, camera = np.empty((len(cameras), LENGTH), np.uint8), np.zeros((9, LANES), f32)
    sums, lumas = np.empty((LENGTH, LANES), f32), np.empty((SIDE, SIDE, LANES), f32)
    inner, roots = (SIDE - 2 * RIM) ** 2, np.empty((LENGTH, LANES), np.uint8)
    for batch in range(len(samples)):
        first, count = batch * LANES, min(LANES, len(cameras) - batch * LANES)
        for lane in range(count):
            for k in range(9):
                camera[k, lane] = cameras[first + lane, k]
        sums[:], around = 0, full(f32(0), LANES)
        for j in range(SIDE):
            for i in range(SIDE):
                luma, u, v = _opponent(samples[batch, j, i], camera)
                cell = 3 * (j * CELLS // SIDE * CELLS + i * CELLS // SIDE)
                for k, value in enumerate((luma, u, v)):
                    _add(sums, cell + k, value * (CELLS / SIDE) ** 2)
                inside = min(i, j) >= RIM and max(i, j) < SIDE - RIM
                weight = 1 / inner if inside else 1 / (SIDE**2 - inner)
                _add_colour(sums, _PICTURE + _JOINT * inside, luma, u, v, weight)
                store(lumas, (j * SIDE + i) * LANES, luma)
                around += luma * (0 if inside else weight)
        for j in range(RIM, SIDE - RIM):
            for i in range(RIM, SIDE - RIM):
                gap = load(lumas, (j * SIDE + i) * LANES, LANES) - around
                contrast = minimum(maximum(0.5 + 0.6 * gap / (abs(gap) + 0.15), 0), 1)
                for k in range(CONTRAST_BINS):
                    _add(
                        sums, LENGTH - CONTRAST_BINS + k, _share(contrast, k, CONTRAST_BINS) / inner
                    )
        for k in range(LENGTH):
            total = load(sums, k * LANES, LANES)
            store(
                roots, k * LANES, minimum(255 * (total if k < _PICTURE else 2 * sqrt(total)), 255)
            )
        for lane in range(count):
            for k in range(LENGTH):
                out[first + lane, k] = roots[k, lane]
    return out


@inline
def _opponent(rgb: np.ndarray, camera: np.ndarray) -> tuple[Vector, Vector, Vector]:
    """Return luma and two chromas, from 0 to 1. The chromas hardly change with the exposure."""
    r, g, b = _band(rgb, camera[0:]), _band(rgb, camera[3:]), _band(rgb, camera[6:])
    luma, u, v = maximum(r + g + b, 0) / 3, r - g, 0.5 * (r + g) - b
    gain = 0.5 / (maximum(abs(u), abs(v)) + HALF_CHROMA * (luma + 32))
    return luma / 255, 0.5 + u * gain, 0.5 + v * gain


@inline
def _band(rgb: np.ndarray, mix: np.ndarray) -> Vector:
    total = full(f32(0), LANES)
    for at in range(0, 3 * LANES, LANES):
        total += floats(load(rgb, at, LANES)) * load(mix, at, LANES)
    return minimum(total, 255)


@inline
def _share(value: Vector, index: int, bins: int) -> Vector:
    """Return one bin's share of a value from 0 to 1, which the two nearest bins divide."""
    return maximum(1 - abs(value * (bins - 1) - index), 0)


@inline
def _add(sums: np.ndarray, row: int, values: Vector) -> None:
    store(sums, row * LANES, load(sums, row * LANES, LANES) + values)


@inline
def _add_colour(
    sums: np.ndarray, first: int, luma: Vector, u: Vector, v: Vector, weight: float
) -> None:
    for i in range(LUMA_BINS):
        of_luma = _share(luma, i, LUMA_BINS) * weight
        for j in range(CHROMA_BINS):
            of_both = of_luma * _share(u, j, CHROMA_BINS)
            for k in range(CHROMA_BINS):
                row = first + (i * CHROMA_BINS + j) * CHROMA_BINS + k
                _add(sums, row, of_both * _share(v, k, CHROMA_BINS))


def random_cameras(count: int, rng: np.random.Generator, far: float) -> np.ndarray:
    """Return (count, 3, 3) changes of exposure, white balance and saturation.

    A share ``far`` of them is grey, and as many have a strong colour cast.
    """
    roll = rng.random((count, 1))
    balance = rng.normal(0, np.where(roll > 1 - far, 0.25, 0.05), (count, 3))
    gains = np.exp(balance + rng.normal(0, 0.15, (count, 1)))
    saturation = (np.exp(rng.normal(0, 0.2, (count, 1))) * (roll > far))[:, :, None]
    grey = np.tile([0.299, 0.587, 0.114], (3, 1))
    return ((grey + saturation * (np.eye(3) - grey)) * gains[:, None]).astype(f32)
