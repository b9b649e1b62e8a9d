"""What is kept of matching: records small enough to gather for a whole data set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from phm_dask.columns import Columns
from phm_dask.evaluation.ground_truth import GEOMETRIES, Geometry
from phm_dask.evaluation.hard_examples import HardExample, hardest

FALSE_POSITIVE, HIT, IGNORED = 0, 1, 2


@dataclass(frozen=True, eq=False)
class DetectionResults(Columns):
    """One row per detection."""

    label: np.ndarray  # its place among the scored classes
    rotation: np.ndarray  # of its image
    score: np.ndarray
    outcome: np.ndarray  # (n, geometries, thresholds) of FALSE_POSITIVE, HIT or IGNORED
    angle_error: np.ndarray  # signed degrees; NaN unless it is a hit at IoU 0.5
    oriented: np.ndarray  # it hit a label that has an angle

    def outcomes(self, geometry: Geometry, threshold: int = 0) -> np.ndarray:
        return self.outcome[:, list(GEOMETRIES).index(geometry), threshold]

    def ranking(self, geometry: Geometry, threshold: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores and hits that count, at the IoU threshold with this index."""
        outcome = self.outcomes(geometry, threshold)
        return self.score[outcome != IGNORED], outcome[outcome != IGNORED] == HIT


@dataclass(frozen=True, eq=False)
class ImageResults(Columns):
    """One row per image and rotation."""

    rotation: np.ndarray
    objects: np.ndarray  # (n, labels) counts, without difficult ones
    difficult: np.ndarray  # (n, labels) counts
    background: np.ndarray  # it has no object of any class
    scores: np.ndarray  # (n, labels) how likely the image is to hold each class
    candidates: np.ndarray  # how many rows of the detections are its own; they lie in this order

    def ranking(self, label: int, against: str) -> tuple[np.ndarray, np.ndarray]:
        """Return scores and which are positive. Images with only difficult objects sit out."""
        positive = self.objects[:, label] > 0
        negative = self.background if against == "background" else self.difficult[:, label] == 0
        return self.scores[positive | negative, label], positive[positive | negative]


@dataclass(frozen=True, eq=False)
class MatchResults:
    """All that is kept of one or more images."""

    detections: DetectionResults
    images: ImageResults
    hard_examples: tuple[HardExample, ...]

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        """Join one or more parts. However they are grouped, the result is the same."""
        return cls(
            DetectionResults.concatenate([part.detections for part in parts]),
            ImageResults.concatenate([part.images for part in parts]),
            hardest(example for part in parts for example in part.hard_examples),
        )
