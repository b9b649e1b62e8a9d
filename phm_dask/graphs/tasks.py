"""What is done to each image of a collection. Every task streams and resumes by the same code."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from phm_dask.data.detections import Detections
from phm_dask.data.image import Source
from phm_dask.data.thresholds import Thresholds
from phm_dask.detection.model import Classifier, Model
from phm_dask.files import images
from phm_dask.geometry.boxes import BOX_COLUMNS
from phm_dask.graphs.overlays import Overlays
from phm_dask.settings import Settings
from phm_dask.tiling import find_tiled

PerClass = list[tuple[str, float]]


@dataclass(frozen=True)
class Localise:
    """Find the objects. A graph may run the tiles apart, and `finish` their merged detections."""

    model: Model
    settings: Settings
    min_score: Thresholds = field(default_factory=Thresholds)
    only: tuple[str, ...] | None = None  # the classes to keep, if not all
    every: int = 1  # the step between the frames of a video

    @property
    def labels(self) -> tuple[str, ...]:
        return self.only or self.model.labels

    def run(self, image: Source) -> Detections | PerClass:
        return self.finish(find_tiled(self.model, image, self.settings, self.min_score.lowest))

    def finish(self, found: Detections) -> Detections | PerClass:
        raise NotImplementedError

    def kept(self, found: Detections) -> Detections:
        """Choose among the detections that reach the lowest threshold."""
        if self.only:
            found = found[np.isin(found.labels, self.only)]
        return found[self.min_score.reached_by(found)] if self.min_score.by_class else found


@dataclass(frozen=True)
class Detect(Localise):
    """Give a row for each object."""

    overlays: Overlays | None = None

    title: ClassVar = "Detecting"
    numbers: ClassVar = (*BOX_COLUMNS, "score")  # the columns after image and label
    kept_numbers: ClassVar = (*numbers, "roundness")  # all that `restore` needs

    def finish(self, found: Detections) -> Detections:
        return self.kept(found)

    @staticmethod
    def rows(found: Detections) -> Iterator[tuple]:
        """Return each object's label and `kept_numbers`."""
        columns = (found.labels, *found.boxes.T, found.scores, found.roundness)
        return zip(*(column.tolist() for column in columns), strict=True)

    @staticmethod
    def restore(rows: Sequence[tuple]) -> Detections:
        """Undo `rows`."""
        labels, scores, roundness = ([row[column] for row in rows] for column in (0, -2, -1))
        return Detections.of([row[1:-2] for row in rows], labels, scores, roundness)


class _OneNumberPerClass:
    @staticmethod
    def rows(numbers: PerClass) -> Iterator[tuple]:
        return iter(numbers)

    @staticmethod
    def restore(rows: Sequence[tuple]) -> PerClass:
        return [(label, number) for label, number in rows]


@dataclass(frozen=True)
class Count(_OneNumberPerClass, Localise):
    """Give the number of objects of each class, also where it is zero."""

    title: ClassVar = "Counting"
    numbers: ClassVar = ("count",)
    kept_numbers: ClassVar = numbers

    def finish(self, found: Detections) -> PerClass:
        counts = Counter(self.kept(found).labels.tolist())
        return [(label, counts[label]) for label in self.labels]


@dataclass(frozen=True)
class Classify(_OneNumberPerClass):
    """Score the whole image for each class."""

    model: Classifier
    settings: Settings
    every: int = 1

    title: ClassVar = "Classifying"
    numbers: ClassVar = ("score",)
    kept_numbers: ClassVar = numbers

    def run(self, image: Source) -> PerClass:
        decoded = images.read_image(image, self.settings.bands, colour=self.model.uses_colour)
        scores = self.model.classify(decoded)
        return list(zip(self.model.labels, scores.tolist(), strict=True))


Task = Detect | Count | Classify
