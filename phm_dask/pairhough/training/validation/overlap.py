"""The NMS threshold, from how far labelled neighbours overlap."""

import numpy as np

from phm_dask.geometry.overlap import iou
from phm_dask.pairhough.training.scenes.plan import Plan


def choose_max_iou(plan: Plan) -> float:
    """Let objects overlap a little more than nearly all labelled neighbours do."""
    overlaps = [np.zeros(1)]
    for truth in (scene.truth for scene in plan.scenes):
        truth = truth[truth.examples][:500]
        table = iou(truth.boxes, truth.boxes) * (truth.classes[:, None] == truth.classes)
        overlaps.append((table - np.eye(len(truth))).max(axis=1, initial=0))
    return float(np.clip(np.percentile(np.concatenate(overlaps), 98) + 0.12, 0.35, 0.5))
