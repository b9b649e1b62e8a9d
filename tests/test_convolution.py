import numpy as np
import pytest

from phm_dask.features.convolution import (
    MOST_INT16,
    QuantisedLayer,
    convolve,
    input_gradient,
    rounded_product,
    weight_gradient,
)
from phm_dask.simd import LANES
from tests import naive_networks as naive

# Inputs, kernel side, filters and stride. The numbers of places leave every remainder of 6, and
# the last one takes a weight gradient several runs.
CASES = [
    ((1, 3, 3, 1), 3, LANES, 1),
    ((1, 4, 6, 5), 3, LANES, 2),
    ((1, 7, 8, 12), 3, 2 * LANES, 2),
    ((2, 1, 5, LANES), 1, LANES, 1),
    ((1, 2, 14, 3), 2, 3 * LANES, 3),
    ((3, 17, 14, 7), 3, LANES, 1),
]


def sparse(errors):
    """Clear every third place, and return the others out of order."""
    rows = errors.reshape(-1, errors.shape[3])
    rows[1::3] = 0
    active = np.flatnonzero(rows.any(axis=1))[::-1].copy()
    return active, rows[active]


def random_layer(shape, side, filters):
    rng = np.random.default_rng(0)
    shapes = shape, (side, side, shape[3], filters), filters
    return rng, *(rng.standard_normal(each, np.float32) for each in shapes)


@pytest.mark.parametrize(("shape", "side", "filters", "stride"), CASES)
@pytest.mark.parametrize("relu", [False, True])
def test_outputs_equal_the_reference(shape, side, filters, stride, relu):
    _, inputs, weights, biases = random_layer(shape, side, filters)
    expected = naive.convolve(inputs, weights, biases, stride).clip(0 if relu else -np.inf)
    np.testing.assert_allclose(convolve(inputs, weights, biases, stride, relu), expected, atol=1e-4)


@pytest.mark.parametrize("shape", [(0, 5, 5, 4), (1, 2, 9, 4), (2, 9, 1, 4), (1, 0, 0, 4)])
@pytest.mark.parametrize("stride", [1, 2])
def test_inputs_smaller_than_the_kernel_give_no_outputs_and_no_gradient(shape, stride):
    _, inputs, weights, biases = random_layer(shape, 3, LANES)
    outputs = convolve(inputs, weights, biases, stride, True)
    assert outputs.shape == naive.convolve(inputs, weights, biases, stride).shape
    assert not weight_gradient(inputs, *sparse(outputs), 3, stride).any()


@pytest.mark.parametrize(("shape", "side", "filters", "stride"), CASES)
def test_the_weight_gradient_equals_finite_differences(shape, side, filters, stride):
    rng, inputs, weights, biases = random_layer(shape, side, filters)
    errors = rng.standard_normal(naive.convolve(inputs, weights, biases, stride).shape, np.float32)
    naive.assert_gradient(
        weight_gradient(inputs, *sparse(errors), side, stride),
        lambda moved: np.vdot(errors, naive.convolve(inputs, moved, biases, stride)),
        weights,
        rng,
    )


@pytest.mark.parametrize(("shape", "side"), [((2, 5, 7, LANES), 3), ((1, 4, 1, 2 * LANES), 1)])
def test_the_input_gradient_equals_finite_differences(shape, side):
    rng, inputs, weights, biases = random_layer(shape, side, LANES)
    errors = rng.standard_normal(naive.convolve(inputs, weights, biases, 1).shape, np.float32)
    inputs += 0.1 * np.sign(inputs)  # away from the bend of ReLU
    by_filter, gradient = weights.transpose(3, 0, 1, 2).copy(), np.zeros_like(inputs)
    active, rows = input_gradient(inputs.clip(0), *sparse(errors), by_filter)
    gradient.reshape(-1, shape[3])[active] = rows
    naive.assert_gradient(
        gradient,
        lambda moved: np.vdot(errors, naive.convolve(moved.clip(0), weights, biases, 1)),
        inputs,
        rng,
    )


@pytest.mark.parametrize(("side", "filters", "stride"), [(3, LANES, 2), (1, 21, 1)])
@pytest.mark.parametrize("output_quantum", [None, 0.01])
def test_a_quantised_layer_equals_the_reference(side, filters, stride, output_quantum):
    rng, _, weights, biases = random_layer((2, 9, 20, 12), side, filters)
    inputs = rng.integers(-127, 128, (2, 9, 20, 12), np.int16)
    found = QuantisedLayer.of(weights, biases, 1 / 32, 127, output_quantum)(inputs, stride)
    expected = naive.convolve(inputs / 32, weights, biases, stride)
    if output_quantum:
        found, expected = found * output_quantum, expected.clip(0)
    np.testing.assert_allclose(found[..., :filters], expected, atol=0.01)


def test_the_largest_inputs_overflow_no_sum():
    weights, inputs = np.ones((1, 1, 2000, 1)), np.full((1, 1, 1, 2000), MOST_INT16, np.int16)
    found = QuantisedLayer.of(weights, np.zeros(1), 1, MOST_INT16)(inputs)
    assert found[0, 0, 0, 0] == pytest.approx(2000 * MOST_INT16, rel=0.02)


@pytest.mark.parametrize("transposed", [False, True])
def test_a_rounded_product_equals_the_reference(transposed):
    rng = np.random.default_rng(0)
    left = rng.integers(-255, 256, (10, 58), np.int16)
    matrix = left.T if transposed else left
    right = rng.normal(0, 2, (matrix.shape[1], 2 * LANES)).astype(np.float32)
    rounded = np.rint(right * 2**13).clip(-MOST_INT16, MOST_INT16) / 2**13
    found = rounded_product(left, right, 2.0**-13, transposed)
    np.testing.assert_allclose(found, matrix @ rounded, atol=0.01)
