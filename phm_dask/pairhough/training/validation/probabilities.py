"""Fitting the probability of a candidate, when some true objects may have no label."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from phm_dask.detection.calibration import Calibration


@dataclass(frozen=True, eq=False)
class PartialLabels(Calibration):
    """A calibration, and the share of the true objects that training had labels for."""

    labelled: float = 1.0


@dataclass(frozen=True)
class Prior:
    """How a column of evidence is weighed where few held-out objects say otherwise."""

    weight: float
    spread: float
    most: float | None = None


@dataclass(frozen=True)
class Priors:
    columns: Mapping[str, Prior]
    bias: float

    @property
    def calibration(self) -> PartialLabels:
        return PartialLabels(np.array([each.weight for each in self.columns.values()]), self.bias)


_BIAS_SPREAD = 1.5
_WRONG_LABELS = 0.005  # so that one wrong label cannot discredit a column


def fit_class_weights(
    evidence: np.ndarray, classes: np.ndarray, priors: Priors, repeats: int = 1
) -> np.ndarray:
    """Fit a softmax to the (objects, classes, columns) evidence of held-out objects."""
    start, each = priors.calibration.weights, priors.columns.values()
    spreads = np.array([column.spread for column in each])
    own = evidence[np.arange(len(classes)), classes]

    spreads = spreads / np.sqrt(repeats)  # repeats of an object are not new evidence

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs, strain = log_softmax(evidence @ weights, axis=1), (weights - start) / spreads
        right = np.exp(logs[np.arange(len(classes)), classes])
        likelihood = right + _WRONG_LABELS
        expected = np.einsum("nc,nck->nk", np.exp(logs), evidence)
        return strain @ strain / 2 - np.log(likelihood).sum(), right / likelihood @ (
            expected - own
        ) + strain / spreads

    bounds = [(0.01, column.most) for column in each]
    return minimize(loss, start, method="L-BFGS-B", jac=True, bounds=bounds).x


def calibrate(
    evidence: np.ndarray, found: np.ndarray, apart: np.ndarray, priors: Priors, repeats: int = 1
) -> PartialLabels:
    """Fit P(labelled object) = labelled · σ(weights · evidence + bias).

    ``found`` marks the candidates on labelled objects, and ``apart`` those far from any.
    """
    prior, each = priors.calibration, priors.columns.values()
    labelled = _labelled_share(prior.log_odds(evidence), found, apart)
    start = np.append(prior.weights, prior.bias)
    spreads = np.append([column.spread for column in each], _BIAS_SPREAD)
    bounds = [*((0, column.most) for column in each), (None, None)]
    inputs = np.column_stack([evidence, np.ones(len(evidence))])

    spreads = spreads / np.sqrt(repeats)  # repeats of an object are not new evidence

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        real = expit(inputs @ values).clip(1e-9, 1 - 1e-9)
        likelihood = np.where(found, labelled * real, 1 - labelled * real)
        gradient = np.where(found, -1, 1) * labelled * real * (1 - real) / likelihood
        strain = (values - start) / spreads
        return strain @ strain / 2 - np.log(likelihood).sum(), gradient @ inputs + strain / spreads

    values = minimize(loss, start, method="L-BFGS-B", jac=True, bounds=bounds).x
    return PartialLabels(values[:-1], float(values[-1]), labelled)


def _labelled_share(odds: np.ndarray, found: np.ndarray, apart: np.ndarray) -> float:
    """Estimate how many of the true objects have labels.

    Objects without labels score like those with, so precision is level from the best hits to the
    fair ones, and below 1. Real false positives grow much commoner as the score falls.
    """
    if not found.any():
        return 1.0
    fair, good = np.percentile(odds[found], [20, 55])
    upper, lower = odds >= good, (odds >= fair) & (odds < good)
    precision = [
        (found[band].sum() + 1) / ((found | apart)[band].sum() + 1) for band in (upper, lower)
    ]
    if apart[odds >= fair].sum() < 3 or precision[0] > 0.95 or precision[1] < 0.6 * precision[0]:
        return 1.0
    return float(precision[0])
