"""Fitting one of the segmenter's MLPs, by Adam on cross-entropy."""

import numpy as np
from scipy.special import softmax

from phm_dask.pairhough.training.adam import Adam
from phm_dask.pairhough.training.pretrained.cells import Cells
from phm_dask.seeds import generator

_UNITS, _STEPS, _BATCH = 64, 2000, 256
_RATE, _DECAY, _DROPOUT = 0.005, 0.3, 0.2


def fit_layers(cells: Cells, fold: int, classes: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the two layers of the member that never sees ``fold``."""
    rng, rows = generator(seed, "segmenter", fold), np.flatnonzero(cells.folds != fold)
    some = cells.features[:: len(cells) // 20_000 + 1].astype(np.float32)
    mean, scale = some.mean(axis=0), 1 / (some.std(axis=0) + 1e-3)
    hidden, output = (
        rng.normal(0, (3 * inputs) ** -0.5, (inputs + 1, outputs)).astype(np.float32)
        for inputs, outputs in ((len(mean), _UNITS), (_UNITS, classes))
    )
    adam, inputs = Adam([hidden, output], _DECAY), np.ones((_BATCH, len(hidden)), np.float32)
    keep = (rng.random((8 * _BATCH, len(mean))) > _DROPOUT) * scale / np.float32(1 - _DROPOUT)
    for step in range(_STEPS if len(rows) else 0):
        batch = rng.choice(rows, _BATCH)
        masks = keep[rng.integers(len(keep) - _BATCH) :][:_BATCH]
        inputs[:, :-1] = (cells.features[batch] - mean) * masks
        gradient = gradients(hidden, output, inputs, cells.classes[batch])
        adam.step(gradient, _RATE * min((step + 1) / 200, 1.01 - step / _STEPS))
    hidden[:-1] *= scale[:, None]
    hidden[-1] -= mean.astype(float) @ hidden[:-1]
    return hidden, output


def gradients(
    hidden: np.ndarray, output: np.ndarray, inputs: np.ndarray, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each layer's gradient of the summed loss. The last of the ``inputs`` is 1."""
    units = np.maximum(inputs @ hidden, 0)
    errors = softmax(np.pad(units @ output[:-1] + output[-1], ((0, 0), (0, 1))), axis=1)
    errors[np.arange(len(classes)), classes] -= 1  # BACKGROUND is the last column
    errors = np.where(np.abs(errors) > 1e-6, errors, 0)[:, :-1]  # denormal numbers are slow
    of_output = np.vstack([units.T @ errors, errors.sum(axis=0)])
    return inputs.T @ (errors @ output[:-1].T * (units > 0)), of_output
