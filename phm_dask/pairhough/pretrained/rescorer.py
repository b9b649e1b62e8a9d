"""Linear heads on a pretrained network's descriptors, which rescore and move candidates."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from phm_dask.detection.calibration import Calibration
from phm_dask.pairhough import evidence
from phm_dask.pairhough.pretrained.class_map import ClassMap
from phm_dask.pairhough.pretrained.descriptor import NetworkDescriptor
from phm_dask.pairhough.pretrained.segmenter import Segmenter
from phm_dask.pairhough.ranking.candidates import Candidates, likeliest
from phm_dask.pairhough.working_image import WorkingImage

# Outputs are the box's deltas, and a logit for each class against background.
DELTAS, CLASSES = slice(0, 5), slice(5, None)
# The last column of each is there only with a segmenter.
EVIDENCE = (evidence.RANKER, evidence.NETWORK, evidence.MASK_IOU)
CLASS_EVIDENCE = (evidence.RANKER, evidence.NETWORK, evidence.MASK_COVER)
_LEAST_COVER = 0.01
_PROPOSED = -1.0  # in place of the ranker's log-odds, for a box that only a mask proposes
_MASK_WEIGHT, _USUAL_IOU = 8.0, 0.6  # what mask IoU adds to those, before the network has looked
_POSSIBLE = -4.0  # log-odds; clutter has many such candidates, and a plain image few
_UNSEEN = -9.0  # the log-odds of a candidate that the network had no room for


def head_outputs(features: np.ndarray, weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
    """Sum in double precision: float32 sums vary with how a worker's arrays lie in memory."""
    return (features.astype(float) @ weights.astype(float).mT + biases).astype(np.float32)


def object_odds(outputs: np.ndarray) -> np.ndarray:
    return np.logaddexp.reduce(outputs[:, CLASSES], axis=1)


def damped_deltas(outputs: np.ndarray, damping: float) -> np.ndarray:
    """A box that already fits well would mostly be moved by the head's noise."""
    return outputs[:, DELTAS] * (1 - damping * expit(object_odds(outputs)))[:, None]


@dataclass(frozen=True)
class Room:
    """How many candidates the network describes. Likely ones always are, so crowds have no cap."""

    doubtful: tuple[int, ...]  # the least and the most; a larger image than usual gets more
    usual_pixels: float

    def count(self, odds: np.ndarray, pixels: int) -> int:
        least, most = np.multiply(self.doubtful, max(pixels / self.usual_pixels, 1)).round()
        likely, possible = np.count_nonzero(odds > 0), np.count_nonzero(odds > _POSSIBLE)
        doubtful = np.clip(possible - likely, least, most)
        return min(int(likely + doubtful), len(odds))

    def filled(
        self, shortlist: Candidates, class_map: ClassMap | None, pixels: int
    ) -> tuple[Candidates, int]:
        """Add the map's own proposals, put the most promising first, and say how many to see."""
        if class_map is None:
            return shortlist, self.count(shortlist.evidence[:, 0], pixels)
        joined = Candidates.concatenate([shortlist, class_map.proposals(shortlist, _PROPOSED)])
        overlaps = class_map.agreement(joined.boxes)[0].max(axis=1)
        odds = joined.evidence[:, 0] + _MASK_WEIGHT * (overlaps - _USUAL_IOU)
        return joined[np.argsort(-odds, kind="stable")], self.count(odds, pixels)


@dataclass(frozen=True, eq=False)
class Rescorer:
    descriptor: NetworkDescriptor
    room: Room
    weights: np.ndarray  # (outputs, features) float32
    biases: np.ndarray
    damping: float
    calibration: Calibration
    class_weights: np.ndarray
    segmenter: Segmenter | None

    def rescore(self, image: WorkingImage, shortlist: Candidates) -> Candidates:
        """``shortlist`` is best first, and has the ranker's log-odds as its only evidence."""
        descriptor, class_map = self.descriptor, None
        if self.segmenter:
            class_map = self.segmenter.class_map(self.segmenter.features(descriptor.network, image))
        shortlist, count = self.room.filled(shortlist, class_map, image.grey.size)
        features = descriptor.describe(descriptor.crops(image.colours, shortlist.boxes[:count]))
        return self.revised(shortlist, head_outputs(features, self.weights, self.biases), class_map)

    def revised(
        self, shortlist: Candidates, outputs: np.ndarray, class_map: ClassMap | None
    ) -> Candidates:
        """Apply the heads' ``outputs`` for the first few candidates, and the map to all."""
        seen, boxes = slice(len(outputs)), shortlist.boxes.copy()
        boxes[seen] = self.descriptor.coder.decode(
            boxes[seen], damped_deltas(outputs, self.damping)
        )
        odds, logits = np.full(len(boxes), _UNSEEN), np.zeros(shortlist.class_evidence.shape[:2])
        logits[seen] = outputs[:, CLASSES]
        odds[seen] = np.maximum(object_odds(outputs), _UNSEEN)
        of_objects, of_classes = [shortlist.evidence, odds], [shortlist.class_evidence, logits]
        if class_map:
            overlaps, covers = class_map.agreement(boxes)
            of_classes.append(np.log(covers + _LEAST_COVER))
        class_evidence = np.dstack(of_classes)
        classes, certainty = likeliest(class_evidence @ self.class_weights)
        if class_map:
            of_objects.append(overlaps[np.arange(len(boxes)), classes])
        return Candidates(boxes, classes, certainty, np.column_stack(of_objects), class_evidence)
