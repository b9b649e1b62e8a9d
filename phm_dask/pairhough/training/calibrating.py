"""Fitting the probability of a candidate, when some true objects may have no label."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from phm_dask.pairhough.calibration import Calibration

# Where few held-out objects say otherwise, the evidence is weighed like this.
WITH_REFINERS = Calibration(np.array([3.5, 1.0, 0.3, 0.05, 0.35]), 1.5)
TEMPLATES_ONLY = Calibration(np.array([3.0, 1.0, 0.3, 0.0, 0.0]), 0.0)
_WEIGHT_SPREAD, _BIAS_SPREAD = np.array([0.9, 0.4, 0.5, 0.15, 0.2]), 1.5
_PROOF = 4.0  # log-likelihood that missing labels must explain before they are believed


def calibrate(evidence: np.ndarray, found: np.ndarray, prior: Calibration) -> Calibration:
    """Fit P(labelled object) = labelled · σ(weights · evidence + bias) (Elkan and Noto's model).

    Missing labels show as a ceiling: even the surest candidates are then often "false".
    """
    start = np.append(prior.weights, prior.bias)
    spreads = np.append(_WEIGHT_SPREAD, _BIAS_SPREAD)
    inputs = np.column_stack([evidence, np.ones(len(evidence))])

    def loss(values: np.ndarray, labelled: float) -> tuple[float, np.ndarray]:
        real = expit(inputs @ values).clip(1e-9, 1 - 1e-9)
        likelihood = np.where(found, labelled * real, 1 - labelled * real)
        slopes = np.where(found, -1, 1) * labelled * real * (1 - real) / likelihood
        strain = (values - start) / spreads
        return strain @ strain / 2 - np.log(likelihood).sum(), slopes @ inputs + strain / spreads

    # Training has no very small objects, but must not conclude that there never are any.
    bounds = [(0, None), (0, None), (0, 1.5), (0, None), (0, None), (None, None)]
    fits = []
    for labelled in (1.0, 0.97, 0.93, 0.88, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1):
        result = minimize(loss, start, (labelled,), "L-BFGS-B", jac=True, bounds=bounds)
        fits.append((result.fun + _PROOF * (labelled < 1), labelled, result.x))
    _, labelled, values = min(fits, key=lambda fit: fit[0])
    return Calibration(values[:-1], float(values[-1]), labelled)
