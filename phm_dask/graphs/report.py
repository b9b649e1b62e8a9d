"""How a job over a collection went."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from phm_dask.errors import PhmError
from phm_dask.files import paths
from phm_dask.files.frames import split_frame
from phm_dask.files.parts import Record


@dataclass(frozen=True)
class Report:
    """How a job went: what `detect_to`, `count_to` and `classify_to` return.

    Attributes
    ----------
    images : int
        How many were processed. A video counts as one image.
    rows : int
        How many were written.
    failures : dict of str to str
        Why each other image, or some of a video's frames, were skipped.
    overlay_failures : dict of str to str
        Why an image that was processed has no overlay.
    videos, frames : int
        The videos among the images, and the frames of them that were processed.
    """

    images: int
    rows: int
    failures: dict[str, str]
    overlay_failures: dict[str, str] = field(default_factory=dict)
    videos: int = 0
    frames: int = 0

    @classmethod
    def of(cls, records: Iterable[tuple[Iterable[str], Record]]) -> Self:
        """Add up the records and name the failures. A job with nothing else is an error."""
        errors: list[tuple[str, str]] = []
        undrawn: list[tuple[str, str]] = []
        frames: Counter[str] = Counter()
        stills = rows = 0
        for images, record in records:
            files, failed = list(map(split_frame, images)), dict(record.errors)
            errors += [(files[i][0], error) for i, error in record.errors]
            undrawn += [(files[i][0], error) for i, error in record.overlay_errors]
            done = [file for i, file in enumerate(files) if i not in failed]
            frames.update(file for file, number in done if number is not None)
            stills += sum(number is None for _, number in done)
            rows += sum(record.rows)
        failures, processed = _by_image(errors), stills + len(frames)
        if not processed and len(failures) == 1:
            raise PhmError(errors[0][1])
        for _, error in dict.fromkeys(errors):
            logging.getLogger("phm_dask").warning("Skipped: %s", error)
        for _, error in undrawn:
            logging.getLogger("phm_dask").warning("No overlay: %s", error)
        if not processed:
            raise PhmError(f"all {len(failures):,} images failed, so nothing was written")
        return cls(processed, rows, failures, _by_image(undrawn), len(frames), frames.total())

    @property
    def is_complete(self) -> bool:
        """Whether running the job again has nothing to add."""
        return not self.failures and not self.overlay_failures


def _by_image(errors: list[tuple[str, str]]) -> dict[str, str]:
    return {paths.redact(image): error for image, error in errors}
