"""The figures of an evaluation, as plain dictionaries. Rates are in percent, angles in degrees.

A figure that the data cannot give, such as AP without objects, is None.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from phm_dask.evaluation.best_threshold import best_threshold
from phm_dask.evaluation.evaluator import Evaluator
from phm_dask.evaluation.ground_truth import Geometry
from phm_dask.evaluation.match_results import IGNORED, DetectionResults, ImageResults, MatchResults
from phm_dask.evaluation.options import Options
from phm_dask.geometry.boxes import angle_error
from phm_dask.metrics.precision import average_precision, precision_recall_f1
from phm_dask.metrics.roc import accuracy_at_equal_error, roc_auc

Figures = dict[str, Any]
_CLOSE_ANGLE = 15  # degrees
_LEAST_ALIGNED = 2 / 3  # of the hits; at random, a third lie that close to an axis


def detection_figures(results: MatchResults, evaluator: Evaluator, geometry: Geometry) -> Figures:
    """Pool all rotations, as the paper's rotated data sets do, and also give AP50 at each."""
    classes, images, options = {}, results.images, evaluator.options
    by_rotation: dict[float, Figures] = {rotation: {} for rotation in np.unique(images.rotation)}
    for number, label in enumerate(evaluator.labels):
        found = results.detections[results.detections.label == number]
        objects = images.objects[:, number]
        classes[label] = _class_figures(found, int(objects.sum()), options, label, geometry)
        for rotation, ap50 in by_rotation.items():
            count = objects[images.rotation == rotation].sum()
            ranked = found[found.rotation == rotation].ranking(geometry)
            ap50[label] = _percent(average_precision(*ranked, count, options.protocol))
    by_angle = [
        {"angle": round(float(rotation), 3), "ap50": _mean(ap50.values()), "classes": ap50}
        for rotation, ap50 in by_rotation.items()
    ]
    return {**_with_mean(classes), "by_angle": by_angle}


def count_figures(results: MatchResults, evaluator: Evaluator, geometry: Geometry) -> Figures:
    """The errors of each image's counts, at the given threshold and at the one of the best F1."""
    classes, found, images = {}, results.detections, results.images
    owners = np.repeat(np.arange(len(images)), images.candidates)
    for number, label in enumerate(evaluator.labels):
        own = (found.label == number) & (found.outcomes(geometry) != IGNORED)
        objects, (scores, hits) = images.objects[:, number], found[own].ranking(geometry)
        given, total = evaluator.options.min_score[label], int(objects.sum())
        errors = np.bincount(owners[own][scores >= given], minlength=len(images)) - objects
        classes[label] = {
            "objects": total,
            "counted": total + int(errors.sum()),
            "count_error": _mean(np.abs(errors)),
            **dict.fromkeys(("best_min_score", "best_f1", "best_count_error")),
        }
        if (best := best_threshold(scores, hits, total)) is not None:
            errors = np.bincount(owners[own][scores >= best], minlength=len(images)) - objects
            classes[label] |= {
                "best_min_score": best,
                "best_f1": _percent(precision_recall_f1(scores, hits, total, best)[2]),
                "best_count_error": _mean(np.abs(errors)),
            }
    figures = _with_mean(classes)
    figures["mean"]["best_min_score"] = None  # a mean of thresholds suits no class
    return figures


def hits_with_angles(found: DetectionResults, options: Options) -> DetectionResults:
    """Return the hits whose labels say how their objects are rotated.

    An axis-aligned label does so only in a rotated image, and only if its object stands upright
    in it. The labels do not tell that, but the detections then follow their axes.
    """
    hits = found[~np.isnan(found.angle_error)]
    aligned = np.abs(angle_error(hits.angle_error[~hits.oriented], 0, 90)) <= _CLOSE_ANGLE
    upright = options.rotations and aligned.sum() >= _LEAST_ALIGNED * len(aligned)
    return hits if upright else hits[hits.oriented]


