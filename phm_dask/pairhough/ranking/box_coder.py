"""Box regression: the deltas that a refiner predicts, in units that suit each box."""

import math
from dataclasses import dataclass

import numpy as np

from phm_dask.compiled import inline, kernel
from phm_dask.geometry.boxes import Boxes, angle_error, centres, headings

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
        return np.column_stack(changes) / _all_units(boxes, self.margin)

    def decode(self, boxes: Boxes, deltas: np.ndarray) -> Boxes:
        return _decode(boxes, np.ascontiguousarray(deltas, np.float64), self.margin)


@inline
def _units(width: float, height: float, margin: float) -> tuple[float, float, float, float, float]:
    extra = margin * math.sqrt(width * height)  # as `padded` adds
    width, height = width + extra, height + extra
    thinness = math.sqrt(min(width, height) / max(width, height))
    return SHIFT_UNIT * width, SHIFT_UNIT * height, SCALE_UNIT, SCALE_UNIT, ANGLE_UNIT * thinness


@kernel
def _all_units(boxes: Boxes, margin: float) -> np.ndarray:
    units = np.empty((len(boxes), 5))
    for n in range(len(boxes)):
        for k, unit in enumerate(_units(boxes[n, 2], boxes[n, 3], margin)):
            units[n, k] = unit
    return units


@kernel
def _decode(boxes: Boxes, deltas: np.ndarray, margin: float) -> Boxes:
    moved = _all_units(boxes, margin)
    for n in range(len(boxes)):
        box, change = boxes[n], moved[n]
        for k in range(5):
            change[k] *= min(max(deltas[n, k], -MOST_UNITS), MOST_UNITS)
        cos, sin = math.cos(math.radians(box[4])), math.sin(math.radians(box[4]))
        x = box[0] + change[0] * cos - change[1] * sin
        y = box[1] + change[0] * sin + change[1] * cos
        moved[n, 0], moved[n, 1], moved[n, 4] = x, y, (box[4] + change[4]) % 360
        moved[n, 2], moved[n, 3] = box[2] * math.exp(change[2]), box[3] * math.exp(change[3])
    return moved
