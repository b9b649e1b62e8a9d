"""The templates' linear SVMs, by dual coordinate descent straight on the uint8 samples."""

import numpy as np

from phm_dask.compiled import kernel
from phm_dask.pairhough.folds import FOLDS
from phm_dask.pairhough.hog import CHANNELS, Grid
from phm_dask.pairhough.templates import Template
from phm_dask.pairhough.training.samples import Samples
from phm_dask.tweak import tweak

_COST = tweak("svmc", 0.02)  # of the squared hinge loss, for features from 0 to 1
_EPOCHS = 12


def fit_template(samples: Samples, grid: Grid, rng: np.random.Generator) -> Template:
    signs = np.where(samples.classes >= 0, 1, -1).astype(np.float32)
    svms = [
        fit_svm(samples.features, signs, np.flatnonzero(samples.folds != fold), _COST, rng)
        for fold in range(FOLDS)
    ]
    weights = np.array([weights for weights, _ in svms], np.float32)
    biases = np.array([bias for _, bias in svms])
    return Template(weights.reshape(FOLDS, grid.rows, grid.columns, CHANNELS), biases)


def fit_svm(
    features: np.ndarray,
    signs: np.ndarray,
    rows: np.ndarray,
    cost: float,
    rng: np.random.Generator,
    epochs: int = _EPOCHS,
) -> tuple[np.ndarray, float]:
    """Return the weights and bias that separate these rows of bytes, read as shares of 255."""
    weights, duals = np.zeros(features.shape[1] + 1, np.float32), np.zeros(len(signs), np.float32)
    mean = features[rows[:: len(rows) // 500 + 1]].sum(axis=0, dtype=np.float32)
    mean /= max(len(rows[:: len(rows) // 500 + 1]), 1)  # centred samples converge much sooner
    for _ in range(epochs):
        _descend(features, mean, signs, rng.permutation(rows), 0.5 / cost, duals, weights)
    return weights[:-1] / 255, float(weights[-1] * _BIAS_FEATURE - weights[:-1] @ mean / 255)


_BIAS_FEATURE = 3.0


@kernel
def _descend(
    features: np.ndarray,
    mean: np.ndarray,
    signs: np.ndarray,
    order: np.ndarray,
    ridge: float,
    duals: np.ndarray,
    weights: np.ndarray,
) -> None:
    for n in order:
        product, norm = np.float32(0), np.float32(0)
        for j in range(len(mean)):
            value = np.float32(features[n, j]) - mean[j]
            product, norm = product + weights[j] * value, norm + value * value
        slope = signs[n] * (product / 255 + weights[-1] * _BIAS_FEATURE) - 1 + ridge * duals[n]
        change = max(-slope / (norm / 255**2 + _BIAS_FEATURE**2 + ridge), -duals[n])
        if change != 0:
            duals[n] += change
            step = np.float32(change * signs[n] / 255)
            for j in range(len(mean)):
                weights[j] += step * (np.float32(features[n, j]) - mean[j])
            weights[-1] += change * signs[n] * _BIAS_FEATURE
