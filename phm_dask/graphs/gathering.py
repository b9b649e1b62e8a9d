"""Bringing a task's results to the client, for outputs that the workers need not see.

If some images fail, the others' results are kept in a hidden Parquet table beside the output, from
which the next run resumes as a Parquet job does.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from phm_dask.data.image import Source
from phm_dask.files import manifests, output, parts, paths, stores
from phm_dask.files.parts import Job, Record
from phm_dask.files.schemas import Schema
from phm_dask.graphs.batches import Outcome, finished, record_of
from phm_dask.graphs.cluster import compute, persist
from phm_dask.graphs.report import Report
from phm_dask.graphs.resume import Earlier, Retry, describe, earlier_rows
from phm_dask.graphs.survey import Batch, survey
from phm_dask.graphs.tasks import Task
from phm_dask.graphs.video_overlays import Results, draw_videos


@dataclass(frozen=True)
class Gathered:
    """Every image's outcome, in order."""

    task: Task
    names: list[str]  # with credentials, since exports read the images again
    outcomes: list[Outcome]
    record: Record

    @classmethod
    def of(cls, task: Task, sources: Sequence[Source], retry: Retry) -> Self:
        earlier = Earlier.here(retry.parts)
        batches = earlier.marked(survey(sources, task.every))
        found = finished(task, batches).pluck(1).flatten()
        (outcomes,) = compute(*persist(found, title=task.title))
        keys = " ".join(batch.keys for batch in batches)
        homes = {b.start + i: home for b in batches for i, home in earlier.homes_of(b).items()}
        for i, rows in earlier_rows(keys, homes).items():
            outcomes[i] = replace(outcomes[i], result=task.restore(rows))

        def results_of(batch: Batch) -> Results:
            own = outcomes[batch.start : batch.start + len(batch.keys.split())]
            return partial(list, [outcome.result for outcome in own])

        for i, error in draw_videos(task, batches, results_of).items():
            outcomes[i] = replace(outcomes[i], overlay_error=error)
        names = [name for batch in batches for name in batch.images.names()]
        return cls(task, names, outcomes, record_of(outcomes, keys))

    def report(self) -> Report:
        return Report.of([(self.names, self.record)])

    def done(self) -> dict[str, Outcome]:
        pairs = zip(self.names, self.outcomes, strict=True)
        return {name: outcome for name, outcome in pairs if not outcome.error}

    def keep_for_retry(self, path: str, format: str | None) -> None:
        """Leave what the next run needs to complete the output at ``path``, if anything."""
        if self.record.is_complete:
            stores.remove_folder(_kept(path))
            return
        task, done = self.task, self.done().values()
        rows = [(one.image, *row) for one in done for row in task.rows(one.result)]
        with output.new_folder(_kept(path)) as draft:
            part = paths.join(draft, "part-0.parquet")
            parts.write_part(part, rows, Schema(task.kept_numbers), self.record)
            parts.write_images(draft, [(self.names, self.record)], has_frames=False)
            parts.write_job(draft, _job(task, path, format))


def retry_of(task: Task, sources: Sequence[Source], path: str, format: str | None) -> Retry:
    """Find what `Gathered.keep_for_retry` left for this job and this very output."""
    if not paths.exists(_kept(path)) or not paths.exists(path):
        return Retry()
    return Retry.of(_kept(path), _job(task, path, format), sources)


def _kept(path: str) -> str:
    return paths.join(paths.parent(path), f".{paths.name(path)}.retry")


def _job(task: Task, path: str, format: str | None) -> Job:
    witness = paths.join(path, manifests.NAME) if paths.is_folder(path) else path
    checksum = manifests.checksum(witness) if paths.exists(witness) else None
    return {**describe(task), "output_format": format, "output": checksum}
