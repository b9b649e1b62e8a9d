"""Streaming a task's results to Parquet, so that a job carries on where it stopped.

The folder of unfinished parts is named after the model and the settings, and each part after its
images' paths and versions.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from phm_dask.data.detections import Detections
from phm_dask.data.image import Source
from phm_dask.files import parts, paths
from phm_dask.files.parts import Job, Record
from phm_dask.files.schemas import Schema
from phm_dask.graphs.batches import Outcome, finished, record_of, rows, schema_of
from phm_dask.graphs.cluster import compute, persist, shared
from phm_dask.graphs.presence import require_visible
from phm_dask.graphs.report import Report
from phm_dask.graphs.resume import Earlier, Retry, earlier_rows
from phm_dask.graphs.survey import Batch, survey
from phm_dask.graphs.tasks import Task
from phm_dask.graphs.video_overlays import Results, draw_videos


def job_folder(path: str, job: Job) -> str:
    digest = hashlib.sha256(json.dumps(job).encode()).hexdigest()[:16]
    return paths.join(parts.unfinished_folder(path), digest)


def stream(
    task: Task, job: Job, sources: Sequence[Source], path: str, retry: Retry, overwrite: bool
) -> Report:
    """Write the table at ``path``."""
    folder, batches = job_folder(path, job), survey(sources, task.every)
    schema = schema_of(task, sources)
    parts.write_job(folder, job)
    require_visible(paths.join(folder, parts.JOB_FILE))
    earlier = Earlier.on_workers([*retry.parts, *parts.parts_in(folder)])
    named = {_part_name(batch, schema): batch for batch in earlier.marked(batches)}

    present = {name: earlier.records.get(paths.join(folder, name)) for name in named}
    records = {name: record for name, record in present.items() if record and record.is_complete}
    if waiting := {name: batch for name, batch in named.items() if name not in records}:
        homes = {batch.start: earlier.homes_of(batch) for batch in waiting.values() if batch.done}
        found = finished(task, list(waiting.values()))
        written = found.starmap(
            _write, folder=folder, kind=type(task), schema=schema, homes=shared(homes)
        )
        with _resumable():
            (new,) = compute(*persist(written, title=task.title))
        records.update(zip(waiting, new, strict=True))

    def results_of(batch: Batch) -> Results:
        return partial(_detections_in, paths.join(folder, _part_name(batch, schema)))

    with _resumable():
        undrawn = draw_videos(task, batches, results_of)
    for name, batch in named.items():
        if batch.start in undrawn:
            records[name] = replace(records[name], overlay_errors=[(0, undrawn[batch.start])])

    ordered = [(name, named[name].images) for name in named]
    report = Report.of([(images.names(), records[name]) for name, images in ordered])
    listed = ((images.names(), records[name]) for name, images in ordered)
    parts.write_images(folder, listed, schema.has_frames)
    parts.publish(folder, records, path, overwrite)
    return report


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt as interrupt:
        interrupt.add_note("Run the same command again to carry on.")
        raise


def _part_name(batch: Batch, schema: Schema) -> str:
    """A video that joins the list gives every part another column."""
    digest = hashlib.sha256(f"{schema.has_frames} {batch.keys}".encode()).hexdigest()
    return f"part-{batch.start:09}-{digest[:16]}.parquet"


def _write(
    batch: Batch,
    results: list[Outcome],
    folder: str,
    kind: type[Task],
    schema: Schema,
    homes: dict[int, dict[int, str]],
) -> Record:
    kept = earlier_rows(batch.keys, homes.get(batch.start, {}))
    tables = [
        schema.rows(one.image, kept[i]) if i in kept else rows([one], kind, schema)
        for i, one in enumerate(results)
    ]
    record = replace(record_of(results, batch.keys), rows=list(map(len, tables)))
    path = paths.join(folder, _part_name(batch, schema))
    return parts.write_part(path, [row for table in tables for row in table], schema, record)


def _detections_in(part: str) -> list[Detections]:
    """Read each image's rows of image, label, box and score."""
    return [
        Detections.of([r[2:7] for r in own], [r[1] for r in own], [r[7] for r in own])
        for own in parts.read_rows(part).values()
    ]
