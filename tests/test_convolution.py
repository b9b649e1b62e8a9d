import numpy as np
import pytest

from phm_dask.features.convolution import convolve, input_gradient, weight_gradient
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
    np.testing.assert_array_equal(weight_gradient(inputs, outputs, 3, stride), 0 * weights)


@pytest.mark.parametrize(("shape", "side", "filters", "stride"), CASES)
def test_the_weight_gradient_equals_finite_differences(shape, side, filters, stride):
    rng, inputs, weights, biases = random_layer(shape, side, filters)
    errors = rng.standard_normal(naive.convolve(inputs, weights, biases, stride).shape, np.float32)
    naive.assert_gradient(
        weight_gradient(inputs, errors, side, stride),
        lambda moved: np.vdot(errors, naive.convolve(inputs, moved, biases, stride)),
        weights,
        rng,
    )


@pytest.mark.parametrize(("shape", "side"), [((2, 5, 7, LANES), 3), ((1, 4, 1, 2 * LANES), 1)])
def test_the_input_gradient_equals_finite_differences(shape, side):
    rng, inputs, weights, biases = random_layer(shape, side, LANES)
    errors = rng.standard_normal(naive.convolve(inputs, weights, biases, 1).shape, np.float32)
    naive.assert_gradient(
        input_gradient(errors, weights),
        lambda moved: np.vdot(errors, naive.convolve(moved, weights, biases, 1)),
        inputs,
        rng,
    )
