"""How a job over a collection went."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

from phm_dask.errors import PhmError
from phm_dask.files import paths
from phm_dask.files.parts import Record


@dataclass(frozen=True)
class Report:
    images: int  # that were processed
    rows: int
    failures: dict[str, str]  # why each of the other images was skipped
    overlay_failures: dict[str, str] = field(default_factory=dict)  # of images that were processed

    @classmethod
    def of(cls, records: Sequence[tuple[Iterable[str], Record]]) -> Self:
        """Add up the records and name the failures. A job with nothing else is an error."""
        troubled = [(list(images), record) for images, record in records if not record.is_complete]
        undrawn = [(images[i], why) for images, one in troubled for i, why in one.overlay_errors]
        errors = [(images[i], error) for images, record in troubled for i, error in record.errors]
        done = sum(len(record.rows) for _, record in records) - len(errors)
        if not done and len(errors) == 1:
            raise PhmError(errors[0][1])
        for _, error in errors:
            logging.getLogger("phm_dask").warning("Skipped: %s", error)
        for _, error in undrawn:
            logging.getLogger("phm_dask").warning("No overlay: %s", error)
        if not done:
            raise PhmError(f"all {len(errors):,} images failed, so nothing was written")
        rows = sum(sum(record.rows) for _, record in records)
        return cls(done, rows, _by_image(errors), _by_image(undrawn))

    @property
    def is_complete(self) -> bool:
        """Whether running the job again has nothing to add."""
        return not self.failures and not self.overlay_failures


def _by_image(errors: list[tuple[str, str]]) -> dict[str, str]:
    return {paths.redact(image): error for image, error in errors}
