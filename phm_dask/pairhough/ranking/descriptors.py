"""Box descriptors: what a refiner sees of a box."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from phm_dask.features.hog import Grid, describe
from phm_dask.geometry.boxes import Boxes, padded
from phm_dask.pairhough.working_image import WorkingImage

SHAPE_STEPS = np.linspace(-2.4, 2.4, 16, endpoint=False)  # of log(width / height)
SHAPE_RAMP = 0.6  # the change of that logarithm which takes one step's byte from 0 to 255


class BoxDescriptor(Protocol):
    @property
    def margin(self) -> float:
        """How much of the surroundings it sees; see `padded`."""

    @property
    def length(self) -> int: ...

    def describe(
        self, image: WorkingImage, boxes: Boxes, blur: np.ndarray | float = 0
    ) -> np.ndarray:
        """Return (n, length) bytes. ``blur`` reads that many half octaves coarser."""


@dataclass(frozen=True)
class HogDescriptor:
    """HOG of the box stretched over one grid, and then its shape, which stretching hides."""

    grid: Grid
    margin: float

    @property
    def length(self) -> int:
        return self.grid.length + len(SHAPE_STEPS)

    def describe(
        self, image: WorkingImage, boxes: Boxes, blur: np.ndarray | float = 0
    ) -> np.ndarray:
        cells = describe(image.pyramid, padded(boxes, self.margin), self.grid, blur)
        shape = (np.log(boxes[:, 2:3] / boxes[:, 3:4]) - SHAPE_STEPS) * (255 / SHAPE_RAMP)
        shape = np.minimum(np.maximum(shape, 0), 255).astype(np.uint8)
        return np.hstack([cells.reshape(len(boxes), self.grid.length), shape])
