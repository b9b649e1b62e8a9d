"""Probabilities from scores, fitted on images that the scores were not learned from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_COST = 3.0  # keeps the slope finite, and every score in use, when the classes do not overlap
_LEAST_WEIGHT = 0.05  # more evidence never lowers the probability


@dataclass(frozen=True, eq=False)
class Calibration:
    """A logistic function of one or more scores."""

    weights: np.ndarray
    bias: float

    @classmethod
    def fit(cls, scores: np.ndarray, truth: np.ndarray) -> Self:
        """Fit to (n, scores). Without examples of both kinds, the answer is their share."""
        from sklearn.linear_model import LogisticRegression

        if truth.all() or not truth.any():
            odds = (truth.sum() + 1) / ((~truth).sum() + 1)
            return cls(np.zeros(scores.shape[1]), float(np.log(odds)))
        mean, spread = scores.mean(axis=0), scores.std(axis=0)
        spread[spread == 0] = 1
        logistic = LogisticRegression(C=_COST).fit((scores - mean) / spread, truth)
        weights = np.maximum(logistic.coef_[0], _LEAST_WEIGHT) / spread
        return cls(weights, float(logistic.intercept_[0] - mean @ weights))

    def probability(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -(scores @ self.weights + self.bias)))
