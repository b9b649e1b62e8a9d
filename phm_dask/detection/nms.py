"""The thresholds of non-maximum suppression, which a model and the merging of its tiles share."""

from dataclasses import dataclass

import numpy as np

from phm_dask.data.detections import Detections
from phm_dask.geometry.overlap import intersections


@dataclass(frozen=True)
class OverlapLimits:
    """How far the boxes of two different objects may overlap."""

    iou: float  # within a class
    inside: float  # within a class: the share of the smaller box that lies in the larger
    iou_across_classes: float = 1.0

    def exceeded(self, a: Detections, b: Detections) -> np.ndarray:
        """Tell which (len(a), len(b)) pairs of detections claim the same object."""
        shared = intersections(a.boxes, b.boxes)
        ours, theirs = a.boxes[:, 2:4].prod(axis=1)[:, None], b.boxes[:, 2:4].prod(axis=1)
        union = ours + theirs - shared
        within = (shared > self.iou * union) | (shared > self.inside * np.minimum(ours, theirs))
        across = shared > self.iou_across_classes * union
        return np.where(a.labels[:, None] == b.labels, within, across)
