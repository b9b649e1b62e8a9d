"""Fitting the probability of a candidate, when some true objects may have no label."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from phm_dask.detection.calibration import Calibration
from phm_dask.pairhough import evidence as columns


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


# Training has no very small objects, but must not conclude that there never are any.
_SMALLNESS = Prior(0.3, 0.5, most=1.5)
WITH_REFINERS = Priors(
    {
        columns.SVM: Prior(3.3, 0.9),
        columns.MLP: Prior(0.4, 0.2),
        columns.PAIR_VOTES: Prior(1.1, 0.4),
        columns.SMALLNESS: _SMALLNESS,
    },
    bias=1.5,
)
TEMPLATES_ONLY = Priors(
    {
        columns.SVM: Prior(3.0, 0.9),
        columns.PAIR_VOTES: Prior(1.0, 0.4),
        columns.SMALLNESS: _SMALLNESS,
    },
    bias=0.0,
)
_BIAS_SPREAD = 1.5


def calibrate(
    evidence: np.ndarray, found: np.ndarray, apart: np.ndarray, priors: Priors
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
