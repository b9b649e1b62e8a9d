"""What the ranker returns."""

from dataclasses import dataclass

import numpy as np

from phm_dask.columns import Columns
from phm_dask.detection.calibration import Calibration
from phm_dask.geometry.boxes import Boxes


@dataclass(frozen=True, eq=False)
class Candidates(Columns):
    """Boxes that reached the end of ranking."""

    boxes: Boxes
    classes: np.ndarray
    certainty: np.ndarray  # of the class, given that there is an object
    evidence: np.ndarray  # (n, columns) for an object, as `Ranker.evidence` names them
    class_evidence: np.ndarray  # (n, classes, columns), as `Ranker.class_evidence` names them

    def scores(self, calibration: Calibration) -> np.ndarray:
        """Return the probability that each is an object of its class."""
        return calibration.probability(self.evidence) * self.certainty


def likeliest(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's best class, and its probability by softmax."""
    return logits.argmax(axis=1), 1 / np.exp(logits - logits.max(axis=1)[:, None]).sum(axis=1)
