"""Box regression: the deltas that a refiner predicts, in units that suit each box."""

from dataclasses import dataclass

import numpy as np

from phm_dask.geometry.boxes import Boxes, angle_error, centres, headings, padded

# One unit of each delta changes a descriptor about equally.
SHIFT_UNIT = 0.08  # of the padded side
SCALE_UNIT = 0.16  # of the logarithm of a side
ANGLE_UNIT = 14.0  # degrees, for a square; thin boxes have smaller units
MOST_UNITS = 4.0


@dataclass(frozen=True)
class BoxCoder:
    """Deltas are x and y in the box's own frame, the logarithms of its sides, and its angle."""

    margin: float  # of the descriptor

    def encode(self, boxes: Boxes, targets: Boxes, period: np.ndarray) -> np.ndarray:
        """Return what `decode` needs to reach the targets, whose angles repeat by ``period``."""
        shift = (centres(targets) - centres(boxes)) / headings(boxes)
        rotation = angle_error(targets[:, 4], boxes[:, 4], period)
        changes = [shift.real, shift.imag, np.log(targets[:, 2:4] / boxes[:, 2:4]), rotation]
        return np.column_stack(changes) / self._units(boxes)

    def decode(self, boxes: Boxes, deltas: np.ndarray) -> Boxes:
        change = np.minimum(np.maximum(deltas, -MOST_UNITS), MOST_UNITS) * self._units(boxes)
        centre = centres(boxes) + (change[:, 0] + 1j * change[:, 1]) * headings(boxes)
        sides, angle = boxes[:, 2:4] * np.exp(change[:, 2:4]), boxes[:, 4] + change[:, 4]
        return np.column_stack([centre.real, centre.imag, sides, angle % 360])

    def _units(self, boxes: Boxes) -> np.ndarray:
        sides = padded(boxes, self.margin)[:, 2:4]
        thinness = np.sqrt(sides.min(axis=1) / sides.max(axis=1))
        scales = np.full_like(sides, SCALE_UNIT)
        return np.column_stack([SHIFT_UNIT * sides, scales, ANGLE_UNIT * thinness])
