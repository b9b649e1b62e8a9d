"""What an evaluation asks."""

from dataclasses import dataclass, field

import numpy as np

from phm_dask.data.thresholds import Thresholds
from phm_dask.errors import PhmError
from phm_dask.metrics.precision import PROTOCOLS, Protocol
from phm_dask.seeds import generator


@dataclass(frozen=True)
class Options:
    protocol: Protocol = "eq19"
    min_score: Thresholds = field(default_factory=Thresholds)  # AP uses every candidate
    rotations: float | None = None  # the step between rotations of each image, in degrees (5.3.1)
    turns_per_image: int | None = None  # a random few of those rotations, to bound the work

    def __post_init__(self) -> None:
        if self.protocol not in tuple(PROTOCOLS):
            raise PhmError(f"the protocol is one of {', '.join(PROTOCOLS)}, not {self.protocol!r}")
        if self.rotations is not None and not 1 <= self.rotations <= 360:
            raise PhmError(f"rotations is a step of 1 to 360 degrees, not {self.rotations:g}")
        if self.turns_per_image is not None and (self.turns_per_image < 1 or not self.rotations):
            raise PhmError("turns per image must be at least 1, and needs a step of rotations")

    @property
    def thresholds(self) -> list[float]:
        """The IoUs at which detections are matched."""
        return np.linspace(0.5, 0.95, 10).tolist() if self.protocol == "coco" else [0.5, 0.75]

    @property
    def angles(self) -> np.ndarray:
        return np.arange(0, 360 - 1e-6, self.rotations or 360.0)

    def angles_of(self, image_number: int) -> np.ndarray:
        """Return one image's angles. They are dealt like shuffled cards, so all are as common."""
        deck = generator(0, "turns").permutation(self.angles)
        hand = self.turns_per_image or len(deck)
        return np.sort(np.roll(deck, -image_number * hand)[:hand])
