"""A training image with its labels, as the steps of training see it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from phm_dask.columns import Columns
from phm_dask.data.image import Image
from phm_dask.geometry.boxes import Boxes, as_boxes, centres, local_coordinates, padded, rotated
from phm_dask.pairhough.categories import ROUND
from phm_dask.pairhough.folds import ALL_FOLDS, FOLDS, NEVER_HELD_OUT
from phm_dask.pairhough.working_image import LUMA, Mix, WorkingImage, grey_of


@dataclass(frozen=True, eq=False)
class GroundTruth(Columns):
    """Labelled objects. None is ever a negative, and only examples are learned from."""

    boxes: Boxes
    classes: np.ndarray
    views: np.ndarray
    folds: np.ndarray
    poses: np.ndarray  # str
    examples: np.ndarray  # whole and clear
    required: np.ndarray  # missing it counts against the model
    scenes: np.ndarray  # the index of the scene that shows it


@dataclass(frozen=True, eq=False)
class Scene:
    """Pixels at the model's working scale. ``index`` seeds every random choice about them."""

    index: int
    pixels: np.ndarray  # grey or RGB
    truth: GroundTruth
    synthetic: bool = False  # its surroundings are, so it hides no unlabelled object
    mix: Mix = LUMA

    @property
    def image(self) -> Image:
        """A fresh view, so that scenes do not keep its conversions in memory."""
        return Image(self.pixels)

    @property
    def working(self) -> WorkingImage:
        image = self.image
        return WorkingImage(grey_of(image, self.mix), image)

    @property
    def examples(self) -> GroundTruth:
        return self.truth[self.truth.examples]

    @property
    def folds(self) -> np.ndarray:
        return np.unique(self.truth.folds) if len(self.truth) else np.array([self.index % FOLDS])

    def folds_at(self, boxes: Boxes) -> np.ndarray:
        return self.folds_near(centres(boxes))

    def folds_near(self, places: np.ndarray) -> np.ndarray:
        """A complex place is held out together with the nearest object."""
        folds = self.folds
        if len(folds) == 1:
            return np.full(len(places), folds[0])
        distances = np.abs(places[:, None] - centres(self.truth.boxes))
        return self.truth.folds[distances.argmin(axis=1)]

    def ignoring(self, boxes: Boxes) -> Self:
        """Add places that may hold objects without labels."""
        zeros = np.zeros(len(boxes), np.int64)
        folds, no = self.folds_at(boxes), zeros.astype(bool)
        extra = GroundTruth(
            boxes, zeros, zeros, folds, zeros.astype(str), no, no, zeros + self.index
        )
        return replace(self, truth=GroundTruth.concatenate([self.truth, extra]))


def held_out(fold: int) -> int:
    """Return what to leave out when looking at objects of this fold."""
    return ALL_FOLDS if fold == NEVER_HELD_OUT else int(fold)


def covered(boxes: Boxes, xy: np.ndarray, margin: float) -> np.ndarray:
    """Tell which points lie in any of the padded boxes."""
    places, inside = xy @ [1, 1j], np.zeros(len(xy), bool)
    for box in padded(boxes, margin)[:, None]:
        local = local_coordinates(box, places)[0]
        inside |= (np.abs(local.real) <= box[0, 2] / 2) & (np.abs(local.imag) <= box[0, 3] / 2)
    return inside


def mirrored(boxes: Boxes, width: float, top_bottom: np.ndarray) -> Boxes:
    """Return the boxes in a mirrored image: each object flips left-right, or else top-bottom."""
    angles = 180 * top_bottom - boxes[:, 4]
    return as_boxes(np.column_stack([width - boxes[:, 0], boxes[:, 1:4], angles]))


def symmetric_rotations(boxes: Boxes, symmetry: np.ndarray, rng: np.random.Generator) -> Boxes:
    """Rotate each box by a random one of the rotations that leave its object looking the same."""
    order = np.where(symmetry == ROUND, 360, symmetry)
    return rotated(boxes, rng.integers(order) * 360 / order)
