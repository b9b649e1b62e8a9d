"""A semantic segmentation of one image: how well it fits boxes, and the boxes that it proposes."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from phm_dask.compiled import kernel
from phm_dask.geometry.boxes import Boxes, angle_error, as_boxes
from phm_dask.geometry.overlap import iou
from phm_dask.pairhough.ranking.candidates import Candidates

_SURROUNDINGS = 0.7  # the margin, as `padded` adds it, in which a class should end with its box
_OUTLINE = 0.95  # of a box: the superellipse that an object is taken to fill
_BLUR, _FEWEST_CELLS = 0.7, 10  # of a region that proposes
_LEAST_IOU, _KNOWN_IOU = (
    0.35,
    0.7,
)  # of its box: with its mask, and with a candidate that it repeats
_SIDE = 3.75  # standard deviations across a region: 3.46 for a rectangle, and 4 for an ellipse


@dataclass(frozen=True, eq=False)
class ClassMap:
    probabilities: np.ndarray  # (rows, columns, classes) float32; background has what is left
    cell: float  # in working pixels

    def agreement(self, boxes: Boxes) -> tuple[np.ndarray, np.ndarray]:
        """Return each box's soft IoU with each class's mask nearby, and the share under it."""
        return _agreement(self.probabilities, boxes / [*[self.cell] * 4, 1])

    def proposals(self, known: Candidates, odds: float) -> Candidates:
        """Return the compact regions that no ``known`` candidate fits, with these log-odds."""
        boxes, classes = self.regions()
        kept = self.agreement(boxes)[0][np.arange(len(boxes)), classes] > _LEAST_IOU
        if len(known):
            overlaps = iou(boxes, known.boxes)
            kept &= overlaps.max(axis=1) < _KNOWN_IOU
            boxes = _headed_like(boxes, known.boxes[overlaps.argmax(axis=1)])
        count, logits = kept.sum(), np.zeros((kept.sum(), self.probabilities.shape[2], 1))
        return Candidates(
            boxes[kept], classes[kept], np.ones(count), np.full((count, 1), odds), logits
        )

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


@kernel
def _agreement(probabilities: np.ndarray, boxes: Boxes) -> tuple[np.ndarray, np.ndarray]:
    """Boxes are in cells."""
    rows, columns, classes = probabilities.shape
    overlaps, covers = np.zeros((len(boxes), classes)), np.zeros((len(boxes), classes))
    for n in range(len(boxes)):
        x, y, width, height = boxes[n, 0], boxes[n, 1], boxes[n, 2], boxes[n, 3]
        cos, sin = math.cos(math.radians(boxes[n, 4])), math.sin(math.radians(boxes[n, 4]))
        extra, area = _SURROUNDINGS * math.sqrt(width * height), 1e-6
        reach = math.hypot(width + extra, height + extra) / 2 + 1
        beside = np.zeros(classes)
        for row in range(max(int(y - reach), 0), min(int(y + reach) + 1, rows)):
            for column in range(max(int(x - reach), 0), min(int(x + reach) + 1, columns)):
                dx, dy = column + 0.5 - x, row + 0.5 - y
                along, across = dx * cos + dy * sin, dy * cos - dx * sin
                near = _inside(along, across, width + extra, height + extra)
                if near > 0:
                    inside = _inside(along, across, _OUTLINE * width, _OUTLINE * height)
                    area += inside
                    for k in range(classes):
                        covers[n, k] += inside * probabilities[row, column, k]
                        beside[k] += max(near - inside, 0) * probabilities[row, column, k]
        for k in range(classes):
            overlaps[n, k], covers[n, k] = covers[n, k] / (area + beside[k]), covers[n, k] / area
    return overlaps, covers


@kernel
def _inside(along: float, across: float, width: float, height: float) -> float:
    """Return about how much of a cell lies in a superellipse."""
    radius = math.sqrt(math.sqrt((2 * along / width) ** 4 + (2 * across / height) ** 4))
    return min(max((1 - radius) * min(width, height) / 2 + 0.5, 0.0), 1.0)
