"""What the ranker returns."""

from dataclasses import dataclass

import numpy as np

from phm_dask.columns import Columns
from phm_dask.geometry.boxes import Boxes


@dataclass(frozen=True, eq=False)
class Candidates(Columns):
    """Boxes that reached the end of ranking."""

    boxes: Boxes
    classes: np.ndarray
    certainty: np.ndarray  # of the class, given that there is an object
    evidence: np.ndarray  # (n, columns), as `Ranker.evidence` names them
