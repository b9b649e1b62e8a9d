import numba
import numpy as np
import pytest

from phm_dask.simd import LANES, add_outer, load, multiply_add, store_at_least

LENGTH = 2 * LANES


@numba.njit(boundscheck=True)
def fused(values, source, out, target, floor):
    vector = multiply_add(np.float32(3), load(values, source), load(values, 0))
    store_at_least(out, target, vector, np.float32(floor))


@numba.njit(boundscheck=True)
def outer(values, source, out, target):
    add_outer(out, target, np.float32(2), np.float32(-3), values, source)


@pytest.fixture
def arrays():
    return np.random.default_rng(0).standard_normal((2, LENGTH), np.float32)


@pytest.mark.parametrize(("source", "target"), [(0, 0), (3, 5), (LANES, LANES)])
@pytest.mark.parametrize("floor", [0.0, -np.inf])
def test_vectors_work_at_any_offset_and_touch_nothing_else(arrays, source, target, floor):
    values, out = arrays
    expected = out.copy()
    expected[target:][:LANES] = np.maximum(3 * values[source:][:LANES] + values[:LANES], floor)
    fused(values, source, out, target, floor)
    np.testing.assert_allclose(out, expected, atol=1e-5)


@pytest.mark.parametrize(("source", "target"), [(0, 0), (3, 5), (LENGTH - 4, LENGTH - 8)])
def test_an_outer_product_is_added_in_place(arrays, source, target):
    values, out = arrays
    expected = out.copy()
    expected[target:][:8] += np.outer([2, -3], values[source:][:4]).ravel()
    outer(values, source, out, target)
    np.testing.assert_allclose(out, expected, atol=1e-5)


@pytest.mark.parametrize(("source", "target"), [(LANES + 1, 0), (0, LANES + 1), (-1, 0), (0, -1)])
def test_bounds_checks_cover_both_ends_of_a_vector(arrays, source, target):
    with pytest.raises(IndexError):
        fused(arrays[0], source, arrays[1], target, 0.0)


@pytest.mark.parametrize(("source", "target"), [(LENGTH - 3, 0), (0, LENGTH - 7)])
def test_bounds_checks_cover_an_outer_product(arrays, source, target):
    with pytest.raises(IndexError):
        outer(arrays[0], source, arrays[1], target)


def test_other_number_types_are_refused(arrays):
    with pytest.raises(numba.TypingError):
        fused(arrays[0].astype(np.float64), 0, arrays[1], 0, 0.0)
