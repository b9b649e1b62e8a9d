"""Precision and recall of a ranking, and the three usual ways to average them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from phm_dask.columns import Columns

Protocol = Literal["eq19", "voc11", "coco"]
PROTOCOLS: dict[str, str] = {
    "eq19": "mean precision at the rank where each object is found (eq. 19)",
    "voc11": "interpolated precision at 11 recall levels (VOC2007)",
    "coco": "interpolated precision at 101 recall levels, with COCO's matching",
}


@dataclass(frozen=True, eq=False)
class Curve(Columns):
    """One row per detection, best first: what keeping it and all better ones achieves."""

    scores: np.ndarray
    precision: np.ndarray
    recall: np.ndarray


def precision_recall(scores: np.ndarray, hits: np.ndarray, objects: int) -> Curve:
    """Rank detections against a number of true ``objects``. Equal scores keep their order."""
    order = np.argsort(-scores, kind="stable")
    found = np.cumsum(hits[order])
    return Curve(scores[order], found / np.arange(1, len(order) + 1), found / max(objects, 1))


def average_precision(
    scores: np.ndarray, hits: np.ndarray, objects: int, protocol: Protocol = "eq19"
) -> float:
    """Return AP in [0, 1], or NaN when there are no objects. Leave out ignored detections."""
    if objects == 0:
        return float("nan")
    curve = precision_recall(scores, hits, objects)
    if protocol == "eq19":
        return float(curve.precision @ np.diff(curve.recall, prepend=0.0))
    # COCO's own tool uses these very floats, some of which lie a hair above their hundredth.
    levels = np.arange(11) / 10 if protocol == "voc11" else np.linspace(0, 1, 101)
    best_from_here = np.maximum.accumulate(np.append(curve.precision, 0.0)[::-1])[::-1]
    return float(best_from_here[np.searchsorted(curve.recall, levels)].mean())


def precision_recall_f1(
    scores: np.ndarray, hits: np.ndarray, objects: int, min_score: float = 0.5
) -> tuple[float, float, float]:
    """Return the three figures for detections that reach ``min_score``; each is 0 if none does."""
    kept = scores >= min_score
    found, count = int(hits[kept].sum()), int(kept.sum())
    return found / max(count, 1), found / max(objects, 1), 2 * found / max(count + objects, 1)
