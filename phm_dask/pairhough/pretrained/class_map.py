"""A semantic segmentation of one image, and the boxes that it proposes."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from phm_dask.geometry.boxes import Boxes, angle_error, as_boxes
from phm_dask.geometry.overlap import iou
from phm_dask.pairhough.ranking.candidates import Candidates

_BLUR, _FEWEST_CELLS = 0.7, 10  # of a region that proposes
_KNOWN_IOU = 0.7  # of its box with a candidate that it only repeats
_SIDE = 3.75  # standard deviations across a region: 3.46 for a rectangle, and 4 for an ellipse


@dataclass(frozen=True, eq=False)
class ClassMap:
    probabilities: np.ndarray  # (rows, columns, classes) float32; background has what is left
    cell: float  # in working pixels

    def proposals(self, known: Candidates, odds: float) -> Candidates:
        """Return the regions that no ``known`` candidate fits, with these log-odds."""
        boxes, classes = self.regions()
        if len(known):
            overlaps = iou(boxes, known.boxes)
            new = overlaps.max(axis=1) < _KNOWN_IOU
            boxes = _headed_like(boxes, known.boxes[overlaps.argmax(axis=1)])[new]
            classes = classes[new]
        count, logits = len(boxes), np.zeros((len(boxes), self.probabilities.shape[2], 1))
        return Candidates(boxes, classes, np.ones(count), np.full((count, 1), odds), logits)

    def regions(self) -> tuple[Boxes, np.ndarray]:
        """Return a box along each connected component of a class, and those classes."""
        chances = np.dstack([self.probabilities, 1 - self.probabilities.sum(axis=2)])
        blurred = [cv2.GaussianBlur(each, (0, 0), _BLUR) for each in chances.transpose(2, 0, 1)]
        likeliest, boxes, classes = np.argmax(blurred, axis=0), [], []
        for index in np.unique(likeliest[likeliest < self.probabilities.shape[2]]):
            mask = (likeliest == index).astype(np.uint8)
            _, labels, stats, _ = cv2.connectedComponentsWithStats(mask, connectivity=4)
            for label, (x, y, width, height, area) in enumerate(stats[1:], 1):
                if area >= _FEWEST_CELLS:
                    rows, columns = np.nonzero(labels[y : y + height, x : x + width] == label)
                    boxes.append(_along(self.cell * (x + columns + 0.5 + 1j * (y + rows + 0.5))))
                    classes.append(index)
        found = as_boxes(boxes)
        found[:, 2:4] = np.maximum(found[:, 2:4], self.cell)
        return found, np.array(classes, np.int64)


def _headed_like(boxes: Boxes, others: Boxes) -> Boxes:
    """A region has an axis but no heading, so it borrows which side and which end is its front."""
    tall = others[:, 2] < others[:, 3]
    sides = np.where(tall[:, None], boxes[:, [3, 2]], boxes[:, 2:4])
    angles = others[:, 4] + angle_error(boxes[:, 4] + 90 * tall, others[:, 4], 180)
    return as_boxes(np.column_stack([boxes[:, :2], sides, angles]))


def _along(places: np.ndarray) -> tuple[float, ...]:
    """Return the box with the second moments of these complex places, long side first."""
    centre = places.mean()
    spread, stretch = np.var(places), np.mean((places - centre) ** 2)
    sides = (_SIDE * math.sqrt(max(spread + sign * abs(stretch), 0) / 2) for sign in (1, -1))
    return centre.real, centre.imag, *sides, math.degrees(np.angle(stretch)) / 2