def heading_figures(results: MatchResults, evaluator: Evaluator) -> Figures:
    """Angle errors of the hits. "Side" errors are for oriented labels that give no heading."""
    classes, hits = {}, hits_with_angles(results.detections, evaluator.options)
    for number, label in enumerate(evaluator.labels):
        errors = np.abs(hits.angle_error[hits.label == number]).astype(np.float64)
        classes[label] = {
            "hits": len(errors),
            "median_error": _median(errors),
            "within_15": _mean(100.0 * (errors <= _CLOSE_ANGLE)),
            "median_side_error": _median(np.abs(angle_error(errors, 0, 90))),
        }
    return _with_mean(classes)


def categorisation_figures(images: ImageResults, evaluator: Evaluator) -> Figures:
    """Score each class's images against the background and all others, and the best class."""
    classes = {}
    for number, label in enumerate(evaluator.labels):
        figures: Figures = {"images": int((images.objects[:, number] > 0).sum())}
        for against in ("background", "all"):
            ranked = images.ranking(number, against)
            figures[f"accuracy_vs_{against}"] = _percent(accuracy_at_equal_error(*ranked))
            figures[f"auc_vs_{against}"] = _percent(roc_auc(*ranked))
        classes[label] = figures
    counts = _confusion_matrix(images, evaluator.options.min_score.of(evaluator.labels))
    return {
        **_with_mean(classes),
        "top1_accuracy": _percent(counts.trace() / counts.sum()) if counts.any() else None,
        "confusion_matrix": {
            "labels": [*evaluator.labels, "background"][: len(counts)],
            "counts": counts.tolist(),
        },
    }


def _confusion_matrix(images: ImageResults, min_scores: np.ndarray) -> np.ndarray:
    """Count images by true and by best class. A last row and column may be for background.

    An image with several labels counts once, under the one that scores highest. Only where some
    images hold no scored class must the best one reach its threshold.
    """
    images = images[images.objects.any(axis=1) | ~images.difficult.any(axis=1)]
    holds, background = images.objects > 0, images.scores.shape[1]
    true = np.where(holds, images.scores, -np.inf).argmax(axis=1)
    true[~holds.any(axis=1)] = background
    predicted, best = images.scores.argmax(axis=1), images.scores.max(axis=1)
    predicted[(best <= 0) | ((best < min_scores[predicted]) & (background in true))] = background
    size = background + (background in true or background in predicted)
    return np.bincount(true * size + predicted, minlength=size**2).reshape(size, size)


def _class_figures(
    found: DetectionResults, objects: int, options: Options, label: str, geometry: Geometry
) -> Figures:
    min_score = options.min_score[label]
    ap = {
        round(100 * iou): average_precision(*found.ranking(geometry, i), objects, options.protocol)
        for i, iou in enumerate(options.thresholds)
    }
    scores, hits = found.ranking(geometry)
    precision, recall, f1 = precision_recall_f1(scores, hits, objects, min_score)
    rates = {"ap50": ap[50], "ap75": ap[75]}
    if options.protocol == "coco":
        rates["ap50_95"] = float(np.mean(list(ap.values())))
    rates |= {"precision": precision, "recall": recall, "f1": f1}
    rates["candidate_recall"] = hits.sum() / max(objects, 1)
    return {
        "objects": objects,
        **{name: _percent(rate) if objects else None for name, rate in rates.items()},
        "false_alarms": int((~hits & (scores >= min_score)).sum()),
    }


def _with_mean(classes: dict[str, Figures]) -> Figures:
    """Add the mean over classes. Counts, which are integers, are summed."""
    rows = list(classes.values())
    mean = {
        name: (sum if isinstance(value, int) else _mean)([row[name] for row in rows])
        for name, value in rows[0].items()
    }
    return {"mean": mean, "classes": classes}


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def _median(values: np.ndarray) -> float | None:
    return float(np.median(values)) if len(values) else None


def _percent(rate: float) -> float | None:
    return None if np.isnan(rate) else 100 * float(rate)
