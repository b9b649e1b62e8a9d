"""What is done to each image of a collection. Every task streams and resumes by the same code."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from phm_dask.data.detections import Detections
from phm_dask.data.image import Source
from phm_dask.detection.model import Classifier, Model
from phm_dask.errors import PhmError
from phm_dask.files import images
from phm_dask.geometry.boxes import BOX_COLUMNS
from phm_dask.graphs.overlays import Overlays
from phm_dask.settings import Settings
from phm_dask.tiling import find_tiled


@dataclass(frozen=True)
class Detect:
    """Find the objects. A graph may instead run the tiles apart."""

    model: Model
    settings: Settings
    min_score: float = 0.5
    overlays: Overlays | None = None

    title: ClassVar = "Detecting"
    numbers: ClassVar = (*BOX_COLUMNS, "score")  # the columns after image and label
    kept_numbers: ClassVar = (*numbers, "roundness")  # all that `restore` needs

    def __post_init__(self) -> None:
        check_min_score(self.min_score)

    def run(self, image: Source) -> Detections:
        return find_tiled(self.model, image, self.settings, self.min_score)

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


@dataclass(frozen=True)
class Classify:
    """Score the whole image for each class."""

    model: Classifier
    settings: Settings

    title: ClassVar = "Classifying"
    numbers: ClassVar = ("score",)
    kept_numbers: ClassVar = numbers

    def run(self, image: Source) -> list[tuple[str, float]]:
        decoded = images.read_image(image, self.settings.bands, colour=self.model.uses_colour)
        scores = self.model.classify(decoded)
        return list(zip(self.model.labels, scores.tolist(), strict=True))

    @staticmethod
    def rows(scores: list[tuple[str, float]]) -> Iterator[tuple]:
        return iter(scores)

    @staticmethod
    def restore(rows: Sequence[tuple]) -> list[tuple[str, float]]:
        return [(label, score) for label, score in rows]


Task = Detect | Classify


def check_min_score(min_score: float) -> None:
    if not 0 <= min_score <= 1:
        raise PhmError(f"the minimum score is a probability from 0 to 1, not {min_score}")
