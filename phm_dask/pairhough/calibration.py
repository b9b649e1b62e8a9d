"""From a candidate's evidence to the probability that it is an object."""

from dataclasses import dataclass

import numpy as np

from phm_dask.columns import Columns
from phm_dask.geometry.boxes import Boxes

EVIDENCE = (
    "SVM margin",
    "network log-odds",
    "log density of votes",
    "log size, where unusually small",
)


@dataclass(frozen=True, eq=False)
class Candidates(Columns):
    """Boxes that reached the end of ranking."""

    boxes: Boxes
    classes: np.ndarray
    certainty: np.ndarray  # of the class, given that there is an object
    evidence: np.ndarray  # (n, len(EVIDENCE))


@dataclass(frozen=True, eq=False)
class Calibration:
    """A logistic model. ``labelled`` is the share of true objects that training had labels for."""

    weights: np.ndarray
    bias: float
    labelled: float = 1.0

    def log_odds(self, evidence: np.ndarray) -> np.ndarray:
        return evidence @ self.weights + self.bias

    def probability(self, evidence: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -self.log_odds(evidence)))
