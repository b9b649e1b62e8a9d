"""The figures of accuracy that the jobs print, for our models and for peers."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.measuring import Row
from phm_dask import Dataset, Detections, evaluate
from phm_dask.evaluation.ground_truth import Geometry
from phm_dask.evaluation.result import Evaluation
from phm_dask.files.images import read_rgb
from phm_dask.metrics.precision import precision_recall_f1


def evaluate_peer(predict: Callable[[np.ndarray], Detections], dataset: Dataset) -> Evaluation:
    tables = [predict(read_rgb(i.image)).to_pandas().assign(image=i.image) for i in dataset]
    return evaluate(pd.concat(tables), dataset)


def accuracy(evaluation: Evaluation, headings: bool, geometry: Geometry | None = None) -> Row:
    """Return means over the classes. ``headings`` tells whether the labels' angles are headings."""
    figures = evaluation.figures
    geometry = geometry or figures["geometry"]
    mean, (best, threshold) = figures[geometry]["mean"], _best_f1(evaluation, geometry)
    return {
        "boxes": geometry,
        "AP50": mean["ap50"],
        "AP75": mean["ap75"],
        "F1": mean["f1"],
        "best F1": best,
        "at score": f"{threshold:.2f}",
        "within 15°": figures["headings"]["mean"]["within_15"] if headings else None,
    }


def _best_f1(evaluation: Evaluation, geometry: Geometry) -> tuple[float, float]:
    """Return the best mean F1 that one threshold for all classes gives, and that threshold."""
    found, objects = evaluation.results.detections, evaluation.results.images.objects.sum(axis=0)
    classes = [
        (*found[found.label == index].ranking(geometry), int(objects[index]))
        for index in np.flatnonzero(objects)
    ]
    scores, hits = found.ranking(geometry)
    return max(
        (100 * float(np.mean([precision_recall_f1(*own, score)[2] for own in classes])), score)
        for score in [*scores[hits], 0.0]
    )
