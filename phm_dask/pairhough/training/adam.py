"""The Adam optimiser, with decoupled weight decay."""

from collections.abc import Sequence

import numpy as np

from phm_dask.compiled import kernel


class Adam:
    """Changes C-contiguous float32 arrays in place."""

    def __init__(self, parameters: Sequence[np.ndarray], decay: float) -> None:
        self._parameters = [array.reshape(-1) for array in parameters]
        self._moments = [np.zeros((2, array.size), np.float32) for array in parameters]
        self._decay, self._steps = decay, 0

    def step(self, gradients: Sequence[np.ndarray], rate: float) -> None:
        self._steps += 1
        for each, gradient, moments in zip(self._parameters, gradients, self._moments, strict=True):
            _update(each, gradient.reshape(-1), moments, rate, self._decay, self._steps)


@kernel
def _update(
    weights: np.ndarray,
    gradient: np.ndarray,
    moments: np.ndarray,
    rate: float,
    decay: float,
    step: int,
) -> None:
    shrink = np.float32(1 - rate * decay)
    stride = np.float32(rate * np.sqrt(1 - 0.99**step) / (1 - 0.9**step))
    mean, square = moments[0], moments[1]
    for j in range(len(weights)):
        derivative = gradient[j] + np.float32(1e-12)  # or idle units' moments would go denormal
        mean[j] += np.float32(0.1) * (derivative - mean[j])
        square[j] += np.float32(0.01) * (derivative * derivative - square[j])
        spread = np.sqrt(square[j]) + np.float32(1e-4)
        weights[j] = weights[j] * shrink - stride * mean[j] / spread
