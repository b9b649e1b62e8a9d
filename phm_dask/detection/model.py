"""What tiling, graphs, evaluation and storage need from a fitted model."""

from typing import Protocol, runtime_checkable

import numpy as np

from phm_dask.data.detections import Detections
from phm_dask.data.explanation import Explanation
from phm_dask.data.image import Image
from phm_dask.detection.nms import OverlapLimits
from phm_dask.settings.features import SearchSettings


class Model(Protocol):
    """A fitted model that localises objects in one decoded image."""

    @property
    def labels(self) -> tuple[str, ...]:
        """The class names."""

    @property
    def uses_colour(self) -> bool:
        """Whether images must be decoded in colour, which takes longer than in grey."""

    @property
    def overlap_limits(self) -> OverlapLimits:
        """When two of its detections count as one object."""

    def detect(self, image: Image, search: SearchSettings) -> Detections:
        """Return every candidate, best first."""

    def explain(self, image: Image, search: SearchSettings, min_score: float) -> Explanation:
        """Return the candidates, and the evidence for those that reach ``min_score``."""

    def largest_object(self, search: SearchSettings) -> float:
        """Return the longest side, in pixels, that a detection can have."""

    def summary(self) -> dict[str, str]:
        """Say what training decided, and how good the model is."""


@runtime_checkable
class Classifier(Model, Protocol):
    """A model that also scores whole images."""

    def classify(self, image: Image) -> np.ndarray:
        """Return the probability that the image holds each class."""
