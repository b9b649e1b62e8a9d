"""Fitting the segmenter. Boxes stand in for masks, so the cells at their outlines are left out."""

import cmath
import math
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from phm_dask.columns import Columns
from phm_dask.features.network import Network
from phm_dask.geometry.boxes import local_coordinates
from phm_dask.pairhough.pretrained.segmenter import CELL
from phm_dask.pairhough.training.adam import Adam
from phm_dask.pairhough.training.ranking.targets import BACKGROUND, UNKNOWN
from phm_dask.pairhough.training.scenes.scene import GroundTruth, Scene
from phm_dask.seeds import generator

_OBJECT, _SMALLEST_OBJECT = 80, 48  # the side, to the network, of a square as large as a usual one
_MOST_PIXELS = 110_000  # of a usual image, to the network
_SIDE, PATCHES = 256, 480
_CORE, _RIM = 0.87, 1.08  # of a box's superellipse: surely on its object, and surely off it
_KEPT_BACKGROUND = 0.5
_UNITS, _STEPS, _BATCH = 64, 2000, 256
_RATE, _DECAY, _DROPOUT = 0.005, 0.3, 0.2


@dataclass(frozen=True, eq=False)
class Cells(Columns):
    features: np.ndarray  # float16
    classes: np.ndarray  # or BACKGROUND
    folds: np.ndarray


def choose_step(examples: GroundTruth, usual_pixels: float) -> float | None:
    """Return a `Segmenter`'s step, unless objects are too small for it to see images quickly."""
    extent = float(np.median(np.sqrt(examples.boxes[:, 2:4].prod(axis=1))))
    step = max(extent / _OBJECT, math.sqrt(usual_pixels / _MOST_PIXELS))
    return step if extent / step >= _SMALLEST_OBJECT else None


def draw_cells(
    scene: Scene, network: Network, step: float, patches: float, rng: np.random.Generator
) -> list[Cells]:
    """Describe about so many ``patches``, at any rotation, which the network does not ignore."""
    unit, colours, parts = math.lcm(network.patch, CELL), scene.working.colours, []
    side = unit * round(_SIDE / unit)
    offsets = np.arange(CELL / 2, side, CELL) - side / 2
    for _ in range(int(patches + rng.random())):
        centre = complex(*rng.uniform(0.3, 0.7, 2) * scene.image.shape[::-1])
        across = cmath.rect(step, rng.uniform(0, math.tau))
        places = (centre + across * (offsets + 1j * offsets[:, None])).ravel()
        classes = classes_at(places, scene)
        kept = (classes >= 0) | (classes == BACKGROUND) & (
            rng.random(len(places)) < _KEPT_BACKGROUND
        )
        features = network.hypercolumns(colours.patch(centre, across, 1j * across, side), CELL)
        features = features.reshape(len(places), -1)[kept].astype(np.float16)
        parts.append(Cells(features, classes[kept], scene.folds_near(places[kept])))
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


def fit_layers(cells: Cells, fold: int, classes: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the two layers of the member that never sees ``fold``, by Adam on cross-entropy."""
    rng, rows = generator(seed, "segmenter", fold), np.flatnonzero(cells.folds != fold)
    some = cells.features[:: len(cells) // 20_000 + 1].astype(np.float32)
    mean, scale = some.mean(axis=0), 1 / (some.std(axis=0) + 1e-3)
    hidden, output = (
        rng.normal(0, (3 * inputs) ** -0.5, (inputs + 1, outputs)).astype(np.float32)
        for inputs, outputs in ((len(mean), _UNITS), (_UNITS, classes))
    )
    adam, inputs = Adam([hidden, output], _DECAY), np.ones((_BATCH, len(hidden)), np.float32)
    keep = (rng.random((8 * _BATCH, len(mean))) > _DROPOUT) * scale / np.float32(1 - _DROPOUT)
    for step in range(_STEPS if len(rows) else 0):
        batch = rng.choice(rows, _BATCH)
        masks = keep[rng.integers(len(keep) - _BATCH) :][:_BATCH]
        inputs[:, :-1] = (cells.features[batch] - mean) * masks
        gradient = gradients(hidden, output, inputs, cells.classes[batch])
        adam.step(gradient, _RATE * min((step + 1) / 200, 1.01 - step / _STEPS))
    hidden[:-1] *= scale[:, None]
    hidden[-1] -= mean.astype(float) @ hidden[:-1]
    return hidden, output


def gradients(
    hidden: np.ndarray, output: np.ndarray, inputs: np.ndarray, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each layer's gradient of the summed loss. The last of the ``inputs`` is 1."""
    units = np.maximum(inputs @ hidden, 0)
    errors = softmax(np.pad(units @ output[:-1] + output[-1], ((0, 0), (0, 1))), axis=1)
    errors[np.arange(len(classes)), classes] -= 1  # BACKGROUND is the last column
    errors = np.where(np.abs(errors) > 1e-6, errors, 0)[:, :-1]  # denormal numbers are slow
    of_output = np.vstack([units.T @ errors, errors.sum(axis=0)])
    return inputs.T @ (errors @ output[:-1].T * (units > 0)), of_output
