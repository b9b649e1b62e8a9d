"""The score threshold at which a class has its best F1."""

import math

import numpy as np

from phm_dask.data.thresholds import Thresholds
from phm_dask.metrics.precision import precision_recall

_DIGITS = range(2, 17)


def best_threshold(scores: np.ndarray, hits: np.ndarray, objects: int) -> float | None:
    """Return a short number that keeps just the best set of detections, or None without a hit.

    It lies midway between the last score that is kept and the next, where it is safest on new
    images. With no next score, it is the default where that keeps them all, and otherwise the last.
    """
    if not hits.any():
        return None
    curve = precision_recall(scores, hits, objects)
    f1 = curve.recall / (np.arange(1, len(curve) + 1) + objects)  # up to a factor
    f1[:-1][np.diff(curve.scores) == 0] = 0  # no threshold parts equal scores
    best = int(f1.argmax())
    kept = float(curve.scores[best])
    if best == len(curve) - 1:
        return min(Thresholds.default, kept, math.floor(100 * kept) / 100)
    dropped = float(curve.scores[best + 1])
    rounded = (round((kept + dropped) / 2, digits) for digits in _DIGITS)
    return next((score for score in rounded if dropped < score <= kept), kept)
