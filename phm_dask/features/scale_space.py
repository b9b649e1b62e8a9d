"""The Gaussian scale space, from the image's own resolution upwards.

OpenCV doubles the image to reach fine scales. Starting from a small σ finds as many key points in a
quarter of the pixels.
"""

import math
from functools import cache

import numpy as np

from phm_dask.compiled import inline, kernel
from phm_dask.features.pyramid import Pyramid
from phm_dask.simd import every, floats, fraction, load, store

STEPS = 3  # searched scales in an octave
LEVELS = STEPS + 3  # blurred images in an octave
FIRST_SIGMA = 0.9
_CAMERA_SIGMA = 0.5  # the blur that an image is taken to have already
_ONE = 1 << 16  # as `fraction` counts
_RUN = 64  # pixels of a row that are blurred together


def gaussian_pyramid(image: np.ndarray, fixed_point: bool = False) -> Pyramid:
    """Return ``LEVELS`` levels an octave. Level i has σ = FIRST_SIGMA · 2^(i / STEPS) pixels.

    In ``fixed_point`` it takes half the time, and is good to about a fiftieth of a grey level.
    """
    height, width = image.shape
    octaves = max(1, int(math.log2(min(height, width) / 6)))
    shapes = [(height >> o, width >> o) for o in range(octaves) for _ in range(LEVELS)]
    pyramid = Pyramid.allocate(
        [image.shape, *shapes], "gaussians", np.int16 if fixed_point else np.float32
    )
    pyramid.put(0, image)
    _fill(pyramid.pixels, pyramid.layout, *_filters(fixed_point), 0.5 * fixed_point)
    return Pyramid(pyramid.pixels, pyramid.layout[1:])


@cache
def _filters(fixed_point: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the radius of the filter that gives each level, and its taps from the middle out."""
    sigmas = FIRST_SIGMA * np.exp2(np.arange(LEVELS) / STEPS)
    added = np.sqrt(np.diff(sigmas**2, prepend=_CAMERA_SIGMA**2))[:, None]
    radii = np.rint(2.55 * added).astype(np.int64)
    distances = np.arange(radii.max() + 1)
    taps = np.exp(-0.5 * (distances / added) ** 2) * (distances <= radii)
    taps /= 2 * taps.sum(axis=1, keepdims=True) - 1
    if fixed_point:
        taps = np.rint(_ONE * taps)
        taps[:, 0] = _ONE - 2 * taps[:, 1:].sum(axis=1)
    return radii[:, 0].copy(), taps.astype(np.uint16 if fixed_point else np.float32)


@kernel
def _fill(
    pixels: np.ndarray, layout: np.ndarray, radii: np.ndarray, taps: np.ndarray, loss: float
) -> None:
    """Fill all levels after the first, which holds the image.

    Rows are written in order, so what a vector spills into the next ones is soon overwritten.
    ``loss`` is what rounding a product down takes away on average, which is added back.
    """
    line = np.zeros(layout[0, 2] + 3 * _RUN, pixels.dtype)
    for level in range(1, len(layout)):
        first, height, width = layout[level]
        step, out = (level - 1) % LEVELS, pixels[first:]
        if level > 1 and not step:
            source, _, stride = layout[level - LEVELS + STEPS]
            _halve(pixels[source:], stride, height, width, loss, out)
        else:
            own = taps[step, : radii[step] + 1]
            _blur(pixels[layout[level - 1, 0] :], height, width, own, loss, line, out)


@inline
def _halve(
    source: np.ndarray, stride: int, height: int, width: int, loss: float, out: np.ndarray
) -> None:
    for y in range(height):
        for x in range(0, width, _RUN // 2):
            at = 2 * (y * stride + x)
            pairs = floats(load(source, at, _RUN)) + floats(load(source, at + stride, _RUN))
            store(out, y * width + x, (every(pairs, 0, 2) + every(pairs, 1, 2)) * 0.25 + loss)


@inline
def _blur(
    source: np.ndarray,
    height: int,
    width: int,
    taps: np.ndarray,
    loss: float,
    line: np.ndarray,
    out: np.ndarray,
) -> None:
    """Blur down the columns into ``line``, and then along it. The edges are repeated."""
    for y in range(height):
        for x in range(0, width, _RUN):
            total = fraction(load(source, y * width + x, _RUN), taps[0]) + loss * len(taps)
            for k in range(1, len(taps)):
                above, below = max(y - k, 0) * width + x, min(y + k, height - 1) * width + x
                total += fraction(load(source, above, _RUN) + load(source, below, _RUN), taps[k])
            store(line, _RUN + x, total)
        for k in range(1, len(taps)):
            line[_RUN - k], line[_RUN + width - 1 + k] = line[_RUN], line[_RUN + width - 1]
        for x in range(_RUN, _RUN + width, _RUN):
            total = fraction(load(line, x, _RUN), taps[0]) + loss * (len(taps) + 1)
            for k in range(1, len(taps)):
                total += fraction(load(line, x - k, _RUN) + load(line, x + k, _RUN), taps[k])
            store(out, y * width + x - _RUN, total)
