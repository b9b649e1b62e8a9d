"""What the segmenter learns from. Boxes stand in for masks, so their outlines are left out."""

import cmath
import math
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from phm_dask.features.network import Network
from phm_dask.geometry.boxes import local_coordinates
from phm_dask.pairhough.pretrained.segmenter import CELL, picture_side
from phm_dask.pairhough.training.pretrained.mlp_fitting import MlpSamples
from phm_dask.pairhough.training.pretrained.shortlists import Shortlist
from phm_dask.pairhough.training.ranking.targets import BACKGROUND, UNKNOWN
from phm_dask.pairhough.training.scenes.scene import GroundTruth, Scene
from phm_dask.pairhough.training.validation.quality import without_suspects
from phm_dask.pairhough.training.validation.weighing import Weighing
from phm_dask.seeds import generator

# In the network's pixels: the root of a usual object's area, and a usual image's area.
_OBJECT, _SMALLEST_OBJECT, _MOST_PIXELS = 70, 48, 110_000
_LEAST_STEP = 0.5  # or large scenes would take too long, if only small ones were trained on
_PATCHES, _CELLS_ACROSS = 300, 32
_CORE, _RIM = 0.87, 1.08  # of a box's superellipse: surely on its object, and surely off it
_KEPT_BACKGROUND = 0.5


@dataclass(frozen=True, eq=False)
class Cells(MlpSamples):
    classes: np.ndarray  # or BACKGROUND

    def errors(self, outputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The loss is cross-entropy. BACKGROUND is the padded last column, whose logit is 0."""
        errors = softmax(np.pad(outputs, ((0, 0), (0, 1))), axis=1)
        errors[np.arange(len(rows)), self.classes[rows]] -= 1
        return errors[:, :-1]


def choose_step(examples: GroundTruth, usual_pixels: float) -> float | None:
    """Return a `Segmenter`'s step, unless objects are too small for it to see images quickly."""
    extent = float(np.median(np.sqrt(examples.boxes[:, 2:4].prod(axis=1))))
    step = max(extent / _OBJECT, math.sqrt(usual_pixels / _MOST_PIXELS), _LEAST_STEP)
    return step if extent / step >= _SMALLEST_OBJECT else None


@dataclass(frozen=True, eq=False)
class CellSampler:
    network: Network
    step: float
    shortlists: int  # among which the patches are shared out
    weighing: Weighing  # of the model without a network
    seed: int

    def draw(self, shortlist: Shortlist) -> list[Cells]:
        """Describe patches at any rotation, since the network's features change with it."""
        scene = without_suspects(shortlist.scene, shortlist.plain, self.weighing)
        rng = generator(self.seed, "cells", scene.index, shortlist.repeat)
        colours, side, parts = scene.working.colours, picture_side(self.network, _CELLS_ACROSS), []
        offsets = np.arange(CELL / 2, side, CELL) - side / 2
        for _ in range(math.ceil(_PATCHES / self.shortlists)):
            centre = complex(*rng.uniform(0.3, 0.7, 2) * scene.image.shape[::-1])
            across = cmath.rect(self.step, rng.uniform(0, math.tau))
            places = (centre + across * (offsets + 1j * offsets[:, None])).ravel()
            classes, drawn = classes_at(places, scene), rng.random(len(places)) < _KEPT_BACKGROUND
            kept = np.where(classes == BACKGROUND, drawn, classes != UNKNOWN)
            picture = colours.patch(centre, across, 1j * across, side)
            features = self.network.hypercolumns(picture, CELL).reshape(len(places), -1)
            folds = scene.folds_near(places[kept])
            parts.append(Cells(features[kept].astype(np.float16), folds, classes[kept]))
        return parts


def classes_at(places: np.ndarray, scene: Scene) -> np.ndarray:
    """Return the class at each complex place. Later objects, such as pasted ones, lie on top."""
    truth, (height, width) = scene.truth, scene.image.shape
    classes = np.full(len(places), BACKGROUND)
    for box, index in zip(
        truth.boxes, np.where(truth.examples, truth.classes, UNKNOWN), strict=True
    ):
        local = 2 * local_coordinates(box[None], places)[0]
        power = np.square((local.real / box[2]) ** 2) + np.square((local.imag / box[3]) ** 2)
        classes[power < _RIM**4] = UNKNOWN
        classes[power < _CORE**4] = index
    inside = (places.real > 0) & (places.real < width) & (places.imag > 0) & (places.imag < height)
    return np.where(inside, classes, UNKNOWN)
