"""Tight axis-aligned boxes for detections, to compare with labels that have no angle.

How far a rotated object reaches depends on its outline in its oriented box. A table of detections
does not record that, so models and tables alike get it from the labels. Each image takes the
outline that fits the other images best, so that no label helps to score itself.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from phm_dask.data.dataset import Objects
from phm_dask.data.detections import Detections
from phm_dask.evaluation.ground_truth import has_angle
from phm_dask.geometry.boxes import axis_aligned, axis_aligned_sides
from phm_dask.metrics.matching import match

_ROUNDNESS = np.array([1.0, 1.3, 2.0, 4.0])  # from a rectangle, by an ellipse, to nearly a cross
_ELLIPSE = 2.0
_SAME_OBJECT = 0.3  # IoU; loose, so that the pairs do not depend on the outline


def outline_fit(found: Detections, objects: Objects, labels: Sequence[str]) -> np.ndarray:
    """Return how well each outline explains one image's labels, as (labels, outlines) sums.

    A detection adds its score times the IoU that it would have if it were centred on its label.
    """
    objects = objects[~has_angle(objects.boxes)]
    matches = match(
        replace(found, boxes=axis_aligned(found.boxes, _ELLIPSE)), objects, _SAME_OBJECT
    )
    hits, true_sides = found[matches.hit], objects.boxes[matches.target[matches.hit], 2:4]
    sides = np.array([axis_aligned_sides(hits.boxes, roundness) for roundness in _ROUNDNESS])
    shared = np.minimum(sides, true_sides).prod(axis=2)
    overlaps = shared / (sides.prod(axis=2) + true_sides.prod(axis=1) - shared)
    return (np.array(labels)[:, None] == hits.labels) @ (hits.scores.clip(0) * overlaps).T


def best_roundness(fit: np.ndarray) -> np.ndarray:
    """Return each class's roundness. Without evidence, objects fill their boxes."""
    return _ROUNDNESS[fit.round(9).argmax(axis=1)]


def as_labelled(found: Detections, objects: Objects, roundness: np.ndarray) -> Detections:
    """Give each detection its tight axis-aligned box, unless its label is an oriented box."""
    angled = has_angle(objects.boxes)
    oriented = np.zeros(len(found), bool)
    if angled.any():
        oriented = np.append(angled, angled.all())[match(found, objects).target]  # -1 is no label
    tight = axis_aligned(found.boxes, roundness)
    return replace(found, boxes=np.where(oriented[:, None], found.boxes, tight))
