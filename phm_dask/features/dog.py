"""Difference-of-Gaussian key points, from a pyramid that starts at the image's own resolution.

OpenCV doubles the image to reach fine scales. Starting from a small σ finds as many points in a
quarter of the pixels.
"""

import math
from typing import Any

import cv2
import numpy as np

from phm_dask.compiled import inline, kernel
from phm_dask.features.keypoints import Keypoints
from phm_dask.features.pyramid import Pyramid, halve
from phm_dask.features.sift import describe, dominant_angles
from phm_dask.settings.features import FeatureSettings

STEPS = 3  # searched scales in an octave
LEVELS = STEPS + 3  # blurred images in an octave
FIRST_SIGMA = 0.9
DEFAULT_CONTRAST = 2.0
_CAMERA_SIGMA = 0.5  # the blur that an image is taken to have already
_EDGE_RATIO = 12.0  # of principal curvatures, above which a point slides along an edge
_MARGIN = 2
_STRETCH = 64  # pixels of a row that are ruled out together
_BLOCK, _MOST_IN_BLOCK = 64, 52  # bounds the points of fine textures, in each octave


def dog_sift(image: np.ndarray, settings: FeatureSettings) -> Keypoints:
    """Find and describe the key points of a grey image."""
    pyramid = gaussian_pyramid(image)
    contrast = settings.contrast or DEFAULT_CONTRAST
    found = [
        _strongest_in_blocks(extrema(octave_of(pyramid, octave), contrast))
        for octave in range(len(pyramid.layout) // LEVELS)
    ]
    octaves = np.repeat(np.arange(len(found)), [len(points) for points in found])
    x, y, step, strength = np.concatenate(found).T
    centres, scales = x + 1j * y, FIRST_SIGMA * np.exp2(step / STEPS)
    levels = octaves * LEVELS + np.rint(step).astype(np.int64)
    if settings.upright:
        angles = np.zeros(len(centres), np.float32)
    else:
        angles = dominant_angles(pyramid, levels, centres, scales)
    descriptors = describe(pyramid, levels, centres, scales, angles)
    zoom = np.exp2(octaves, dtype=np.float32)
    xy = np.column_stack([x * zoom, y * zoom])
    return Keypoints(xy, scales * zoom, angles, strength.copy(), descriptors)


def gaussian_pyramid(image: np.ndarray) -> Pyramid:
    """Return ``LEVELS`` levels an octave. Level i has σ = FIRST_SIGMA · 2^(i / STEPS) pixels."""
    height, width = image.shape
    octaves = max(1, int(math.log2(min(height, width) / 6)))
    shapes = [(height >> o, width >> o) for o in range(octaves) for _ in range(LEVELS)]
    pyramid = Pyramid.allocate(shapes, "gaussians")
    np.copyto(pyramid[1], image)
    _blur(pyramid[1], _CAMERA_SIGMA, FIRST_SIGMA, pyramid[0])
    for level in range(1, len(shapes)):
        if level % LEVELS == 0:
            halve(pyramid[level - LEVELS + STEPS], pyramid[level])
        else:
            sigma = FIRST_SIGMA * 2 ** (level % LEVELS / STEPS)
            _blur(pyramid[level - 1], sigma / 2 ** (1 / STEPS), sigma, pyramid[level])
    return pyramid


def octave_of(pyramid: Pyramid, octave: int) -> np.ndarray:
    """Return one octave as a (LEVELS, height, width) array."""
    first, height, width = pyramid.layout[octave * LEVELS]
    return pyramid.pixels[first : first + LEVELS * height * width].reshape(LEVELS, height, width)


def _blur(image: np.ndarray, before: float, after: float, into: np.ndarray) -> None:
    sigma = math.sqrt(after**2 - before**2)
    taps = 2 * round(2.55 * sigma) + 1
    cv2.GaussianBlur(image, (taps, taps), sigma, into, sigma, cv2.BORDER_REPLICATE)


def _strongest_in_blocks(points: np.ndarray) -> np.ndarray:
    if len(points) <= _MOST_IN_BLOCK:
        return points
    column, row = (points[:, :2] / _BLOCK).astype(np.int64).T
    block = row * (column.max() + 1) + column
    order = np.argsort(block * 1024.0 - points[:, 3], kind="stable")  # responses are below 256
    rank = np.arange(len(order)) - np.searchsorted(block[order], block[order])
    return points[order[rank < _MOST_IN_BLOCK]]


@kernel
def extrema(octave: np.ndarray, contrast: float) -> np.ndarray:
    """Return rows of (x, y, scale step, |response|) for the extrema of an octave's differences."""
    _, height, width = octave.shape
    found = []
    flags, least = np.zeros(_STRETCH, np.bool_), np.float32(contrast)
    for y in range(_MARGIN, height - _MARGIN):
        for step in range(1, STEPS + 1):
            for start in range(_MARGIN, width - _MARGIN, _STRETCH):
                stretch = flags[: width - _MARGIN - start]
                if not (
                    _any_strong(octave, step, y, start, len(stretch), least)
                    and _flag_candidates(octave, step, y, start, least, stretch)
                ):
                    continue
                for i in range(len(stretch)):
                    if stretch[i] and _is_extremum(octave, step, y, start + i):
                        point = _refined(octave, step, y, start + i)
                        if point[3] > 0:
                            found.append(point)
    points = np.empty((len(found), 4), np.float32)
    for i, point in enumerate(found):
        for k in range(4):
            points[i, k] = point[k]
    return points


@inline
def _difference(octave: np.ndarray, step: int, y: int, x: int) -> Any:
    row, column = np.uint64(y), np.uint64(x)  # unsigned indices need no test for wrapping
    return octave[np.uint64(step + 1), row, column] - octave[np.uint64(step), row, column]


@inline
def _any_strong(
    octave: np.ndarray, step: int, y: int, start: int, length: int, contrast: np.float32
) -> bool:
    strong = False
    for i in range(length):
        strong |= abs(_difference(octave, step, y, start + i)) > contrast
    return strong


@inline
def _flag_candidates(
    octave: np.ndarray, step: int, y: int, start: int, contrast: np.float32, flags: np.ndarray
) -> bool:
    """Compare pixels with their six nearest neighbours, and tell whether any beat them all."""
    some = False
    for i in range(len(flags)):
        x = start + i
        value = _difference(octave, step, y, x)
        sign = np.float32(1) if value > 0 else np.float32(-1)
        value *= sign
        flags[i] = (
            (value > contrast)
            & (value > sign * _difference(octave, step, y, x - 1))
            & (value >= sign * _difference(octave, step, y, x + 1))
            & (value > sign * _difference(octave, step, y - 1, x))
            & (value >= sign * _difference(octave, step, y + 1, x))
            & (value >= sign * _difference(octave, step - 1, y, x))
            & (value >= sign * _difference(octave, step + 1, y, x))
        )
        some |= flags[i]
    return some


@inline
def _is_extremum(octave: np.ndarray, step: int, y: int, x: int) -> bool:
    value = _difference(octave, step, y, x)
    for s in range(step - 1, step + 2):
        for row in range(y - 1, y + 2):
            for column in range(x - 1, x + 2):
                if (_difference(octave, s, row, column) - value) * value > 0:
                    return False
    return True


@inline
def _refined(octave: np.ndarray, s: int, y: int, x: int) -> tuple[float, float, float, float]:
    """Place an extremum between samples. Points on edges get no strength."""
    value = _difference(octave, s, y, x)
    west, east = _difference(octave, s, y, x - 1), _difference(octave, s, y, x + 1)
    north, south = _difference(octave, s, y - 1, x), _difference(octave, s, y + 1, x)
    finer, coarser = _difference(octave, s - 1, y, x), _difference(octave, s + 1, y, x)
    xx, yy = west + east - 2.0 * value, north + south - 2.0 * value
    xy = _difference(octave, s, y + 1, x + 1) + _difference(octave, s, y - 1, x - 1)
    xy = (xy - _difference(octave, s, y + 1, x - 1) - _difference(octave, s, y - 1, x + 1)) / 4.0
    determinant = xx * yy - xy * xy
    if (xx + yy) ** 2 * _EDGE_RATIO >= (_EDGE_RATIO + 1) ** 2 * determinant:
        return 0.0, 0.0, 0.0, 0.0
    gx, gy = (east - west) / 2.0, (south - north) / 2.0
    dx = min(max((xy * gy - yy * gx) / determinant, -1.0), 1.0)
    dy = min(max((xy * gx - xx * gy) / determinant, -1.0), 1.0)
    bend = finer + coarser - 2.0 * value
    ds = (finer - coarser) / (2.0 * bend) if bend != 0 else 0.0
    return x + 0.5 + dx, y + 0.5 + dy, s + ds, abs(value) * 1.0
