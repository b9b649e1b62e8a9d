"""Linear heads on a pretrained network's descriptors, which rescore and move candidates."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from phm_dask.detection.calibration import Calibration
from phm_dask.pairhough import evidence
from phm_dask.pairhough.pretrained.crowding import Tightening
from phm_dask.pairhough.pretrained.descriptor import NetworkDescriptor
from phm_dask.pairhough.pretrained.masks import MaskOutputs, Masks
from phm_dask.pairhough.pretrained.mlps import FoldMlps
from phm_dask.pairhough.pretrained.segmenter import Segmenter
from phm_dask.pairhough.pretrained.selection import Room, Selection
from phm_dask.pairhough.ranking.candidates import Candidates, likeliest
from phm_dask.pairhough.working_image import WorkingImage

# Outputs are the box's deltas, and a logit for each class against background.
DELTAS, CLASSES = slice(0, 5), slice(5, None)
# The last column of each is there only with a segmenter.
EVIDENCE = (evidence.RANKER, evidence.NETWORK, evidence.MASK_FIT)
CLASS_EVIDENCE = (evidence.RANKER, evidence.NETWORK, evidence.MASK_COVER)
_LEAST_COVER = 0.01
_UNSEEN = -9.0  # the log-odds of a candidate that the network had no room for


def head_outputs(features: np.ndarray, weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
    """Sum in double precision: float32 sums vary with how a worker's arrays lie in memory."""
    return (features.astype(float) @ weights.astype(float).mT + biases).astype(np.float32)


def object_odds(outputs: np.ndarray) -> np.ndarray:
    return np.logaddexp.reduce(outputs[:, CLASSES], axis=1)


def damped_deltas(outputs: np.ndarray, damping: float) -> np.ndarray:
    """A box that already fits well would mostly be moved by the head's noise."""
    return outputs[:, DELTAS] * (1 - damping * expit(object_odds(outputs)))[:, None]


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
    mask_head: FoldMlps | None
    mask_gains: np.ndarray  # the share of each of its deltas that a box takes
    tightening: Tightening

    def rescore(self, image: WorkingImage, shortlist: Candidates) -> Candidates:
        """``shortlist`` is best first, and has the ranker's log-odds as its only evidence."""
        descriptor, masks = self.descriptor, None
        if self.segmenter and self.mask_head:
            cells = self.segmenter.features(descriptor.network, image)
            masks = Masks(self.segmenter.class_map(cells), self.mask_head)
        selection = self.room.select(shortlist, masks, image.grey.size)
        crops = descriptor.crops(image.colours, selection.candidates.boxes[: selection.count])
        outputs = head_outputs(descriptor.describe(crops), self.weights, self.biases)
        return self.revised(selection, outputs, masks)

    def revised(self, selection: Selection, outputs: np.ndarray, masks: Masks | None) -> Candidates:
        """Apply the heads' ``outputs`` to the described candidates, and the masks to all."""
        given, seen = selection.candidates, slice(selection.count)
        deltas = damped_deltas(outputs, self.damping) + self.mask_gains * selection.mask_deltas
        boxes = given.boxes.copy()
        boxes[seen] = self.descriptor.coder.decode(boxes[seen], deltas)
        odds, logits = np.full(len(boxes), _UNSEEN), np.zeros(given.class_evidence.shape[:2])
        logits[seen] = outputs[:, CLASSES]
        odds[seen] = np.maximum(object_odds(outputs), _UNSEEN)
        of_objects, of_classes = [given.evidence, odds], [given.class_evidence, logits]
        if masks and selection.by_masks is not None:
            unmoved = selection.by_masks[selection.count :]
            by_masks = MaskOutputs.concatenate([masks.predict(boxes[seen]), unmoved])
            of_objects.append(by_masks.fits)
            of_classes.append(np.log(by_masks.covers + _LEAST_COVER))
        class_evidence = np.dstack(of_classes)
        classes, certainty = likeliest(class_evidence @ self.class_weights)
        return Candidates(boxes, classes, certainty, np.column_stack(of_objects), class_evidence)

    def tightened(self, found: Candidates) -> Candidates:
        """This comes after NMS, which tells what a box's neighbours are."""
        scores = found.scores(self.calibration)
        return replace(found, boxes=self.tightening.applied(found.boxes, scores))
