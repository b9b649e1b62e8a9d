"""Convolutions of (images, height, width, channels) float32 arrays, and their gradients.

All are one matrix product whose left factor is read in place through two tables of offsets.
Copying its patches out for BLAS (im2col) would take longer than the product itself.
"""

import numpy as np

from phm_dask.compiled import kernel
from phm_dask.simd import LANES, load, multiply_add, store_at_least

_ROWS = 6  # of the product that are summed together: as many as AVX2's registers hold
_RUN = 256  # places whose inputs stay in the nearest cache while a weight gradient is summed


@kernel
def convolve(
    inputs: np.ndarray, weights: np.ndarray, biases: np.ndarray, stride: int, relu: bool
) -> np.ndarray:
    """Apply (side, side, channels, filters) weights, without padding. 16 divides the filters."""
    places, taps, height, width = _offsets(inputs, len(weights), stride)
    outputs = np.empty((len(inputs), height, width, len(biases)), np.float32)
    floor = np.float32(0 if relu else -np.inf)
    _product(
        inputs.reshape(-1), places, taps, weights.reshape(-1), biases, floor, outputs.reshape(-1)
    )
    return outputs


@kernel
def weight_gradient(inputs: np.ndarray, errors: np.ndarray, side: int, stride: int) -> np.ndarray:
    """Return the gradient of `convolve`'s weights, given that of its outputs."""
    places, taps, _, _ = _offsets(inputs, side, stride)
    filters, flat = errors.shape[3], inputs.reshape(-1)
    total = np.zeros(len(taps) * filters, np.float32)
    part = np.empty_like(total)
    zeros, floor = np.zeros(filters, np.float32), np.float32(-np.inf)
    for start in range(0, len(places), _RUN):
        some = errors.reshape(-1)[start * filters :]
        _product(flat, taps, places[start : start + _RUN], some, zeros, floor, part)
        total += part
    return total.reshape(side, side, inputs.shape[3], filters)


def input_gradient(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the gradient of the inputs of `convolve` at stride 1. 16 divides their channels."""
    rim, (count, height, width, filters) = len(weights) - 1, errors.shape
    padded = np.zeros((count, height + 2 * rim, width + 2 * rim, filters), np.float32)
    padded[:, rim : rim + height, rim : rim + width] = errors
    flipped = np.ascontiguousarray(weights[::-1, ::-1].swapaxes(2, 3))
    return convolve(padded, flipped, np.zeros(weights.shape[2], np.float32), 1, False)


@kernel
def _offsets(inputs: np.ndarray, side: int, stride: int) -> tuple[np.ndarray, np.ndarray, int, int]:
    """Return where each patch starts, where its values lie from there, and the outputs' shape."""
    count, height, width, channels = inputs.shape
    rows, columns = max((height - side) // stride + 1, 0), max((width - side) // stride + 1, 0)
    places = np.empty((count, rows, columns), np.uint64)
    for n, y, x in np.ndindex(places.shape):
        places[n, y, x] = ((n * height + y * stride) * width + x * stride) * channels
    taps = np.empty((side, side * channels), np.uint64)
    for y, x in np.ndindex(taps.shape):
        taps[y, x] = y * width * channels + x
    return places.reshape(-1), taps.reshape(-1), rows, columns


@kernel
def _product(
    left: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    right: np.ndarray,
    biases: np.ndarray,
    floor: np.float32,
    out: np.ndarray,
) -> None:
    """Set out[r, j] = max(floor, biases[j] + Σ left[rows[r] + columns[k]] · right[k, j])."""
    width, last = len(biases), len(rows) - 1
    for r in range(0, len(rows), _ROWS):
        # Past the end, the last row is simply computed again.
        r1, r2, r3 = min(r + 1, last), min(r + 2, last), min(r + 3, last)
        r4, r5 = min(r + 4, last), min(r + 5, last)
        a, b, c = left[rows[r] :], left[rows[r1] :], left[rows[r2] :]
        d, e, f = left[rows[r3] :], left[rows[r4] :], left[rows[r5] :]
        for j in range(0, width, LANES):
            s0 = s1 = s2 = s3 = s4 = s5 = load(biases, j)
            for k in range(len(columns)):
                at, weights = columns[k], load(right, k * width + j)
                s0, s1 = multiply_add(a[at], weights, s0), multiply_add(b[at], weights, s1)
                s2, s3 = multiply_add(c[at], weights, s2), multiply_add(d[at], weights, s3)
                s4, s5 = multiply_add(e[at], weights, s4), multiply_add(f[at], weights, s5)
            store_at_least(out, r * width + j, s0, floor)
            store_at_least(out, r1 * width + j, s1, floor)
            store_at_least(out, r2 * width + j, s2, floor)
            store_at_least(out, r3 * width + j, s3, floor)
            store_at_least(out, r4 * width + j, s4, floor)
            store_at_least(out, r5 * width + j, s5, floor)
