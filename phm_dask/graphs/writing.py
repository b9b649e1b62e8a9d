"""A task's results as an output: streamed to Parquet, or gathered here for the other formats."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

from phm_dask.data.image import NamedArray, Source
from phm_dask.errors import PhmError
from phm_dask.files import frames, images, output, parts, paths, signatures
from phm_dask.files.formats.sheets import write_rows
from phm_dask.files.formats.sources import Sources, list_sources
from phm_dask.files.formats.unread import is_overlay
from phm_dask.files.formats.writing import EXPORT_FORMATS, output_path, write_annotations
from phm_dask.files.locks import locked
from phm_dask.files.permissions import is_within, refuse_inputs, require_writable
from phm_dask.graphs.batches import Outcome, schema_of
from phm_dask.graphs.gathering import Gathered, retry_of
from phm_dask.graphs.overlays import Overlays
from phm_dask.graphs.presence import require_visible
from phm_dask.graphs.report import Report
from phm_dask.graphs.resume import Retry, describe
from phm_dask.graphs.streaming import job_folder, stream
from phm_dask.graphs.tasks import Classify, Count, Detect, Task
lazy from phm_dask.files.geojson import Georeference

FORMATS = (*EXPORT_FORMATS, "geojson")

# Writes the outcomes of the images that are done, given whether it may replace earlier output.
_Writer = Callable[[dict[str, Outcome], bool], None]


def destination(path: paths.PathLike, format: str | None) -> tuple[str, str | None]:
    """Return the file or folder that detections go to, and their format."""
    if format not in (None, *FORMATS):
        raise PhmError(f"the format is {format!r}, but must be one of {', '.join(FORMATS)}")
    if format == "geojson" or (not format and paths.suffix(os.fspath(path)) == ".geojson"):
        return paths.absolute(path), "geojson"
    return output_path(path, format), format


def write_detections(
    task: Detect,
    sources: Sources,
    path: str,
    format: str | None,
    overlays: str | None,
    overwrite: bool,
) -> Report:
    """Check the output, and only then do the work."""
    path, format = destination(path, format)
    listed = _checked_sources(sources, path)
    if overlays:
        task = replace(task, overlays=_checked_overlays(overlays, listed, path))
    if format == "geojson":
        return _gather(task, listed, path, format, overwrite, _geojson_writer(listed, path))
    if format is None:
        return _write_table(task, listed, path, overwrite)
    arrays: dict[str, Source] = {one.name: one for one in listed if isinstance(one, NamedArray)}

    def write(done: dict[str, Outcome], overwrite: bool) -> None:
        found = ((arrays.get(image, image), outcome.result) for image, outcome in done.items())
        write_annotations(path, found, format, overwrite=overwrite, labels=task.labels)

    return _gather(task, listed, path, format, overwrite, write)


def write_scores(task: Classify | Count, sources: Sources, path: str, overwrite: bool) -> Report:
    """Like `write_detections`, for a table with one number for each image and class."""
    if paths.suffix(path) not in (".csv", ".parquet"):
        raise PhmError(f"{paths.redact(path)} must end in .csv or .parquet")
    return _write_table(task, _checked_sources(sources, path), path, overwrite)


def _write_table(task: Task, sources: Sequence[Source], path: str, overwrite: bool) -> Report:
    if paths.suffix(path) == ".parquet":
        return _stream(task, sources, path, overwrite)

    def write(done: dict[str, Outcome], overwrite: bool) -> None:
        schema = schema_of(task, sources)
        tables = (schema.rows(paths.redact(i), task.rows(one.result)) for i, one in done.items())
        with output.new_output(path, overwrite) as draft, open(draft, "wb") as file:
            write_rows(file, chain([list(schema.types)], chain.from_iterable(tables)))

    return _gather(task, sources, path, None, overwrite, write)


def _checked_sources(sources: Sources, path: str) -> list[Source]:
    """List the images, and make sure that the output can be written and is none of the input."""
    require_writable(path)
    sources = list(sources) if isinstance(sources, Iterator) else sources
    named = sources if isinstance(sources, list | tuple | set) else [sources]
    refuse_inputs(path, (paths.absolute(s) for s in named if isinstance(s, str | os.PathLike)))
    listed = list_sources(sources)
    refuse_inputs(path, (frames.file_of(source) for source in listed if isinstance(source, str)))
    return listed


def _checked_overlays(folder: str, sources: Sequence[Source], path: str) -> Overlays:
    if is_within(folder, path):
        raise PhmError(f"the overlays cannot go inside the output {paths.redact(path)}")
    require_writable(paths.join(folder, "overlay"))
    overlays = Overlays.of(folder, sources)
    if drawn := [s for s in sources if isinstance(s, str) and is_overlay(s)]:
        names = set(map(paths.name, drawn))
        for target in map(overlays.path_for, sources):
            if paths.name(target) in names:
                refuse_inputs(target, drawn)
    return overlays


def _stream(task: Task, sources: Sequence[Source], path: str, overwrite: bool) -> Report:
    job = describe(task)
    with locked(parts.unfinished_folder(path)):  # jobs for one table share that folder
        retry = Retry.of(path, job, sources)
        overwrite = overwrite or retry.loses_nothing
        output.refuse_existing(path, overwrite)
        with _drawing(task, overwrite or paths.exists(job_folder(path, job))):
            return stream(task, job, sources, path, retry, overwrite)


def _gather(
    task: Task,
    sources: Sequence[Source],
    path: str,
    format: str | None,
    overwrite: bool,
    write: _Writer,
) -> Report:
    retry = retry_of(task, sources, path, format)
    overwrite = overwrite or retry.loses_nothing
    output.refuse_existing(path, overwrite)
    if format in (None, "geojson") and paths.is_folder(path):
        raise PhmError(f"{paths.redact(path)} is a folder, but this output is one file")
    if paths.exists(path) and signatures.is_label_table(path):
        raise PhmError(f"{paths.redact(path)} holds labels, which results never replace")
    with _drawing(task, overwrite):
        gathered = Gathered.of(task, sources, retry)
    report = gathered.report()
    write(gathered.done(), overwrite)
    gathered.keep_for_retry(path, format)
    return report


@contextmanager
def _drawing(task: Task, may_exist: bool) -> Iterator[None]:
    """Keep the folder of the task's overlays, if it has any, to this job."""
    if not isinstance(task, Detect) or not task.overlays:
        yield
        return
    folder = task.overlays.folder
    with locked(paths.join(folder, "overlays")):
        if not may_exist and output.is_taken(folder):
            raise output.already_exists(folder)
        require_visible(folder)
        yield


def _geojson_writer(sources: Sequence[Source], path: str) -> _Writer:
    """Refuse scenes that have no place on Earth, before the work."""
    from phm_dask.files.geojson import read_georeference, write_geojson

    def place_of(image: str) -> Georeference | None:
        try:
            images.image_shape(image)
        except PhmError:
            return None  # it will fail again in its turn, and be skipped
        return read_georeference(image)

    files = [source for source in sources if isinstance(source, str)]
    if len(files) < len(sources):
        raise PhmError("an array is not georeferenced, and GeoJSON needs that")
    if video := next((f for f in files if frames.is_video(frames.file_of(f))), None):
        raise PhmError(f"{paths.redact(video)} is a video, but GeoJSON needs georeferenced scenes")
    places = dict(zip(files, paths.map_files(place_of, files), strict=True))

    def write(done: dict[str, Outcome], overwrite: bool) -> None:
        scenes = (
            (one.image, places[image] or read_georeference(image), one.result)
            for image, one in done.items()
        )
        with output.new_output(path, overwrite) as draft:
            write_geojson(draft, scenes)

    return write
