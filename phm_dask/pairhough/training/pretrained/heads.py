"""Fitting the linear heads: softmax regression for the classes, and ridge for the box's deltas."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve
from scipy.optimize import minimize, nnls
from scipy.special import log_softmax

from phm_dask.pairhough.folds import FOLDS
from phm_dask.pairhough.pretrained.rescorer import DELTAS, damped_deltas, head_outputs
from phm_dask.pairhough.training.pretrained.samples import Samples
from phm_dask.pairhough.training.ranking.targets import UNKNOWN

_DELTA_PENALTY = 1.5  # on squared weights, where each part of the descriptor has a variance of 1
_STEPS = 60
_BIAS_INPUT = 0.2  # as large as the main components, so that the optimiser moves both alike
_LEAST_FIT = 0.25  # a box that fits worse learns where its object is, but counts as background
_MOST_BOXES = 6000  # for the ridge, whose time grows with their cube
_MOST_GAIN, _DAMPINGS = 1.5, (0.0, 0.25, 0.5, 0.75, 0.9, 1.0)


@dataclass(frozen=True, eq=False)
class Heads:
    """Member k never saw fold k. The last is their mean, which serves the finished model."""

    weights: np.ndarray  # (FOLDS + 1, outputs, features) float32
    biases: np.ndarray
    damping: float
    mask_gains: np.ndarray

    @classmethod
    def of(cls, members: Sequence[tuple[np.ndarray, np.ndarray]], samples: Samples) -> Self:
        """Scale the deltas to suit held-out objects' best candidates, down to 0 if need be."""
        weights, biases = (np.stack([*own, np.mean(own, 0)]) for own in zip(*members, strict=True))
        seen = samples[samples.leading & (samples.folds < FOLDS)]
        outputs = cls(weights, biases, 0.0, np.zeros(5)).outputs(seen)
        _, damping, (gains, mask_gains) = min(_scaling(outputs, seen, each) for each in _DAMPINGS)
        weights[:, DELTAS] *= gains[:, None]
        biases[:, DELTAS] *= gains
        return cls(weights, biases, damping, mask_gains.round(4))

    def outputs(self, samples: Samples) -> np.ndarray:
        """Answer each sample by the member that never saw it."""
        outputs = head_outputs(samples.features, self.weights, self.biases[:, None])
        return outputs[samples.folds, np.arange(len(samples))]


def _scaling(outputs: np.ndarray, seen: Samples, damping: float) -> tuple[float, float, np.ndarray]:
    """Return the error under a damping, that damping, and the (2, 5) gains of crops and masks."""
    opinions = np.stack([damped_deltas(outputs, damping), seen.mask_deltas])
    gains = np.column_stack(
        [  # The rows of the identity are a ridge penalty.
            nnls(np.vstack([each, np.eye(2)]), np.append(wanted, [0, 0]))[0]
            for each, wanted in zip(opinions.T, seen.deltas.T, strict=True)
        ]
    ).clip(0, _MOST_GAIN)
    misses = (gains[:, None] * opinions).sum(axis=0) - seen.deltas
    return float(np.abs(misses).sum()), damping, gains


def fit_member(
    samples: Samples, fold: int, lengths: Sequence[int], classes: int, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights and biases of both heads, fitted without one fold."""
    samples = samples[(samples.folds != fold) & (samples.classes != UNKNOWN)]
    inputs = samples.features.astype(np.float32)
    mean = inputs.sum(axis=0) / max(len(inputs), 1)
    inputs -= mean
    variances = np.einsum("ij,ij->j", inputs, inputs) / max(len(inputs), 1)
    totals = np.add.reduceat(variances, np.cumsum([0, *lengths[:-1]]))
    scales = np.repeat(1 / np.sqrt(totals + 1e-6), lengths)
    inputs *= scales
    of_classes = _softmax(inputs, samples, classes, penalty)
    fitted = np.hstack([_ridge(inputs, samples.deltas), of_classes])
    weights = np.ascontiguousarray(fitted[:-1].T) * scales
    return weights.astype(np.float32), (fitted[-1] - weights @ mean).astype(np.float32)


def _ridge(inputs: np.ndarray, deltas: np.ndarray) -> np.ndarray:
    """Return (features + 1, 5) weights and biases. There are fewer boxes than features."""
    rows = np.flatnonzero(~np.isnan(deltas[:, 0]))
    rows = rows[:: len(rows) // _MOST_BOXES + 1]
    inputs = inputs[rows]
    gram = inputs @ inputs.T + 1
    gram[np.diag_indices_from(gram)] += _DELTA_PENALTY
    duals = solve(gram, deltas[rows].astype(np.float32), assume_a="pos")
    return np.vstack([inputs.T @ duals, duals.sum(axis=0)])


def _softmax(inputs: np.ndarray, samples: Samples, classes: int, penalty: float) -> np.ndarray:
    """Return (features + 1, classes) weights and biases of the logits against background."""
    fits = np.maximum(samples.fits - _LEAST_FIT, 0) / (1 - _LEAST_FIT)
    wanted = np.column_stack([np.eye(classes)[samples.classes.clip(0)] * fits[:, None], 1 - fits])

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        weights, biases = np.split(values.reshape(-1, classes + 1), [-1])
        logs = log_softmax(inputs @ weights.astype(np.float32) + _BIAS_INPUT * biases, axis=1)
        errors = (np.exp(logs) - wanted).astype(np.float32)
        gradient = (errors.T @ inputs).T + penalty * weights
        total = penalty / 2 * (weights**2).sum() - (wanted * logs).sum()
        return total, np.append(gradient, _BIAS_INPUT * errors.sum(axis=0))

    start = np.zeros((inputs.shape[1] + 1) * (classes + 1))
    found = minimize(loss, start, method="L-BFGS-B", jac=True, options={"maxiter": _STEPS})
    weights = found.x.reshape(-1, classes + 1)
    weights[-1] *= _BIAS_INPUT
    return weights[:, :-1] - weights[:, -1:]
