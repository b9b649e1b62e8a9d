"""Score calibration: from evidence to a probability. Each method fits it in its own way."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Calibration:
    """A logistic function of (..., len(weights)) evidence."""

    weights: np.ndarray
    bias: float

    def log_odds(self, evidence: np.ndarray) -> np.ndarray:
        return evidence @ self.weights + self.bias

    def probability(self, evidence: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -self.log_odds(evidence)))
