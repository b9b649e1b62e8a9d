"""Saying from its HOG what a box holds, and how to move it onto that object."""

from dataclasses import dataclass

import numpy as np

from phm_dask.columns import Columns
from phm_dask.features.hog import Grid, describe
from phm_dask.features.pyramid import Pyramid
from phm_dask.geometry.boxes import Boxes, angle_error, centres, headings, padded
from phm_dask.pairhough.folds import ALL_FOLDS, members

# Outputs are the box's correction, whether it faces backwards, and a logit for each class.
CORRECTION, BACKWARDS, CLASSES = slice(0, 5), 5, slice(6, None)
_SHAPE_STEPS = np.linspace(-2.4, 2.4, 16, endpoint=False)  # of log(width / height)
_SURELY_BACKWARDS = 0.7  # log-odds; in doubt, the proposal's own heading stands
_BATCH = 512


@dataclass(frozen=True)
class Window:
    """How a refiner looks at a box: stretched over one grid, with some of its surroundings."""

    grid: Grid
    margin: float

    @property
    def length(self) -> int:
        return self.grid.length + len(_SHAPE_STEPS)

    def features(self, pyramid: Pyramid, boxes: Boxes, blur: np.ndarray | float = 0) -> np.ndarray:
        """Return uint8 rows of HOG, and then of the shape, which stretching hides."""
        cells = describe(pyramid, padded(boxes, self.margin), self.grid, blur)
        shape = (np.log(boxes[:, 2:3] / boxes[:, 3:4]) - _SHAPE_STEPS) * (255 / 0.6)
        shape = np.minimum(np.maximum(shape, 0), 255).astype(np.uint8)
        return np.hstack([cells.reshape(len(boxes), self.grid.length), shape])

    def units(self, boxes: Boxes) -> np.ndarray:
        """Return the changes of x, y, log sides and angle that alter the view about equally."""
        sides = padded(boxes, self.margin)[:, 2:4]
        thinness = np.sqrt(sides.min(axis=1) / sides.max(axis=1))
        return np.column_stack([0.08 * sides, np.full_like(sides, 0.16), 14 * thinness])

    def corrections(self, boxes: Boxes, targets: Boxes, period: np.ndarray) -> np.ndarray:
        """Return what `corrected` needs to reach the targets, whose angles repeat by ``period``."""
        shift = (centres(targets) - centres(boxes)) / headings(boxes)
        turn = angle_error(targets[:, 4], boxes[:, 4], period)
        changes = [shift.real, shift.imag, np.log(targets[:, 2:4] / boxes[:, 2:4]), turn]
        return np.column_stack(changes) / self.units(boxes)

    def corrected(self, boxes: Boxes, corrections: np.ndarray) -> Boxes:
        change = np.minimum(np.maximum(corrections, -4), 4) * self.units(boxes)
        centre = centres(boxes) + (change[:, 0] + 1j * change[:, 1]) * headings(boxes)
        sides, angle = boxes[:, 2:4] * np.exp(change[:, 2:4]), boxes[:, 4] + change[:, 4]
        return np.column_stack([centre.real, centre.imag, sides, angle % 360])


@dataclass(frozen=True, eq=False)
class Verdicts(Columns):
    """A refiner's answers."""

    boxes: Boxes  # corrected
    logits: np.ndarray  # (n, classes), against background
    margins: np.ndarray  # (n, views), of the linear SVMs

    @property
    def scores(self) -> np.ndarray:
        """The log-odds that a box holds an object of any class."""
        return np.logaddexp.reduce(self.logits, axis=1)


@dataclass(frozen=True, eq=False)
class Refiner:
    """A network and linear SVMs for each fold; their means serve the finished model.

    The network places boxes and tells classes apart. The SVMs rank better from few examples.
    """

    window: Window
    weights: np.ndarray  # (folds, hidden + views, inputs) float32: hidden units, and then SVMs
    biases: np.ndarray  # (folds, hidden + views)
    output_weights: np.ndarray  # (folds, outputs, hidden)
    output_biases: np.ndarray  # (folds, outputs)

    def judge(self, pyramid: Pyramid, boxes: Boxes, fold: int = ALL_FOLDS) -> Verdicts:
        batches = [boxes[start : start + _BATCH] for start in range(0, len(boxes) or 1, _BATCH)]
        answers = [self.answer(self.window.features(pyramid, batch), fold) for batch in batches]
        outputs, margins = map(np.concatenate, zip(*answers, strict=True))
        moved = self.window.corrected(boxes, outputs[:, CORRECTION])
        moved[:, 4] = (moved[:, 4] + 180 * (outputs[:, BACKWARDS] > _SURELY_BACKWARDS)) % 360
        return Verdicts(moved, outputs[:, CLASSES], margins)

    def answer(self, features: np.ndarray, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the network's outputs and the SVMs' margins."""
        weights, biases = self.weights[members(fold)], self.biases[members(fold)]
        sums = features.astype(np.float32) @ weights.reshape(biases.size, -1).T + biases.ravel()
        sums, hidden = sums.reshape(-1, *biases.shape).swapaxes(0, 1), self.output_weights.shape[2]
        outputs = np.maximum(sums[..., :hidden], 0) @ self.output_weights[members(fold)].mT
        outputs += self.output_biases[members(fold), None]
        return outputs.sum(axis=0) / len(biases), sums[..., hidden:].sum(axis=0) / len(biases)
