"""Convolutions of (images, height, width, channels) arrays, and their gradients.

All are one matrix product whose left factor is read in place through two tables of offsets.
Copying its patches out for BLAS (im2col) would take longer than the product itself. Training uses
float32. Trained layers are quantised to int16, which halves their time and changes little else.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phm_dask.compiled import kernel
from phm_dask.simd import LANES, floats, full, load, maximum, minimum, multiply_add, store, where

MOST_INT16 = 2**15 - 1
_ROWS = 6  # of the product that are summed together: as many as AVX2's registers hold
_RUN = 256  # places whose inputs stay in the nearest cache while a weight gradient is summed
_RELU, _ANY = (0.0, np.inf), (-np.inf, np.inf)  # limits of outputs


@dataclass(frozen=True, eq=False)
class QuantisedLayer:
    """Takes int16. It gives int16 after ReLU if it has an output quantum, and else float32."""

    panels: np.ndarray  # (filters / 16, taps / 2, 16) int32, each the weights of two taps
    scales: np.ndarray  # of each filter's sums
    biases: np.ndarray
    side: int
    is_hidden: bool

    @classmethod
    def of(
        cls,
        weights: np.ndarray,
        biases: np.ndarray,
        quantum: float,
        most: int,
        output_quantum: float | None = None,
    ) -> Self:
        """Inputs count in units of ``quantum``, up to ``most``.

        They have an even number of channels. Filters of zeros are added up to a multiple of 16.
        """
        missing = -len(biases) % LANES
        flat = np.pad(weights.reshape(-1, len(biases)), [(0, 0), (0, missing)]).astype(float)
        # No weight may pass 16 bits, and no sum 32, even after rounding.
        room = (2**31 - 1) / most - len(flat)
        units = np.maximum(abs(flat).max(axis=0) / MOST_INT16, abs(flat).sum(axis=0) / room)
        whole = np.rint(flat / (units + 1e-30)).astype(np.int16)
        pairs = whole.reshape(len(flat) // 2, 2, -1, LANES).transpose(2, 0, 3, 1)
        scales, biases = units * quantum, np.pad(biases, (0, missing))
        if output_quantum:
            scales, biases = scales / output_quantum, biases / output_quantum + 0.5  # rounds
        panels = np.ascontiguousarray(pairs).view(np.int32)[..., 0]
        return cls(
            panels, scales.astype("f4"), biases.astype("f4"), len(weights), bool(output_quantum)
        )

    def __call__(self, inputs: np.ndarray, stride: int = 1) -> np.ndarray:
        (count, height, width, _), side = inputs.shape, self.side
        shape = count, (height - side) // stride + 1, (width - side) // stride + 1, len(self.biases)
        outputs = np.empty(shape, np.int16 if self.is_hidden else np.float32)
        _apply(inputs, self.panels, self.scales, self.biases, side, stride, self.is_hidden, outputs)
        return outputs


@kernel
def _apply(
    inputs: np.ndarray,
    panels: np.ndarray,
    scales: np.ndarray,
    biases: np.ndarray,
    side: int,
    stride: int,
    is_hidden: bool,
    outputs: np.ndarray,
) -> None:
    pairs = inputs.view(np.int32)
    places, taps, _, _ = _offsets(pairs.shape, side, stride)
    left, right, steps = pairs.reshape(-1), panels.reshape(-1), (LANES, len(taps))
    limits = (0.0, float(MOST_INT16)) if is_hidden else _ANY
    _product(left, places, taps, right, steps, scales, biases, limits, outputs.reshape(-1))


@kernel
def convolve(
    inputs: np.ndarray, weights: np.ndarray, biases: np.ndarray, stride: int, relu: bool
) -> np.ndarray:
    """Apply (side, side, channels, filters) weights, without padding. 16 divides the filters."""
    places, taps, height, width = _offsets(inputs.shape, len(weights), stride)
    outputs = np.empty((len(inputs), height, width, len(biases)), np.float32)
    left, right, steps = inputs.reshape(-1), weights.reshape(-1), (len(biases), 1)
    ones, limits = np.ones_like(biases), _RELU if relu else _ANY
    _product(left, places, taps, right, steps, ones, biases, limits, outputs.reshape(-1))
    return outputs


@kernel
def weight_gradient(
    inputs: np.ndarray, active: np.ndarray, errors: np.ndarray, side: int, stride: int
) -> np.ndarray:
    """Return the gradient of `convolve`'s weights.

    That of its outputs is sparse: ``errors`` has a row for each ``active`` place, counted flat.
    """
    places, taps, _, _ = _offsets(inputs.shape, side, stride)
    places, filters, flat = places[active], errors.shape[1], inputs.reshape(-1)
    total = np.zeros(len(taps) * filters, np.float32)
    part = np.empty_like(total)
    zeros, ones = np.zeros(filters, np.float32), np.ones(filters, np.float32)
    for start in range(0, len(places), _RUN):
        some, run = errors.reshape(-1)[start * filters :], places[start : start + _RUN]
        _product(flat, taps, run, some, (filters, 1), ones, zeros, _ANY, part)
        for i in range(len(total)):
            total[i] += part[i]
    return total.reshape(side, side, inputs.shape[3], filters)


@kernel
def input_gradient(
    inputs: np.ndarray, active: np.ndarray, errors: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Take a sparse gradient back through `convolve` at stride 1, and through the ReLU before it.

    ``weights`` is (filters, side, side, channels), and 16 divides the channels.
    """
    (filters, side, _, channels), length = weights.shape, weights[0].size
    places, taps, _, _ = _offsets(inputs.shape, side, 1)
    flipped, zeros = weights.reshape(1, 1, filters, length), np.zeros(length, np.float32)
    patches = convolve(errors.reshape(1, 1, len(errors), filters), flipped, zeros, 1, False)
    rows = np.full(inputs.size // channels, -1)  # of each input place, in the result
    reached, count = np.empty(len(rows), np.int64), 0
    sums = np.empty((len(rows), channels), np.float32)
    for n in range(len(active)):
        for tap in range(0, length, channels):
            at = np.int64(places[active[n]] + taps[tap])
            place = at // channels
            is_new = rows[place] < 0
            if is_new:
                rows[place], reached[count], count = count, place, count + 1
            for k in range(0, channels, LANES):
                own = load(patches, n * length + tap + k, LANES)
                own, target = where(load(inputs, at + k, LANES) > 0, own, 0), rows[place] * channels
                store(sums, target + k, own if is_new else own + load(sums, target + k, LANES))
    return reached[:count], sums[:count]


@kernel
def rounded_product(
    left: np.ndarray, right: np.ndarray, unit: float, transposed: bool
) -> np.ndarray:
    """Return ``left @ right``, or ``left.T @ right``, for int16 and float32 matrices.

    ``right`` is rounded to at most `MOST_INT16` ``unit``s. It has an even number of rows, and a
    multiple of 16 columns.
    """
    count, width = left.shape[int(transposed)], right.shape[1]
    pairs = _paired(left, 1.0) if transposed else left.view(np.int32)
    along, down = np.arange(pairs.shape[1]), np.arange(len(pairs)) * pairs.shape[1]
    rows, columns = (along, down) if transposed else (down, along)
    out, zeros = np.empty((count, width), np.float32), np.zeros(width, np.float32)
    _product(
        pairs.reshape(-1), rows.view(np.uint64), columns.view(np.uint64),
        _paired(right, unit).reshape(-1), (width, 1), zeros + np.float32(unit), zeros, _ANY,
        out.reshape(-1),
    )  # fmt: skip
    return out


@kernel
def _paired(matrix: np.ndarray, unit: float) -> np.ndarray:
    """Round to int16, and join each two rows into one of int32."""
    pairs = np.empty((len(matrix) // 2, matrix.shape[1]), np.int32)
    scale, most = np.float32(1 / unit), np.float32(MOST_INT16)
    for m in range(len(pairs)):
        for j in range(pairs.shape[1]):
            low = np.rint(min(max(np.float32(matrix[2 * m, j]) * scale, -most), most))
            high = np.rint(min(max(np.float32(matrix[2 * m + 1, j]) * scale, -most), most))
            pairs[m, j] = np.int32(low) & 0xFFFF | np.int32(high) << 16
    return pairs


@kernel
def _offsets(
    shape: tuple[int, ...], side: int, stride: int
) -> tuple[np.ndarray, np.ndarray, int, int]:
    """Return where each patch starts, where its values lie from there, and the outputs' shape."""
    count, height, width, channels = shape
    rows, columns = max((height - side) // stride + 1, 0), max((width - side) // stride + 1, 0)
    places = np.empty((count, rows, columns), np.uint64)
    for n, y in np.ndindex(count, rows):
        for x in range(columns):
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
    steps: tuple[int, int],
    scales: np.ndarray,
    biases: np.ndarray,
    limits: tuple[float, float],
    out: np.ndarray,
) -> None:
    """Set out[r, j] = biases[j] + scales[j] · Σ left[rows[r] + columns[k]] · right[k, j], limited.

    ``steps`` lead through ``right`` from one k to the next, and to each 16th j for every j passed.
    """
    width, last = len(biases), len(rows) - 1
    low, high = np.float32(limits[0]), np.float32(limits[1])
    for run in range(0, len(rows), _ROWS * 8):
        for j in range(0, width, LANES):
            scale, bias = load(scales, j, LANES), load(biases, j, LANES)
            for r in range(run, min(run + _ROWS * 8, len(rows)), _ROWS):
                # Past the end, the last row is simply computed again.
                r1, r2, r3 = min(r + 1, last), min(r + 2, last), min(r + 3, last)
                r4, r5 = min(r + 4, last), min(r + 5, last)
                a, b, c = left[rows[r] :], left[rows[r1] :], left[rows[r2] :]
                d, e, f = left[rows[r3] :], left[rows[r4] :], left[rows[r5] :]
                s0 = s1 = s2 = s3 = s4 = s5 = full(left.dtype.type(0), LANES)
                for k in range(len(columns)):
                    at, weights = columns[k], load(right, k * steps[0] + j * steps[1], LANES)
                    s0, s1 = multiply_add(a[at], weights, s0), multiply_add(b[at], weights, s1)
                    s2, s3 = multiply_add(c[at], weights, s2), multiply_add(d[at], weights, s3)
                    s4, s5 = multiply_add(e[at], weights, s4), multiply_add(f[at], weights, s5)
                for row, sums in ((r, s0), (r1, s1), (r2, s2), (r3, s3), (r4, s4), (r5, s5)):
                    values = floats(sums) * scale + bias
                    store(out, row * width + j, minimum(maximum(values, low), high))
