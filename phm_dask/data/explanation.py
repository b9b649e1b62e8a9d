"""Why a model decided as it did on one image."""

from dataclasses import dataclass, field

import numpy as np

from phm_dask.data.detections import Detections


@dataclass(frozen=True, eq=False)
class Explanation:
    """The evidence behind detections, in the image's pixels. A model fills what it has."""

    detections: Detections  # every candidate, best first
    points: np.ndarray  # (n, 2) centres of the key points or patches
    scales: np.ndarray  # (n,) their σ
    angles: np.ndarray | None = None  # (n,) radians, clockwise on screen
    patch_scores: np.ndarray | None = None  # (n,) each one's evidence: positive is for the class
    # (m, 2, 2) the two ends of each pair that voted for a confident detection
    pairs: np.ndarray = field(default_factory=lambda: np.empty((0, 2, 2)))
    # (v, 3) x, y and weight of each vote for an object's centre
    votes: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
