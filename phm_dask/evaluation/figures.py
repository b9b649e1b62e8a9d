"""The figures of an evaluation, as plain dictionaries. Rates are in percent, angles in degrees.

A figure that the data cannot give, such as AP without objects, is None.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from phm_dask.evaluation.categorisation import accuracy_at_equal_error, roc_auc
from phm_dask.evaluation.rules import GEOMETRIES, Rules
from phm_dask.evaluation.tally import HIT, IGNORED, Showings, Tally, Verdicts
from phm_dask.geometry.boxes import angle_error
from phm_dask.metrics.precision import average_precision, precision_recall_f1

Figures = dict[str, Any]


def detection_figures(tally: Tally, rules: Rules, geometry: str) -> Figures:
    """Pool all turns, as the paper's rotated data sets do, and also give AP50 at each turn."""
    classes = {}
    by_turn: dict[float, Figures] = {turn: {} for turn in np.unique(tally.showings.turn)}
    for number, label in enumerate(rules.labels):
        verdicts = tally.verdicts[tally.verdicts.label == number]
        objects = tally.showings.objects[:, number]
        classes[label] = _class_figures(verdicts, int(objects.sum()), rules, geometry)
        for turn, ap50 in by_turn.items():
            count = objects[tally.showings.turn == turn].sum()
            ranked = ranking(verdicts[verdicts.turn == turn], geometry)
            ap50[label] = _percent(average_precision(*ranked, count, rules.protocol))
    by_angle = [
        {"angle": round(float(turn), 3), "ap50": _mean(ap50.values()), "classes": ap50}
        for turn, ap50 in by_turn.items()
    ]
    return {**_with_mean(classes), "by_angle": by_angle}


def heading_figures(tally: Tally, rules: Rules) -> Figures:
    """Angle errors of all oriented hits. "Side" errors are for labels that give no heading."""
    classes = {}
    for number, label in enumerate(rules.labels):
        errors = tally.verdicts.angle_error[tally.verdicts.label == number]
        errors = errors[~np.isnan(errors)].astype(np.float64)
        found = len(errors) > 0
        classes[label] = {
            "hits": len(errors),
            "median_error": float(np.median(np.abs(errors))) if found else None,
            "within_15": _percent(np.mean(np.abs(errors) <= 15)) if found else None,
            "median_side_error": float(np.median(np.abs(angle_error(errors, 0, 90))))
            if found
            else None,
        }
    return _with_mean(classes)


def categorisation_figures(tally: Tally, rules: Rules) -> Figures:
    """Score each class's images against the background images, and against all others."""
    classes = {}
    for number, label in enumerate(rules.labels):
        figures: Figures = {"images": int((tally.showings.objects[:, number] > 0).sum())}
        for against in ("background", "all"):
            scored = contest(tally.showings, number, against)
            figures[f"accuracy_vs_{against}"] = _percent(accuracy_at_equal_error(*scored))
            figures[f"auc_vs_{against}"] = _percent(roc_auc(*scored))
        classes[label] = figures
    return _with_mean(classes)


def ranking(verdicts: Verdicts, geometry: str, threshold: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return the scores and hits that count, at the rules' threshold with this index."""
    outcome = verdicts.outcome[:, list(GEOMETRIES).index(geometry), threshold]
    return verdicts.score[outcome != IGNORED], outcome[outcome != IGNORED] == HIT


def contest(showings: Showings, label: int, against: str) -> tuple[np.ndarray, np.ndarray]:
    """Return image scores and which are positive. Images with only difficult objects sit out."""
    positive = showings.objects[:, label] > 0
    negative = showings.background if against == "background" else showings.difficult[:, label] == 0
    return showings.scores[positive | negative, label], positive[positive | negative]


def _class_figures(verdicts: Verdicts, objects: int, rules: Rules, geometry: str) -> Figures:
    ap = {
        round(100 * threshold): average_precision(
            *ranking(verdicts, geometry, index), objects, rules.protocol
        )
        for index, threshold in enumerate(rules.thresholds)
    }
    scores, hits = ranking(verdicts, geometry)
    precision, recall, f1 = precision_recall_f1(scores, hits, objects, rules.min_score)
    rates = {"ap50": ap[50], "ap75": ap[75]}
    if rules.protocol == "coco":
        rates["ap50_95"] = float(np.mean(list(ap.values())))
    rates |= {"precision": precision, "recall": recall, "f1": f1}
    rates["candidate_recall"] = hits.sum() / max(objects, 1)
    return {
        "objects": objects,
        **{name: _percent(rate) if objects else None for name, rate in rates.items()},
        "false_alarms": int((~hits & (scores >= rules.min_score)).sum()),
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


def _percent(rate: float) -> float | None:
    return None if np.isnan(rate) else 100 * float(rate)
