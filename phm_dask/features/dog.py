"""Difference-of-Gaussian key points: the extrema between the levels of a scale space."""

from typing import Any

import numpy as np

from phm_dask.compiled import inline, kernel
from phm_dask.features.keypoints import Keypoints
from phm_dask.features.pyramid import GREY_LEVEL
from phm_dask.features.scale_space import FIRST_SIGMA, LEVELS, STEPS, gaussian_pyramid
from phm_dask.features.sift import describe, dominant_angles
from phm_dask.settings.features import FeatureSettings
from phm_dask.simd import Vector, bits, load, lowest_bit, maximum, minimum

DEFAULT_CONTRAST = 2.0
_EDGE_RATIO = 12.0  # of principal curvatures, above which a point slides along an edge
_MARGIN = 2
_RUN = 32  # pixels of a row that are tested together
_BLOCK, _MOST_IN_BLOCK = 64, 52  # bounds the points of fine textures, in each octave


def dog_sift(image: np.ndarray, settings: FeatureSettings) -> Keypoints:
    """Find and describe the key points of a grey image."""
    pyramid = gaussian_pyramid(image, settings.fixed_point)
    points = extrema(pyramid.pixels, pyramid.layout, settings.contrast or DEFAULT_CONTRAST)
    x, y, step, strength, octaves = points[_strongest_in_blocks(points, *image.shape)].T
    centres, scales = x + 1j * y, FIRST_SIGMA * np.exp2(step / STEPS)
    levels = (octaves * LEVELS + np.rint(step)).astype(np.int64)
    if settings.upright:
        angles = np.zeros(len(centres), np.float32)
    else:
        angles = dominant_angles(pyramid, levels, centres, scales)
    descriptors = describe(pyramid, levels, centres, scales, angles)
    zoom = np.exp2(octaves)
    xy = np.column_stack([x * zoom, y * zoom])
    return Keypoints(xy, scales * zoom, angles, strength.copy(), descriptors)


@kernel
def _strongest_in_blocks(points: np.ndarray, height: int, width: int) -> np.ndarray:
    """Return the points to keep, by octave, block and strength. Sparse octaves keep their order."""
    rows, columns = height // _BLOCK + 1, width // _BLOCK + 1
    kept, best = (
        np.empty(len(points), np.int64),
        np.empty((rows * columns, _MOST_IN_BLOCK + 1), np.int32),
    )
    first = total = 0
    while first < len(points):
        end, counts = first, np.zeros(rows * columns, np.int64)
        while end < len(points) and points[end, 4] == points[first, 4]:
            end += 1
        sparse = end - first <= _MOST_IN_BLOCK
        for n in range(first, end):
            block = (
                0 if sparse else int(points[n, 1] / _BLOCK) * columns + int(points[n, 0] / _BLOCK)
            )
            place = counts[block]
            while place and not sparse and points[best[block, place - 1], 3] < points[n, 3]:
                best[block, place], place = best[block, place - 1], place - 1
            best[block, place], counts[block] = n, min(counts[block] + 1, _MOST_IN_BLOCK)
        for block in range(len(counts)):
            for place in range(counts[block]):
                kept[total], total = best[block, place], total + 1
        first = end
    return kept[:total]


@kernel
def extrema(pixels: np.ndarray, layout: np.ndarray, contrast: float) -> np.ndarray:
    """Return rows of (x, y, scale step, |response|, octave), each in its octave's pixels."""
    found, least = [], min(contrast, 255) * GREY_LEVEL
    for index in range(len(layout) // LEVELS):
        first, height, width = layout[index * LEVELS]
        flat, area = pixels[first:], height * width
        octave = flat[: LEVELS * area].reshape(LEVELS, height, width)
        for y in range(_MARGIN, height - _MARGIN):
            for step in range(1, STEPS + 1):
                for start in range(_MARGIN, width - _MARGIN, _RUN):
                    lanes = _extreme(flat, step * area + y * width + start, width, area, least)
                    while lanes:
                        x, lanes = start + lowest_bit(lanes), lanes & (lanes - 1)
                        if x < width - _MARGIN:
                            x_, y_, scale, strength = _refined(octave, step, y, x)
                            if strength:
                                found.append((x_, y_, scale, strength, float(index)))
    points = np.empty((len(found), 5), np.float32)
    for i, row in enumerate(found):
        for k in range(5):
            points[i, k] = row[k]
    return points


@inline
def _differences(pixels: np.ndarray, at: int, area: int) -> Vector:
    return load(pixels, at + area, _RUN) - load(pixels, at, _RUN)


@inline
def _extreme(pixels: np.ndarray, at: int, width: int, area: int, contrast: float) -> int:
    """Return a bit for each pixel that beats its 26 neighbours. Of equals, the first wins."""
    value = _differences(pixels, at, area)
    west, north = _differences(pixels, at - 1, area), _differences(pixels, at - width, area)
    high = value > maximum(maximum(west, north), contrast)
    low = value < minimum(minimum(west, north), -contrast)
    for other in (at + 1, at + width, at - area, at + area):
        difference = _differences(pixels, other, area)
        high, low = high & (value >= difference), low & (value <= difference)
    if not bits(high | low):
        return 0
    for level in (at - area, at, at + area):
        for row in (level - width, level, level + width):
            for other in (row - 1, row, row + 1):
                difference = _differences(pixels, other, area)
                high, low = high & (value >= difference), low & (value <= difference)
    return bits(high | low)


@inline
def _difference(octave: np.ndarray, step: int, y: int, x: int) -> Any:
    row, column = np.uint64(y), np.uint64(x)  # unsigned indices need no test for wrapping
    return octave[np.uint64(step + 1), row, column] - octave[np.uint64(step), row, column]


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
    return x + 0.5 + dx, y + 0.5 + dy, s + ds, abs(value) / GREY_LEVEL
