"""Box descriptors: what a refiner sees of a box."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from phm_dask.compiled import kernel
from phm_dask.features import colour
from phm_dask.features.hog import BINS, Grid, describe_into, mirror_order
from phm_dask.geometry.boxes import Boxes, padded
from phm_dask.pairhough.working_image import WorkingImage

SHAPE_STEPS = np.linspace(-2.4, 2.4, 16, endpoint=False)  # of log(width / height)
SHAPE_RAMP = 0.6  # the change of that logarithm which takes one step's byte from 0 to 255
_STRETCH = 0.15  # of that logarithm in training, as if objects were stouter or slimmer
_FAR_COLOURS = 0.1  # share of training samples in grey, and as many under a strong cast


class BoxDescriptor(Protocol):
    @property
    def margin(self) -> float:
        """How much of the surroundings it sees; see `padded`."""

    @property
    def length(self) -> int: ...

    def describe(
        self, image: WorkingImage, boxes: Boxes, rng: np.random.Generator | None = None
    ) -> np.ndarray:
        """Return (n, length) bytes. With ``rng``, each is as if from another camera."""

    def mirror_order(self, top_bottom: bool) -> np.ndarray:
        """Return the order of the bytes that describes the box's mirror image."""

    @property
    def usual(self) -> np.ndarray:
        """About the mean of each byte, as float32."""

    @property
    def cells(self) -> tuple[int, int]:
        """The rows and columns of HOG cells that it starts with, which training may occlude."""


@dataclass(frozen=True)
class HogDescriptor:
    """HOG of the box stretched over one grid, and then its shape, which stretching hides."""

    grid: Grid
    margin: float

    @property
    def length(self) -> int:
        return self.grid.length + len(SHAPE_STEPS)

    def describe(
        self, image: WorkingImage, boxes: Boxes, rng: np.random.Generator | None = None
    ) -> np.ndarray:
        blur = random_blur(len(boxes), rng) if rng else 0.0
        features = np.empty((len(boxes), self.length), np.uint8)
        describe_into(features, image.pyramid, padded(boxes, self.margin), self.grid, blur)
        shapes = np.log(boxes[:, 2] / boxes[:, 3])
        _end_with(features, shapes + rng.normal(0, _STRETCH, len(boxes)) if rng else shapes)
        return features

    def mirror_order(self, top_bottom: bool) -> np.ndarray:
        return np.append(mirror_order(self.grid, top_bottom), range(self.grid.length, self.length))

    @property
    def usual(self) -> np.ndarray:
        cell = [62] * BINS + [92] * (BINS // 2) + [155, 150]  # follows from the normalisation
        usual = np.full(self.length, 128, np.float32)
        usual[: self.grid.length] = np.tile(cell, self.grid.rows * self.grid.columns)
        return usual

    @property
    def cells(self) -> tuple[int, int]:
        return self.grid.rows, self.grid.columns


@kernel
def _end_with(features: np.ndarray, shapes: np.ndarray) -> None:
    for n, shape in enumerate(shapes):
        end = features[n, -len(SHAPE_STEPS) :]
        for k, step in enumerate(SHAPE_STEPS):
            end[k] = min(max((shape - step) * (255 / SHAPE_RAMP), 0), 255)


def random_blur(count: int, rng: np.random.Generator) -> np.ndarray:
    """Return half octaves such that some boxes are read as if up to 2.4 times smaller."""
    coarser = rng.uniform(0, 2.5, count) * (rng.random(count) < 0.3)
    return rng.uniform(-0.5, 0.5, count) + coarser


@dataclass(frozen=True)
class ColourDescriptor:
    """The colours and brightness of the box, and of its surroundings."""

    margin: float

    length = colour.LENGTH
    cells = (0, 0)

    def describe(
        self, image: WorkingImage, boxes: Boxes, rng: np.random.Generator | None = None
    ) -> np.ndarray:
        cameras = np.broadcast_to(np.eye(3, dtype=np.float32), (len(boxes), 3, 3))
        if rng:
            cameras = colour.random_cameras(len(boxes), rng, _FAR_COLOURS)
        windows = boxes * [1, 1, 1 + self.margin, 1 + self.margin, 1]
        return colour.describe_colours(image.colours, windows, cameras)

    def mirror_order(self, top_bottom: bool) -> np.ndarray:
        picture = np.arange(3 * colour.CELLS**2).reshape(colour.CELLS, colour.CELLS, 3)
        return np.append(np.flip(picture, 0 if top_bottom else 1), range(picture.size, self.length))

    @property
    def usual(self) -> np.ndarray:
        return np.where(np.arange(self.length) < 3 * colour.CELLS**2, 128, 30).astype(np.float32)
