"""One entry point that scores a model of either kind, or a table of detections."""

import logging
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from phm_dask.data.dataset import Dataset
from phm_dask.data.detections import Detections
from phm_dask.errors import PhmError
from phm_dask.estimators.base import Estimator, load_model
from phm_dask.evaluation.pairing import pair_images
from phm_dask.evaluation.result import Evaluation
from phm_dask.evaluation.rules import Rules
from phm_dask.files import images, paths
from phm_dask.files.formats import load_dataset, read_detections
from phm_dask.geometry.boxes import BOX_COLUMNS
from phm_dask.graphs.evaluation import Exam, ModelExam, TableExam, draw_mistakes, run_exam
from phm_dask.graphs.presence import require_visible
from phm_dask.graphs.tasks import check_min_score
from phm_dask.metrics.precision import Protocol
from phm_dask.storage import store


def evaluate(
    subject: Any,
    data: Dataset | paths.PathLike,
    *,
    rotations: float | None = None,
    turns_per_image: int | None = None,
    protocol: Protocol = "eq19",
    min_score: float = 0.5,
    labels: Sequence[str] | None = None,
) -> Evaluation:
    """Score an estimator, a saved model, or a native table (a path or a DataFrame) on ``data``.

    ``rotations`` shows each image at every multiple of that many degrees, or at a random
    ``turns_per_image`` of them. ``labels`` defaults to a model's classes, or else the data's.
    """
    check_min_score(min_score)
    names = {"subject": _name(subject), "data": _name(data)}
    if isinstance(subject, str | os.PathLike) and store.is_model(paths.absolute(subject)):
        subject = load_model(subject)
    dataset = data if isinstance(data, Dataset) else load_dataset(data, "test")
    if not len(dataset):
        raise PhmError(f"{names['data']} lists no images")

    def rules_for(offered: Sequence[str], usual: Sequence[str]) -> Rules:
        chosen = _classes(labels, offered, usual, dataset.labels)
        return Rules(chosen, protocol, min_score, rotations, turns_per_image)

    exam: Exam
    if isinstance(subject, Estimator):
        settings, model = subject.detection_settings, subject.model_
        exam, bands = (
            ModelExam(model, settings, rules_for(model.labels, model.labels)),
            settings.bands,
        )
        require_visible(dataset.images[0].image)
    elif rotations is not None:
        raise PhmError("rotations need a model: a table has no detections for the turned images")
    else:
        found = pair_images(_detections(subject, data), [item.image for item in dataset])
        offered = sorted({str(label) for rows in found.values() for label in rows.labels})
        exam, bands = TableExam(found, rules_for(offered, dataset.labels or offered)), None

    tally, failures = run_exam(exam, dataset)
    for reason in failures.values():
        logging.getLogger("phm_dask").warning("Left out: %s", reason)
    geometries = _geometries(dataset, rotations)
    categorised = not geometries or (isinstance(exam, ModelExam) and exam.classifies)
    mistakes = tally.mistakes if geometries else ()
    gallery = tuple(zip(mistakes, draw_mistakes(mistakes, bands), strict=True))
    scored = len(dataset) - len(failures)
    return Evaluation(names, exam.rules, scored, failures, tally, geometries, categorised, gallery)


def _name(source: Any) -> str:
    is_path = isinstance(source, str | os.PathLike)
    return paths.redact(paths.absolute(source)) if is_path else type(source).__name__


def _detections(table: Any, data: Dataset | paths.PathLike) -> dict[str, Detections]:
    if isinstance(table, str | os.PathLike):
        return read_detections(table, None if isinstance(data, Dataset) else data)
    from phm_dask.graphs.cluster import compute

    missing = {"image", "label", *BOX_COLUMNS, "score"} - set(getattr(table, "columns", ()))
    if missing:
        raise PhmError(f"give a model or a native table; this has no {', '.join(sorted(missing))}")
    (table,) = compute(table, title="Detecting")  # it may be the lazy result of `detect`
    return {
        str(image): Detections.of(rows[list(BOX_COLUMNS)], rows["label"], rows["score"])
        for image, rows in table.dropna(subset="label").groupby("image", observed=True)
    }


def _classes(
    wanted: Sequence[str] | None, offered: Sequence[str], usual: Sequence[str], true: Sequence[str]
) -> tuple[str, ...]:
    """Choose the classes to score. Names that never meet would give AP 0 for a hidden reason."""
    if offered and true and not set(offered) & set(true):
        both = f"the data has {', '.join(true)}, but the detections have {', '.join(offered)}"
        raise PhmError(f"no class can be scored: {both}")
    chosen = usual if wanted is None else [wanted] if isinstance(wanted, str) else wanted
    if unknown := [label for label in chosen if label not in usual]:
        raise PhmError(f"cannot score {unknown[0]!r}: the classes are {', '.join(usual)}")
    if not chosen:
        raise PhmError("there is nothing to score: no class is labelled or detected")
    return tuple(dict.fromkeys(chosen))


def _geometries(dataset: Dataset, rotations: float | None) -> tuple[str, ...]:
    """Return the comparisons that these labels allow: none, if they only name whole images."""
    labelled = [item for item in dataset if len(item.objects)]
    boxes = np.concatenate([item.objects.boxes for item in dataset])
    if boxes[:, 4].any():
        return ("oriented", "upright")
    if labelled and np.array_equal(2 * boxes[:, :2], boxes[:, 2:4]):
        first = labelled[0].image
        if paths.exists(first) and images.image_shape(first) == tuple(boxes[0, 3:1:-1]):
            return ()
    return ("oriented", "upright") if rotations else ("oriented", "upright", "tight")
