"""Linear heads on a pretrained network's descriptors, which rescore and move candidates."""

from dataclasses import dataclass

import numpy as np

from phm_dask.detection.calibration import Calibration
from phm_dask.pairhough import evidence
from phm_dask.pairhough.pretrained.descriptor import NetworkDescriptor
from phm_dask.pairhough.ranking.candidates import Candidates, likeliest
from phm_dask.pairhough.working_image import WorkingImage

# Outputs are the box's deltas, and a logit for each class against background.
DELTAS, CLASSES = slice(0, 5), slice(5, None)
EVIDENCE = (evidence.RANKER, evidence.NETWORK)  # the columns, for an object and for its class
_POSSIBLE = -4.0  # log-odds; clutter has many such candidates, and a plain image few
_UNSEEN = -9.0  # the log-odds of a candidate that the network had no room for


def head_outputs(features: np.ndarray, weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
    """Sum in double precision: float32 sums vary with how a worker's arrays lie in memory."""
    return (features.astype(float) @ weights.astype(float).mT + biases).astype(np.float32)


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


@dataclass(frozen=True, eq=False)
class Rescorer:
    descriptor: NetworkDescriptor
    room: Room
    weights: np.ndarray  # (outputs, features) float32
    biases: np.ndarray
    calibration: Calibration
    class_weights: np.ndarray

    def rescore(self, image: WorkingImage, shortlist: Candidates) -> Candidates:
        """``shortlist`` is best first, and has the ranker's log-odds as its only evidence."""
        boxes = shortlist.boxes[: self.room.count(shortlist.evidence[:, 0], image.grey.size)]
        features = self.descriptor.describe(self.descriptor.crops(image.colours, boxes))
        return self.revised(shortlist, head_outputs(features, self.weights, self.biases))

    def revised(self, shortlist: Candidates, outputs: np.ndarray) -> Candidates:
        """Apply the heads' ``outputs`` for the first few candidates."""
        seen, boxes = slice(len(outputs)), shortlist.boxes.copy()
        boxes[seen] = self.descriptor.coder.decode(boxes[seen], outputs[:, DELTAS])
        odds, logits = np.full(len(boxes), _UNSEEN), np.zeros(shortlist.class_evidence.shape[:2])
        logits[seen] = outputs[:, CLASSES]
        odds[seen] = np.maximum(np.logaddexp.reduce(logits[seen], axis=1), _UNSEEN)
        class_evidence = np.dstack([shortlist.class_evidence, logits])
        classes, certainty = likeliest(class_evidence @ self.class_weights)
        table = np.column_stack([shortlist.evidence, odds])
        return Candidates(boxes, classes, certainty, table, class_evidence)
