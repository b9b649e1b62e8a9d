"""One entry point that scores a model of either kind, or a table of detections."""

import os
from collections.abc import Sequence
from dataclasses import replace

lazy import dask.dataframe as dd
lazy import pandas as pd

from phm_dask.data.dataset import Dataset
from phm_dask.data.detections import Detections
from phm_dask.data.thresholds import MinScore
from phm_dask.errors import PhmError
from phm_dask.estimators.arguments import check_number, checked_labels, checked_score, wrong_type
from phm_dask.estimators.base import Estimator
from phm_dask.estimators.inputs import as_dataset
from phm_dask.estimators.loading import load_model
from phm_dask.evaluation.options import Options
from phm_dask.evaluation.pairing import pair_images
from phm_dask.evaluation.result import Evaluation
from phm_dask.files import paths
from phm_dask.files.formats import read_detections
from phm_dask.files.frames import frame_name, is_video
from phm_dask.geometry.boxes import BOX_COLUMNS
from phm_dask.graphs.cluster import compute
from phm_dask.graphs.evaluation import (
    ModelPredictor,
    Predictor,
    TablePredictor,
    run_evaluation,
    with_close_ups,
)
from phm_dask.metrics.precision import Protocol
from phm_dask.storage import store
lazy from phm_dask.estimators.base import Data


def evaluate(
    subject: Estimator | paths.PathLike | pd.DataFrame | dd.DataFrame,
    data: Data,
    *,
    rotations: float | None = None,
    turns_per_image: int | None = None,
    protocol: Protocol = "eq19",
    min_score: MinScore = 0.5,
    labels: Sequence[str] | None = None,
) -> Evaluation:
    """Score a model, or a table of detections, against ground truth.

    Parameters
    ----------
    subject : estimator, path or DataFrame
        A fitted or saved model, a file of detections, or a native table such as `detect` gives.
    data : Dataset, path or DataFrame
        Labelled images.
    rotations : float, optional
        Also rotate each image by every multiple of this many degrees.
    turns_per_image : int, optional
        Give each image only this many of those rotations.
    protocol : {"eq19", "voc11", "coco"}
        How AP is summed.
    min_score : float, or dict of str to float
        The threshold for precision, recall, F1 and counts. Classes that a dict omits keep 0.5.
    labels : sequence of str, optional
        The classes to score: by default a model's own, and for a table the data's.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> stored = "tests/stored/format-1"
    >>> result = evaluate(f"{stored}/default.zarr", f"{stored}/scenes/labels.csv")
    >>> result.figures["geometry"], result.figures["oriented"]["mean"]["objects"]
    ('oriented', 9)
    """
    if rotations is not None:
        check_number("rotations", rotations)
        rotations = float(rotations)  # NumPy's own numbers are not JSON
    if turns_per_image is not None:
        check_number("turns_per_image", turns_per_image, whole=True)
    options = Options(protocol, checked_score(min_score), rotations, turns_per_image)
    labels, subject_name = checked_labels(labels), _name(subject)
    if isinstance(subject, str | os.PathLike) and store.is_model(paths.absolute(subject)):
        subject = load_model(subject)
    dataset = as_dataset(data, "test")
    if not len(dataset):
        raise PhmError(f"{_name(data)} lists no images")

    predictor: Predictor
    if isinstance(subject, Estimator):
        settings = subject.detection_settings
        predictor, bands = ModelPredictor(subject.model_, settings), settings.bands
    elif rotations is not None:
        raise PhmError("rotations need a model: a table has no detections for the rotated images")
    else:
        truth = data if isinstance(data, str | os.PathLike) else dataset  # a file has ids and names
        found = pair_images(_detections(subject, truth), [str(item.image) for item in dataset])
        predictor, bands = TablePredictor(found), None
    result = with_close_ups(run_evaluation(predictor, dataset, options, labels), dataset, bands)
    return replace(result, subject=subject_name, data=_name(data))


def _name(source: object) -> str:
    if isinstance(source, str | os.PathLike):
        return paths.redact(paths.absolute(source))
    return type(source).__name__


def _detections(table: object, data: paths.PathLike | Dataset) -> dict[str, Detections]:
    if isinstance(table, str | os.PathLike):
        return read_detections(table, data)
    (frame,) = compute(table, title="Detecting")  # it may be the lazy result of `detect`
    if not isinstance(frame, pd.DataFrame):
        raise wrong_type("the subject", "a model, a path or a DataFrame of detections", table)
    if missing := {"image", "label", *BOX_COLUMNS, "score"} - set(frame.columns):
        raise PhmError(f"give a model or a native table; this has no {', '.join(sorted(missing))}")
    if "frame" in frame.columns:
        pairs = zip(map(str, frame["image"]), frame["frame"], strict=True)
        names = [frame_name(i, int(n)) if is_video(i) and pd.notna(n) else i for i, n in pairs]
        frame = frame.assign(image=names)
    return {
        str(image): Detections.of(rows[list(BOX_COLUMNS)], rows["label"], rows["score"])
        for image, rows in frame.dropna(subset="label").groupby("image", observed=True)
    }
