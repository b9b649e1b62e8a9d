"""Platt scaling: probabilities from the scores of held-out images."""

import numpy as np
lazy from sklearn.linear_model import LogisticRegression

from phm_dask.detection.calibration import Calibration

_PENALTY = 1 / 3  # keeps the slope finite, and every score in use, when the classes do not overlap
_MIN_WEIGHT = 0.05  # more evidence never lowers the probability


def fit_platt(scores: np.ndarray, truth: np.ndarray, share: float | None = None) -> Calibration:
    """Fit to (n, scores), sampled from a population in which ``share`` is true.

    Without examples of both kinds, the answer is their share.
    """
    if truth.all() or not truth.any():
        return Calibration(np.zeros(scores.shape[1]), _logit((truth.sum() + 1) / (len(truth) + 2)))
    mean, spread = scores.mean(axis=0), scores.std(axis=0)
    spread[spread == 0] = 1
    logistic = LogisticRegression(alpha=_PENALTY).fit((scores - mean) / spread, truth)
    weights = np.maximum(logistic.coef_[0], _MIN_WEIGHT) / spread
    prior = _logit(share) - _logit(truth.mean()) if share else 0.0
    return Calibration(weights, float(logistic.intercept_[0] - mean @ weights + prior))


def _logit(share: float) -> float:
    return float(np.log(share / (1 - share)))
