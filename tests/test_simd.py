import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from phm_dask import simd
from phm_dask.simd import LANES, load, store

checked = numba.njit(boundscheck=True)
TWO = 2 * LANES
RNG = np.random.default_rng(0)
A, B = RNG.standard_normal((2, TWO), np.float32)


def applied(function, a=A, b=B, length=TWO, dtype=np.float32):
    """Return a function of two vectors as an array."""
    compiled, out = checked(function), np.zeros(length, dtype)
    checked(lambda a, b, out: store(out, 0, compiled(load(a, 0, TWO), load(b, 0, TWO))))(a, b, out)
    return out


@checked
def copy(values, source, out, target):
    store(out, target, load(values, source, LANES))


def test_arithmetic_works_lane_by_lane_and_with_numbers():
    def formula(a, b):
        a += 2
        return (1 - a) * b / (abs(b) + 0.5) - 3 * a

    np.testing.assert_allclose(applied(formula), formula(A.copy(), B), atol=1e-5)


def test_choices_equal_numpy():
    def formula(a, b):
        root = simd.sqrt(simd.maximum(a, 0))
        return simd.where((a > b) & (b >= -1) | (a <= -1), root, 7) + simd.minimum(a, b)

    chosen = np.where((A > B) & (B >= -1) | (A <= -1), np.sqrt(A.clip(0)), 7)
    np.testing.assert_allclose(applied(formula), chosen + np.minimum(A, B), atol=1e-5)


def test_limits_replace_nan():
    nans = np.full(TWO, np.nan, np.float32)
    np.testing.assert_array_equal(applied(lambda a, b: simd.maximum(a, b), nans), B)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda a, _: simd.every(a, 2, 3), A[2::3]),
        (lambda a, _: simd.tiled(a, 2), np.tile(A, 2)),
        (lambda a, _: simd.interleaved(a), A.reshape(2, LANES).T.ravel()),
        (lambda a, _: simd.floats(simd.integers(9 * a)), np.trunc(9 * A)),
    ],
)
def test_lanes_are_reordered_and_converted(function, expected):
    np.testing.assert_array_equal(applied(function, length=len(expected)), expected)


def test_a_fraction_reads_its_lanes_as_unsigned():
    values = RNG.integers(2**15, size=(2, TWO), dtype=np.int16)
    found = applied(lambda a, b: simd.fraction(a + b, 40_000), *values, dtype=np.uint16)
    np.testing.assert_array_equal(found, values.sum(axis=0) * 40_000 // 2**16)


def test_bits_tell_the_lanes():
    mask = checked(lambda a: simd.bits(load(a, 0, TWO) > 1))(A)
    assert mask == sum(1 << int(lane) for lane in np.flatnonzero(A > 1))
    assert checked(lambda number: simd.lowest_bit(number))(mask) == np.argmax(A > 1)


def test_pairs_are_gathered_within_bounds():
    gather = checked(lambda values, at, out: store(out, 0, simd.gather_pairs(values, at, 1)))
    values, out = np.arange(50, dtype=np.int16), np.zeros(TWO, np.int16)
    indices = RNG.integers(49, size=LANES + 1, dtype=np.uint32)
    gather(values, indices, out)
    np.testing.assert_array_equal(out.reshape(-1, 2), indices[1:, None] + [0, 1])
    with pytest.raises(IndexError):
        gather(values, np.full_like(indices, 49), out)


@pytest.mark.parametrize("processor", ["own", "generic"])
def test_products_of_pairs_are_exact_on_any_processor(processor):
    script = """
import numba, numpy as np
from phm_dask.simd import load, multiply_add, store
values = np.random.default_rng(0).integers(-30000, 30000, (16, 2), np.int16)
out = np.arange(16, dtype=np.int32)
add = lambda v, out: store(out, 0, multiply_add(v[3], load(v, 0, 16), load(out, 0, 16)))
numba.njit(add)(values.view(np.int32).ravel(), out)
assert (out == np.arange(16) + values.astype(int) @ values[3]).all()
"""
    target = {"NUMBA_CPU_NAME": "generic"} if processor == "generic" else {}
    assert subprocess.run([sys.executable, "-c", script], env=os.environ | target).returncode == 0


@pytest.mark.parametrize(("source", "target"), [(0, 0), (3, 5), (LANES, LANES)])
def test_vectors_work_at_any_offset_and_touch_nothing_else(source, target):
    out, expected = B.copy(), B.copy()
    expected[target:][:LANES] = A[source:][:LANES]
    copy(A, source, out, target)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize(("source", "target"), [(LANES + 1, 0), (0, LANES + 1), (-1, 0), (0, -1)])
def test_bounds_checks_cover_both_ends_of_a_vector(source, target):
    with pytest.raises(IndexError):
        copy(A, source, B.copy(), target)


def test_arrays_with_gaps_are_refused():
    with pytest.raises(TypeError, match="contiguous"):
        copy(A[::2], 0, B.copy(), 0)
