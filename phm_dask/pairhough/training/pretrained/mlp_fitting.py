"""Fitting one member of `FoldMlps` by Adam, for any loss."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from phm_dask.columns import Columns
from phm_dask.pairhough.training.adam import Adam
from phm_dask.seeds import generator

_STEPS, _BATCH = 1500, 256
_UNITS, _RATE, _DECAY, _DROPOUT = 64, 0.005, 0.3, 0.2


@dataclass(frozen=True, eq=False)
class MlpSamples(Columns, ABC):
    """Subclasses add their targets, and the loss."""

    features: np.ndarray  # float16
    folds: np.ndarray

    @abstractmethod
    def errors(self, outputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the gradient of the summed loss, for these rows' outputs."""


def fit_mlp(
    samples: MlpSamples, fold: int, outputs: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the two layers of the member that never sees ``fold``."""
    rng, rows = generator(seed, "mlp", outputs, fold), np.flatnonzero(samples.folds != fold)
    some = samples.features[:: len(samples) // 20_000 + 1].astype(np.float32)
    mean, spread = some.mean(axis=0), some.std(axis=0)
    scale = 1 / (spread + 0.1 * spread.mean() + 1e-3)  # nearly constant features must not dominate
    hidden, output = (
        rng.normal(0, (3 * before) ** -0.5, (before + 1, after)).astype(np.float32)
        for before, after in ((len(mean), _UNITS), (_UNITS, outputs))
    )
    adam, inputs = Adam([hidden, output], _DECAY), np.ones((_BATCH, len(hidden)), np.float32)
    keep = (rng.random((8 * _BATCH, len(mean))) > _DROPOUT) * scale / np.float32(1 - _DROPOUT)
    for step in range(_STEPS if len(rows) else 0):
        batch = rng.choice(rows, _BATCH)
        masks = keep[rng.integers(len(keep) - _BATCH) :][:_BATCH]
        inputs[:, :-1] = (samples.features[batch] - mean) * masks
        gradient = gradients(hidden, output, inputs, samples, batch)
        adam.step(gradient, _RATE * min((step + 1) / 200, 1.01 - step / _STEPS))
    hidden[:-1] *= scale[:, None]
    hidden[-1] -= mean.astype(float) @ hidden[:-1]
    return hidden, output


def gradients(
    hidden: np.ndarray,
    output: np.ndarray,
    inputs: np.ndarray,
    samples: MlpSamples,
    rows: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each layer's gradient of the summed loss. The last of the ``inputs`` is 1."""
    units = np.maximum(inputs @ hidden, 0)
    errors = samples.errors(units @ output[:-1] + output[-1], rows)
    errors = np.where(np.abs(errors) > 1e-6, errors, 0)  # denormal numbers are slow
    of_output = np.vstack([units.T @ errors, errors.sum(axis=0)])
    return inputs.T @ (errors @ output[:-1].T * (units > 0)), of_output
