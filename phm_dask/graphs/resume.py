"""Streaming a task's results to Parquet, so that an interrupted job carries on where it stopped.

A part is reused only if it is whole and has no failed image, and only under its own name. Its
folder is named after the model and the settings, and its file after its images' paths and versions.
"""

import hashlib
import json
import logging
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import phm_dask
from phm_dask.data.image import Source
from phm_dask.files import parts, paths
from phm_dask.files.formats import check_output
from phm_dask.files.parts import Record
from phm_dask.graphs.batches import Outcome, finished, record_of, rows
from phm_dask.graphs.cluster import bag_of, compute, persist
from phm_dask.graphs.presence import require_visible
from phm_dask.graphs.report import Report
from phm_dask.graphs.survey import Batch, survey
from phm_dask.graphs.tasks import Task
from phm_dask.storage import trees

log = logging.getLogger("phm_dask")


def stream(task: Task, sources: Sequence[Source], path: str, overwrite: bool) -> Report:
    """Write the table at ``path``."""
    job = _describe(task)
    digest = hashlib.sha256(json.dumps(job).encode()).hexdigest()[:16]
    folder = paths.join(parts.unfinished_folder(path), digest)
    batches = {_part_name(batch): batch for batch in survey(sources)}
    present = parts.begin(folder, job)
    require_visible(paths.join(folder, parts.JOB_FILE))

    records = _reusable(folder, [name for name in batches if name in present])
    if records:
        done = sum(len(record.rows) for record in records.values())
        log.info(f"Resuming: {done:,} of {len(sources):,} images are done already")
    if waiting := [name for name in batches if name not in records]:
        found = finished(task, [batches[name] for name in waiting])
        written = found.starmap(_write, folder=folder, kind=type(task))
        try:
            (new,) = compute(*persist(written, title=task.title))
        except KeyboardInterrupt:
            log.info("Interrupted. Run the same command again to carry on.")
            raise
        records.update(zip(waiting, new, strict=True))

    ordered = [(list(batch.images.names()), records[name]) for name, batch in batches.items()]
    report = Report.of(ordered)
    parts.write_images(folder, ordered)
    check_output(path, None, overwrite or parts.is_barred(path))  # the job may have taken days
    parts.publish(folder, batches, path)
    return report


def _describe(task: Task) -> dict[str, Any]:
    """Everything but the images that decides the output."""
    options = {field.name: getattr(task, field.name) for field in fields(task)}
    return {
        "release": phm_dask.__version__,
        "task": type(task).__name__.lower(),
        "model": trees.fingerprint(options.pop("model")),
        "settings": options.pop("settings").model_dump(mode="json"),
        **{name: paths.redact(str(value)) for name, value in options.items()},
    }


def _part_name(batch: Batch) -> str:
    return f"part-{batch.start:09}-{batch.version[:16]}.parquet"


def _reusable(folder: str, names: list[str]) -> dict[str, Record]:
    if not names:
        return {}
    read = bag_of([paths.join(folder, name) for name in names]).map(parts.read_record)
    records = zip(names, compute(read, title="Checking earlier work")[0], strict=True)
    return {name: record for name, record in records if record and not record.errors}


def _write(batch: Batch, results: list[Outcome], folder: str, kind: type[Task]) -> Record:
    record, path = record_of(results), paths.join(folder, _part_name(batch))
    parts.write_part(path, rows(results, kind), kind.numbers, record)
    return record
