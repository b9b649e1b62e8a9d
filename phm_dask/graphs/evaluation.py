"""Evaluation as a graph. Workers read, turn and judge the images, and only verdicts come back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from phm_dask.data.dataset import Dataset, LabelledImage
from phm_dask.data.detections import Detections
from phm_dask.data.image import Image
from phm_dask.errors import PhmError
from phm_dask.evaluation.mistakes import Mistake
from phm_dask.evaluation.rules import Rules
from phm_dask.evaluation.tally import Tally, judge, merge
from phm_dask.files import images, paths
from phm_dask.files.levels import Bands
from phm_dask.geometry.rotation import rotate_image, rotation_matrix
from phm_dask.graphs.cluster import bag_of, compute, shared
from phm_dask.graphs.threads import one_thread
from phm_dask.pictures.close_ups import close_up, window_around
from phm_dask.settings import Settings
from phm_dask.tiling import find_tiled

_SHOWINGS_PER_TASK = 8


@dataclass(frozen=True)
class ModelExam:
    """Runs a model on each image, at each of its turns."""

    model: Any
    settings: Settings
    rules: Rules

    @property
    def classifies(self) -> bool:
        return hasattr(self.model, "classify")

    def __call__(self, number: int, item: LabelledImage) -> Tally:
        if not self.rules.rotations and not self.classifies:  # a large scene can stay on disk
            return judge(item, find_tiled(self.model, item.image, self.settings, 0.0), self.rules)
        grey = images.read_grey(item.image, self.settings.bands)
        return merge([self._turned(item, grey, turn) for turn in self.rules.turns_of(number)])

    def _turned(self, item: LabelledImage, grey: np.ndarray, turn: float) -> Tally:
        turned, (matrix, _) = rotate_image(grey, turn), rotation_matrix(grey.shape, turn)
        found, scores = find_tiled(self.model, turned, self.settings, 0.0), None
        if self.classifies:
            wanted = [self.model.labels.index(label) for label in self.rules.labels]
            scores = np.asarray(self.model.classify(Image(turned)))[wanted]
        return judge(item, found, self.rules, turn, matrix, scores)


@dataclass(frozen=True)
class TableExam:
    """Looks each image up in detections that were made earlier."""

    found: Mapping[str, Detections]
    rules: Rules

    def __call__(self, number: int, item: LabelledImage) -> Tally:
        return judge(item, self.found.get(item.image, Detections.of()), self.rules)


Exam = ModelExam | TableExam


def run_exam(exam: Exam, dataset: Dataset) -> tuple[Tally, dict[str, str]]:
    """Return the tally, and the reason for each image that had to be left out."""
    per_task = max(1, _SHOWINGS_PER_TASK // len(exam.rules.turns_of(0)))
    judged = bag_of(list(enumerate(dataset)), per_task).map_partitions(_judge_all, shared(exam))
    (parts,) = compute(judged, title="Evaluating")
    tallies = [tally for merged, _ in parts for tally in merged]
    failures = {image: reason for _, failed in parts for image, reason in failed.items()}
    if not tallies:
        raise PhmError(f"no image could be evaluated: {next(iter(failures.values()))}")
    return merge(tallies), failures


def draw_mistakes(mistakes: Sequence[Mistake], bands: Bands) -> list[np.ndarray | None]:
    """Return a close-up of each mistake, or None where its image is not to be had."""
    if not mistakes:
        return []
    return compute(bag_of(mistakes, 1).map(_draw, bands), title="Drawing mistakes")[0]


def _judge_all(
    items: Iterable[tuple[int, LabelledImage]], exam: Exam
) -> list[tuple[list[Tally], dict[str, str]]]:
    tallies, failures = [], {}
    with one_thread():
        for number, item in items:
            try:
                tallies.append(exam(number, item))
            except PhmError as error:
                name = paths.redact(item.image)
                failures[name] = str(error) if name in str(error) else f"{name}: {error}"
    return [([merge(tallies)] if tallies else [], failures)]


def _draw(mistake: Mistake, bands: Bands) -> np.ndarray | None:
    try:
        window = window_around(mistake.culprit.boxes, images.image_shape(mistake.image))
        grey = images.read_image(mistake.image, bands, colour=False, window=window).grey
    except PhmError:  # a table can be scored without its images
        return None
    return close_up(grey, window, mistake.truth.boxes, mistake.found.boxes)
