"""Linear SVMs with squared hinge loss, by dual coordinate descent straight on the uint8 samples.

On a refiner's 42,000 samples, scikit-learn's LinearSVC reaches the same objective about 50 times
more slowly, because it first copies the bytes into a sparse matrix of doubles.
"""

from collections.abc import Sequence

import numpy as np

from phm_dask.compiled import kernel
from phm_dask.features.hog import CHANNELS
from phm_dask.pairhough.folds import FOLDS
from phm_dask.pairhough.templates import HogTemplate, TemplateGrid
from phm_dask.pairhough.training.ranking.samples import Samples
from phm_dask.pairhough.training.ranking.targets import BACKGROUND
from phm_dask.simd import prefetch

_REGULARITY = 80.0  # C times the number of samples, for features from 0 to 1
_BIAS_FEATURE = 3.0
_WELL_PLACED = 0.65
_VISITS = 120_000  # of samples, over all epochs; several views each get fewer


def fit_view(
    samples: Samples, view: int, folds: Sequence[int], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return each fold's weights and bias, for a view's well-placed boxes against background."""
    positive = (samples.views == view) & (samples.fits > _WELL_PLACED) & (samples.backwards == 0)
    signs = np.where(positive, 1, -1).astype(np.float32)
    used = positive | (samples.classes == BACKGROUND)
    svms, visits = [], int(_VISITS / np.sqrt(max(samples.views.max(initial=0), 0) + 1))
    for fold in folds:
        rows = np.flatnonzero(used & (samples.folds != fold))
        cost, epochs = (
            _REGULARITY / (len(rows) + 1),
            int(np.clip(visits // (len(rows) + 1) + 1, 2, 15)),
        )
        svms.append(fit_svm(samples.features, signs, rows, cost, epochs, rng))
    return np.array([w for w, _ in svms], np.float32), np.array([b for _, b in svms], np.float32)


def fit_template(
    samples: Samples, view: int, grid: TemplateGrid, rng: np.random.Generator
) -> HogTemplate:
    weights, biases = fit_view(samples, view, range(FOLDS), rng)
    return HogTemplate(weights.reshape(FOLDS, grid.rows, grid.columns, CHANNELS), biases, grid.rim)


def fit_svm(
    features: np.ndarray,
    signs: np.ndarray,
    rows: np.ndarray,
    cost: float,
    epochs: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, float]:
    """Return the weights and bias that separate these rows of bytes, read as shares of 255."""
    weights, duals = np.zeros(features.shape[1] + 1, np.float32), np.zeros(len(signs), np.float32)
    some = features[rows[:: len(rows) // 500 + 1]]
    mean = some.sum(axis=0, dtype=np.float32) / max(len(some), 1)  # centring speeds convergence
    for _ in range(epochs):
        _descend(features, mean, signs, rng.permutation(rows), 0.5 / cost, duals, weights)
    return weights[:-1] / 255, float(weights[-1] * _BIAS_FEATURE - weights[:-1] @ mean / 255)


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
    for visit, n in enumerate(order):
        prefetch(features[order[min(visit + 2, len(order) - 1)]])
        product, norm = np.float32(0), np.float32(0)
        for j in range(len(mean)):
            value = np.float32(features[n, j]) - mean[j]
            product, norm = product + weights[j] * value, norm + value * value
        derivative = signs[n] * (product / 255 + weights[-1] * _BIAS_FEATURE) - 1 + ridge * duals[n]
        change = max(-derivative / (norm / 255**2 + _BIAS_FEATURE**2 + ridge), -duals[n])
        if change != 0:
            duals[n] += change
            step = np.float32(change * signs[n] / 255)
            for j in range(len(mean)):
                weights[j] += step * (np.float32(features[n, j]) - mean[j])
            weights[-1] += change * signs[n] * _BIAS_FEATURE
