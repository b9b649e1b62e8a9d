"""Slow, obvious versions of the convolutions and their derivatives, in float64."""

import numpy as np


def convolve(inputs, weights, biases, stride):
    side = len(weights)
    rows, columns = (len(range(0, length - side + 1, stride)) for length in inputs.shape[1:3])
    outputs = np.empty((len(inputs), rows, columns, len(biases)))
    for y, x in np.ndindex(rows, columns):
        patches = inputs[:, y * stride :, x * stride :][:, :side, :side].astype(float)
        outputs[:, y, x] = np.tensordot(patches, weights, 3) + biases
    return outputs


def assert_gradient(gradient, loss, array, rng):
    """Compare with the central differences of ``loss(array)`` along a few random directions."""
    assert gradient.shape == array.shape
    for direction in rng.standard_normal((3, *array.shape)):
        slope = (loss(array + 1e-7 * direction) - loss(array - 1e-7 * direction)) / 2e-7
        assert abs(np.vdot(gradient, direction) - slope) < 1e-3 * np.linalg.norm(gradient)
