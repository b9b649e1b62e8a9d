"""Finding the results that a job has already, from an interrupted run or one with failed images.

They lie in Parquet parts. A part counts only if it is whole and was written for the same model and
settings, and an image's rows only under the key of that image's present version.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import phm_dask
from phm_dask.data.image import Source
from phm_dask.files import frames, parts, paths
from phm_dask.files.parts import Job, Record
from phm_dask.graphs.cluster import bag_of, compute
from phm_dask.graphs.survey import Batch
from phm_dask.graphs.tasks import Task
from phm_dask.storage import trees


def describe(task: Task) -> Job:
    options = {field.name: getattr(task, field.name) for field in fields(task)}
    return {
        "release": phm_dask.__version__,
        "task": type(task).__name__.lower(),
        "model": trees.fingerprint(options.pop("model")),
        "settings": options.pop("settings").model_dump(mode="json"),
        **{name: paths.redact(repr(value)) for name, value in options.items()},
    }


@dataclass(frozen=True)
class Retry:
    """What an earlier run of the same job left, if it ended with failed images."""

    parts: Sequence[str] = ()
    loses_nothing: bool = False  # this run has all its images, and may replace its output unasked

    @classmethod
    def of(cls, table: str, job: Job, sources: Sequence[Source]) -> Self:
        done = parts.images_done(table, job)
        if done is None:
            return cls()
        done.difference_update(parts.recorded(frames.file_of(str(source))) for source in sources)
        return cls(parts.parts_in(table), not done)


@dataclass(frozen=True)
class Earlier:
    """The records of whole parts, by their paths."""

    records: dict[str, Record]

    @classmethod
    def on_workers(cls, files: Sequence[str]) -> Self:
        if not files:
            return cls({})
        (read,) = compute(bag_of(files).map(parts.read_record), title="Checking earlier work")
        return cls({file: record for file, record in zip(files, read, strict=True) if record})

    @classmethod
    def here(cls, files: Sequence[str]) -> Self:
        return cls({file: record for file in files if (record := parts.read_record(file))})

    @cached_property
    def _homes(self) -> dict[str, str]:
        return {key: file for file, record in self.records.items() for key in record.done()}

    def marked(self, batches: Sequence[Batch]) -> list[Batch]:
        """Return the batches, each with the places of its images that are done."""
        if not self._homes:
            return list(batches)
        marked = [replace(batch, done=frozenset(self.homes_of(batch))) for batch in batches]
        done, count = sum(len(b.done) for b in marked), sum(len(b.keys.split()) for b in marked)
        unit = "frames and images" if any(batch.clip for batch in batches) else "images"
        logging.getLogger("phm_dask").info(
            f"Resuming: {done:,} of {count:,} {unit} are done already"
        )
        return marked

    def homes_of(self, batch: Batch) -> dict[int, str]:
        """Return the part that holds each finished image of a batch, by the image's place."""
        keys = enumerate(batch.keys.split())
        return {place: self._homes[key] for place, key in keys if key in self._homes}


def earlier_rows(keys: str, homes: dict[int, str]) -> dict[int, list[tuple]]:
    """Read the rows of the images that `Earlier.homes_of` found, from the label on."""
    read, by_place = {file: parts.read_rows(file) for file in set(homes.values())}, keys.split()
    return {i: [row[1:] for row in read[file][by_place[i]]] for i, file in homes.items()}
