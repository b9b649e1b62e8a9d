"""Classification and box regression from a box's descriptor."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from phm_dask.columns import Columns
from phm_dask.compiled import kernel
from phm_dask.features.convolution import QuantisedLayer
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
        logits, margins = sum(o.logits for o in opinions), sum(o.margins for o in opinions)
        return cls(
            opinions[0].boxes, np.divide(logits, len(opinions)), np.divide(margins, len(opinions))
        )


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
        outputs = np.empty((len(boxes), self._width), np.float32)
        for start in range(0, len(boxes), _BATCH):
            features = self.descriptor.describe(image, boxes[start : start + _BATCH])
            outputs[start : start + _BATCH] = self._augmented(features, fold, mirrors)
        outputs, margins = outputs[:, : self._outputs], outputs[:, self._outputs :]
        moved = BoxCoder(self.descriptor.margin).decode(boxes, outputs[:, DELTAS])
        moved[:, 4] = (moved[:, 4] + 180 * (outputs[:, BACKWARDS] > _SURELY_BACKWARDS)) % 360
        return Predictions(moved, outputs[:, CLASSES], margins)

    def _augmented(
        self, features: np.ndarray, fold: int, mirrors: Sequence[Mirror | None]
    ) -> np.ndarray:
        """Test-time augmentation. A mirror image has the same bytes in another order."""
        outputs = self.forward(features, fold)
        classes = outputs[:, : self._outputs][:, CLASSES].argmax(axis=1) if any(mirrors) else None
        for mirror, reversed_deltas in _MIRRORED_DELTAS.items():
            if mirror in mirrors:
                rows = np.array([each == mirror for each in mirrors])[classes]
                others = self.forward(features[rows].take(self._mirror_orders[mirror], 1), fold)
                others[:, reversed_deltas] *= -1
                outputs[rows] = (outputs[rows] + others) / 2
        return outputs

    def forward(self, features: np.ndarray, fold: int) -> np.ndarray:
        """Return the MLP's outputs, followed by the SVMs' margins."""
        chosen = members(fold, len(self.biases))
        sums = self._first_layer(chosen)(features.astype(np.int16)[None, None])[0, 0]
        weights, biases = self.output_weights[chosen], self.output_biases[chosen]
        return _mean_outputs(sums, weights, biases, self.biases.shape[1])

    def _first_layer(self, chosen: slice) -> QuantisedLayer:
        """Return the hidden units and SVMs of the chosen members as one layer."""
        if chosen.start not in self._first_layers:
            weights, biases = np.concatenate(self.weights[chosen]), self.biases[chosen].ravel()
            layer = QuantisedLayer.of(weights.T[None, None], biases, quantum=1, most=255)
            self._first_layers[chosen.start] = layer
        return self._first_layers[chosen.start]

    @cached_property
    def _first_layers(self) -> dict[int | None, QuantisedLayer]:
        return {}

    @cached_property
    def _mirror_orders(self) -> dict[str, np.ndarray]:
        return {m: self.descriptor.mirror_order(m == "top-bottom") for m in _MIRRORED_DELTAS}

    @property
    def _outputs(self) -> int:
        return self.output_biases.shape[1]

    @property
    def _width(self) -> int:
        return self._outputs + self.biases.shape[1] - self.output_weights.shape[2]


@kernel
def _mean_outputs(
    sums: np.ndarray, weights: np.ndarray, biases: np.ndarray, step: int
) -> np.ndarray:
    """Apply ReLU and the output layer, and average the members, whose sums lie ``step`` apart."""
    count, outputs, hidden = weights.shape
    means, share = np.zeros((len(sums), outputs + step - hidden), np.float32), np.float32(1 / count)
    for n in range(len(sums)):
        for member in range(count):
            own = sums[n, member * step :]
            for j in range(outputs):
                total = biases[member, j]
                for k in range(hidden):
                    total += (own[k] if own[k] > 0 else np.float32(0)) * weights[member, j, k]
                means[n, j] += share * total
            for view in range(step - hidden):
                means[n, outputs + view] += share * own[hidden + view]
    return means
