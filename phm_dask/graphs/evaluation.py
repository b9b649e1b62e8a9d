"""Evaluation as a graph. Detections stay on the workers, and only match results come back."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from phm_dask.data.dataset import Dataset, LabelledImage
from phm_dask.data.detections import Detections
from phm_dask.data.image import Image, Source
from phm_dask.data.thresholds import require_classes
from phm_dask.detection.model import Classifier, Model
from phm_dask.errors import PhmError
from phm_dask.evaluation.evaluator import Evaluator, PredictedImage, Prediction
from phm_dask.evaluation.ground_truth import scored_classes, suitable_geometry
from phm_dask.evaluation.hard_examples import HardExample
from phm_dask.evaluation.match_results import MatchResults
from phm_dask.evaluation.options import Options
from phm_dask.evaluation.result import Evaluation
from phm_dask.files import images, paths
from phm_dask.files.levels import Bands
from phm_dask.geometry.boxes import transformed
from phm_dask.geometry.rotation import rotate_image, rotation_matrix
from phm_dask.graphs.cluster import bag_of, compute, persist, shared
from phm_dask.graphs.presence import require_visible
from phm_dask.graphs.threads import one_thread
from phm_dask.pictures.close_ups import close_up, window_around
from phm_dask.settings import Settings
from phm_dask.tiling import find_in_pixels, find_tiled

_PREDICTIONS_PER_TASK = 8
_DEFAULTS = Options()


@dataclass(frozen=True)
class ModelPredictor:
    """Runs a model on each image, at each of its rotations."""

    model: Model
    settings: Settings

    @property
    def labels(self) -> tuple[str, ...]:
        return self.model.labels

    def __call__(self, source: Source, angles: np.ndarray) -> tuple[Prediction, ...]:
        if not angles.any() and not isinstance(self.model, Classifier):  # a scene can stay on disk
            return (Prediction(find_tiled(self.model, source, self.settings, 0.0)),)
        image = images.read_image(source, self.settings.bands, colour=self.model.uses_colour)
        return tuple(self._at(image, angle) for angle in angles)

    def _at(self, image: Image, angle: float) -> Prediction:
        rotated, scores = Image(rotate_image(image.pixels, angle)), None
        found = find_in_pixels(self.model, rotated, rotated.shape, self.settings, 0.0)
        if isinstance(self.model, Classifier):
            scores = dict(zip(self.labels, self.model.classify(rotated).tolist(), strict=True))
        back = cv2.invertAffineTransform(rotation_matrix(image.shape, angle)[0])
        return Prediction(replace(found, boxes=transformed(found.boxes, back)), angle, scores)


@dataclass(frozen=True)
class TablePredictor:
    """Looks each image up in detections that were made earlier."""

    found: Mapping[str, Detections]

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted({str(label) for rows in self.found.values() for label in rows.labels}))

    def __call__(self, source: Source, angles: np.ndarray) -> tuple[Prediction, ...]:
        return (Prediction(self.found.get(str(source), Detections.of())),)


Predictor = ModelPredictor | TablePredictor
_Attempt = PredictedImage | tuple[str, str]  # or else the image's name, and why it failed


def run_evaluation(
    predictor: Predictor,
    dataset: Dataset,
    options: Options = _DEFAULTS,
    labels: Sequence[str] | None = None,
) -> Evaluation:
    """Score a model on its own classes, or a table on the data's. Nothing is drawn yet."""
    if not len(dataset):
        raise PhmError("there is nothing to score: the data set lists no images")
    model = predictor.model if isinstance(predictor, ModelPredictor) else None
    detected, true = predictor.labels, dataset.labels
    usual = true if model is None and true else detected
    classes = scored_classes(labels, detected, usual, true)
    known = detected if model else sorted({*detected, *true})
    require_classes(options.min_score.by_class, known, "min_score")
    evaluator = Evaluator(classes, suitable_geometry(dataset), options)
    if model is not None and isinstance(first := dataset[0].image, str):
        require_visible(first)
    results, failures = _match_all(predictor, dataset, evaluator)
    for _, reason in failures:
        logging.getLogger("phm_dask").warning("Left out: %s", reason)
    return Evaluation(
        evaluator,
        results,
        categorised=evaluator.geometry is None or isinstance(model, Classifier),
        images=len(dataset) - len(failures),
        failures=dict(failures),
        image_names={e.image: _name(dataset[e.image]) for e in results.hard_examples},
    )


def with_close_ups(evaluation: Evaluation, dataset: Dataset, bands: Bands) -> Evaluation:
    """Draw each hard example whose image is to be had."""
    jobs = [(example, dataset[example.image].image) for example in evaluation.results.hard_examples]
    if not jobs:
        return evaluation
    (drawn,) = compute(bag_of(jobs, 1).map(_draw, bands), title="Drawing close-ups")
    return replace(evaluation, close_ups=tuple(drawn))


def _match_all(
    predictor: Predictor, dataset: Dataset, evaluator: Evaluator
) -> tuple[MatchResults, list[tuple[str, str]]]:
    """Predict, sum the evidence on outlines where tight boxes need it, and match."""
    per_task = max(1, _PREDICTIONS_PER_TASK // len(evaluator.options.angles_of(0)))
    items = bag_of(list(enumerate(dataset)), per_task)
    attempts = items.map_partitions(_predict, shared(predictor), evaluator.options)
    (attempts,) = persist(attempts, title="Evaluating")
    predicted, total_fit = attempts.filter(_succeeded), None
    if evaluator.geometry == "tight":
        (total_fit,) = compute(predicted.map(evaluator.outline_fit).sum(), title="Fitting outlines")
    matched = predicted.map_partitions(_match, evaluator, total_fit)
    parts, failures = compute(matched, attempts.remove(_succeeded), title="Matching")
    if not parts:
        raise PhmError(f"no image could be evaluated: {failures[0][1]}")
    return MatchResults.merge(parts), failures


def _predict(
    items: Iterable[tuple[int, LabelledImage]], predictor: Predictor, options: Options
) -> list[_Attempt]:
    attempts: list[_Attempt] = []
    with one_thread():
        for number, item in items:
            try:
                predictions = predictor(item.image, options.angles_of(number))
                attempts.append(PredictedImage(number, item.objects, predictions))
            except PhmError as error:
                name = _name(item)
                attempts.append((name, str(error) if name in str(error) else f"{name}: {error}"))
    return attempts


def _succeeded(attempt: _Attempt) -> bool:
    return isinstance(attempt, PredictedImage)


def _match(
    predicted: Iterable[PredictedImage], evaluator: Evaluator, total_fit: np.ndarray | None
) -> list[MatchResults]:
    parts = [evaluator.match(image, total_fit) for image in predicted]
    return [MatchResults.merge(parts)] if parts else []


def _name(item: LabelledImage) -> str:
    return paths.redact(str(item.image))


def _draw(job: tuple[HardExample, Source], bands: Bands) -> np.ndarray | None:
    example, source = job
    try:
        window = window_around(example.subject.boxes, images.image_shape(source))
        pixels = images.read_image(source, bands, window=window).pixels
    except PhmError:  # a table can be scored without its images
        return None
    return close_up(pixels, window, example.truth.boxes, example.found.boxes)
