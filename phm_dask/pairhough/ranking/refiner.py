"""Classification and box regression from a box's descriptor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from phm_dask.columns import Columns
from phm_dask.geometry.boxes import Boxes
from phm_dask.pairhough.categories import Mirror
from phm_dask.pairhough.folds import ALL_FOLDS, members
from phm_dask.pairhough.ranking.box_coder import BoxCoder
from phm_dask.pairhough.ranking.descriptors import BoxDescriptor
from phm_dask.pairhough.working_image import WorkingImage

# Outputs are the box's deltas, whether it faces backwards, and a logit for each class.
DELTAS, BACKWARDS, CLASSES = slice(0, 5), 5, slice(6, None)
_SURELY_BACKWARDS = 0.7  # log-odds; in doubt, the proposal's own heading stands
_MIRRORED_DELTAS = {"left-right": [0, 4], "top-bottom": [1, 4]}  # a shift, and the angle
_BATCH = 512


@dataclass(frozen=True, eq=False)
class Predictions(Columns):
    """A refiner's outputs for some boxes."""

    boxes: Boxes  # corrected
    logits: np.ndarray  # (n, classes), against background
    margins: np.ndarray  # (n, views), of the linear SVMs

    @property
    def scores(self) -> np.ndarray:
        """The log-odds that a box holds an object of any class."""
        return np.logaddexp.reduce(self.logits, axis=1)

    @classmethod
    def mean(cls, opinions: Sequence[Self]) -> Self:
        """Average opinions on the same objects. The first one places them best."""
        logits = np.mean([each.logits for each in opinions], axis=0)
        return cls(opinions[0].boxes, logits, np.mean([each.margins for each in opinions], axis=0))


@dataclass(frozen=True, eq=False)
class Refiner:
    """An MLP and linear SVMs for each fold; their means serve the finished model.

    The MLP places boxes and tells classes apart. The SVMs rank better from few examples.
    """

    descriptor: BoxDescriptor
    weights: np.ndarray  # (folds, hidden + views, inputs) float32: hidden units, and then SVMs
    biases: np.ndarray  # (folds, hidden + views)
    output_weights: np.ndarray  # (folds, outputs, hidden)
    output_biases: np.ndarray  # (folds, outputs)

    def predict(
        self,
        image: WorkingImage,
        boxes: Boxes,
        fold: int = ALL_FOLDS,
        mirrors: Sequence[Mirror | None] = (),
    ) -> Predictions:
        """With each class's ``mirrors``, a box and its mirror image are averaged."""
        batches = [boxes[start : start + _BATCH] for start in range(0, len(boxes) or 1, _BATCH)]
        described = (self.descriptor.describe(image, batch) for batch in batches)
        answers = [self._augmented(features, fold, mirrors) for features in described]
        outputs, margins = map(np.concatenate, zip(*answers, strict=True))
        moved = BoxCoder(self.descriptor.margin).decode(boxes, outputs[:, DELTAS])
        moved[:, 4] = (moved[:, 4] + 180 * (outputs[:, BACKWARDS] > _SURELY_BACKWARDS)) % 360
        return Predictions(moved, outputs[:, CLASSES], margins)

    def _augmented(
        self, features: np.ndarray, fold: int, mirrors: Sequence[Mirror | None]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Test-time augmentation. A mirror image has the same bytes in another order."""
        outputs, margins = self.forward(features, fold)
        classes = outputs[:, CLASSES].argmax(axis=1)
        for mirror, reversed_deltas in _MIRRORED_DELTAS.items():
            if mirror in mirrors:
                rows = np.array([each == mirror for each in mirrors])[classes]
                order = self.descriptor.mirror_order(mirror == "top-bottom")
                others, other_margins = self.forward(features[rows].take(order, axis=1), fold)
                others[:, reversed_deltas] *= -1
                outputs[rows] = (outputs[rows] + others) / 2
                margins[rows] = (margins[rows] + other_margins) / 2
        return outputs, margins

    def forward(self, features: np.ndarray, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the MLP's outputs and the SVMs' margins."""
        chosen = members(fold, len(self.biases))
        weights, biases = self.weights[chosen], self.biases[chosen]
        sums = features.astype(np.float32) @ weights.reshape(biases.size, -1).T + biases.ravel()
        sums, hidden = sums.reshape(-1, *biases.shape).swapaxes(0, 1), self.output_weights.shape[2]
        outputs = np.maximum(sums[..., :hidden], 0) @ self.output_weights[chosen].mT
        outputs += self.output_biases[chosen, None]
        return outputs.sum(axis=0) / len(biases), sums[..., hidden:].sum(axis=0) / len(biases)
