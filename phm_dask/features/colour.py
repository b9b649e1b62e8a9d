"""The colours in and around oriented boxes: a coarse picture, and soft histograms."""

import numpy as np

from phm_dask.compiled import inline, kernel
from phm_dask.features.octaves import Octaves
from phm_dask.geometry.boxes import Boxes, centres, headings

SIDE, CELLS = 16, 4  # samples across a window, and cells of the coarse picture
RIM = 2  # samples at each side that count as surroundings
LUMA_BINS, CHROMA_BINS = 3, 5  # the latter on each of two axes
CONTRAST_BINS = 8  # of luma against that of the surroundings
HALF_CHROMA = 0.22  # chroma over luma that reaches half way to the outermost bin
_PICTURE, _JOINT = 3 * CELLS**2, LUMA_BINS * CHROMA_BINS**2
LENGTH = _PICTURE + 2 * _JOINT + CONTRAST_BINS

f32 = np.float32


def describe_colours(octaves: Octaves, windows: Boxes, cameras: np.ndarray) -> np.ndarray:
    """Return (n, LENGTH) bytes. Each window's RGB is first multiplied by its 3×3 camera matrix."""
    features = np.empty((len(windows), LENGTH), np.uint8)
    heading, steps = headings(windows), windows[:, 2:4] / SIDE
    frames = np.column_stack([centres(windows), steps[:, 0] * heading, 1j * steps[:, 1] * heading])
    octave = np.floor(np.log2(steps.prod(axis=1)) / 2)
    for each in set(octave.tolist()):
        (pixels, scale), rows = octaves.level(2**each), np.flatnonzero(octave == each)
        _describe(pixels, frames[rows] * scale, cameras[rows], rows, features)
    return features


@kernel
def _describe(
    pixels: np.ndarray, frames: np.ndarray, cameras: np.ndarray, rows: np.ndarray, out: np.ndarray
) -> None:
    height, width, _ = pixels.shape
    sums, lumas = np.empty(LENGTH, f32), np.empty((SIDE, SIDE), f32)
    inner = (SIDE - 2 * RIM) ** 2
    for n in range(len(frames)):
        sums[:], around, camera = 0, f32(0), cameras[n]
        for j in range(SIDE):
            for i in range(SIDE):
                at = (
                    frames[n, 0]
                    + (i + 0.5 - SIDE / 2) * frames[n, 1]
                    + (j + 0.5 - SIDE / 2) * frames[n, 2]
                )
                y, x = min(max(int(at.imag), 0), height - 1), min(max(int(at.real), 0), width - 1)
                luma, u, v = _opponent(pixels[y, x, 0], pixels[y, x, 1], pixels[y, x, 2], camera)
                cell = 3 * (j * CELLS // SIDE * CELLS + i * CELLS // SIDE)
                sums[cell] += luma
                sums[cell + 1] += u
                sums[cell + 2] += v
                inside = min(i, j) >= RIM and max(i, j) < SIDE - RIM
                weight = f32(1 / inner if inside else 1 / (SIDE**2 - inner))
                _add_colour(sums, _PICTURE + _JOINT * inside, luma, u, v, weight)
                lumas[j, i], around = luma, around + (f32(0) if inside else luma * weight)
        for j in range(RIM, SIDE - RIM):
            for i in range(RIM, SIDE - RIM):
                gap = lumas[j, i] - around
                low, share = _bin(f32(0.5) + f32(0.6) * gap / (abs(gap) + f32(0.15)), CONTRAST_BINS)
                sums[LENGTH - CONTRAST_BINS + low] += (1 - share) / inner
                sums[LENGTH - CONTRAST_BINS + low + 1] += share / inner
        for k in range(LENGTH):
            value = sums[k] * (CELLS / SIDE) ** 2 if k < _PICTURE else 2 * np.sqrt(sums[k])
            out[rows[n], k] = np.uint8(min(255 * value, 255))


@inline
def _opponent(red: int, green: int, blue: int, camera: np.ndarray) -> tuple[f32, f32, f32]:
    """Return luma and two chromas, from 0 to 1. The chromas hardly change with the exposure."""
    r = min(
        camera[0, 0] * f32(red) + camera[0, 1] * f32(green) + camera[0, 2] * f32(blue), f32(255)
    )
    g = min(
        camera[1, 0] * f32(red) + camera[1, 1] * f32(green) + camera[1, 2] * f32(blue), f32(255)
    )
    b = min(
        camera[2, 0] * f32(red) + camera[2, 1] * f32(green) + camera[2, 2] * f32(blue), f32(255)
    )
    luma, u, v = max(r + g + b, f32(0)) * f32(1 / 3), r - g, f32(0.5) * (r + g) - b
    gain = f32(0.5) / (max(abs(u), abs(v)) + f32(HALF_CHROMA) * (luma + f32(32)))
    return luma * f32(1 / 255), f32(0.5) + u * gain, f32(0.5) + v * gain


@inline
def _bin(value: f32, bins: int) -> tuple[int, f32]:
    """Return the lower of the two bins around a value from 0 to 1, and the upper one's share."""
    place = min(max(value, f32(0)), f32(0.9999)) * f32(bins - 1)
    return int(place), place - f32(int(place))


@inline
def _add_colour(sums: np.ndarray, first: int, luma: f32, u: f32, v: f32, weight: f32) -> None:
    (i, a), (j, b), (k, c) = _bin(luma, LUMA_BINS), _bin(u, CHROMA_BINS), _bin(v, CHROMA_BINS)
    for di in range(2):
        for dj in range(2):
            at = np.uint64(first + ((i + di) * CHROMA_BINS + j + dj) * CHROMA_BINS + k)
            share = weight * (a if di else f32(1) - a) * (b if dj else f32(1) - b)
            sums[at] += share - share * c
            sums[at + np.uint64(1)] += share * c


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
