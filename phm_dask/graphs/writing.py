"""A task's results as an output: streamed to Parquet, or gathered here for the other formats."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from phm_dask.data.image import Source
from phm_dask.errors import PhmError
from phm_dask.files import images, output, parts, paths
from phm_dask.files.formats import EXPORT_FORMATS, check_output, list_sources, write_annotations
from phm_dask.files.formats.sheets import write_rows
from phm_dask.files.permissions import require_writable
from phm_dask.graphs.batches import Outcome, outcomes, record_of, rows
from phm_dask.graphs.cluster import compute, persist
from phm_dask.graphs.overlays import Overlays
from phm_dask.graphs.presence import require_visible
from phm_dask.graphs.report import Report
from phm_dask.graphs.resume import stream
from phm_dask.graphs.tasks import Classify, Detect, Task

FORMATS = (*EXPORT_FORMATS, "geojson")


def write_detections(
    task: Detect, sources: Any, path: str, format: str | None, overlays: str | None, overwrite: bool
) -> Report:
    """Check the output, and only then do the work."""
    if format is None and paths.suffix(path) == ".geojson":
        format = "geojson"
    _check(path, format, overwrite)
    listed = list_sources(sources)
    if overlays:
        _prepare_overlays(overlays, overwrite or paths.exists(parts.unfinished_folder(path)))
        task = replace(task, overlays=Overlays.of(overlays, listed))
    if format == "geojson":
        return _to_geojson(task, listed, path)
    if format is None and paths.suffix(path) == ".parquet":
        return stream(task, listed, path, overwrite)
    results, report = _gather(task, listed)
    found = ((image, outcome.result) for image, outcome in results.items())
    write_annotations(path, found, format, overwrite=overwrite, labels=task.model.labels)
    return report


def write_scores(task: Classify, sources: Any, path: str, overwrite: bool) -> Report:
    """Like `write_detections`, for the table of images, labels and scores."""
    if paths.suffix(path) not in (".csv", ".parquet"):
        raise PhmError(f"{paths.redact(path)} must end in .csv or .parquet")
    _check(path, None, overwrite)
    if paths.suffix(path) == ".parquet":
        return stream(task, list_sources(sources), path, overwrite)
    results, report = _gather(task, list_sources(sources))
    with output.new_file(path) as file:
        write_rows(file, [("image", "label", *task.numbers), *rows(results.values(), Classify)])
    return report


def _check(path: str, format: str | None, overwrite: bool) -> None:
    if format not in (None, *FORMATS):
        raise PhmError(f"the format is {format!r}, but must be one of {', '.join(FORMATS)}")
    if format == "geojson":
        output.refuse_existing(path, overwrite)
    else:
        check_output(path, format, overwrite or parts.is_barred(path))
    require_writable(path)


def _prepare_overlays(folder: str, may_exist: bool) -> None:
    output.refuse_existing(folder, may_exist)
    require_writable(paths.join(folder, "overlay"))
    if not paths.is_url(folder):
        os.makedirs(folder, exist_ok=True)
        require_visible(folder)


def _gather(task: Task, sources: Sequence[Source]) -> tuple[dict[str, Outcome], Report]:
    """Bring the results here, so the workers need not see the output. Failures are left out."""
    (found,) = compute(*persist(outcomes(task, sources), title=task.title))
    done = {str(image): one for image, one in zip(sources, found, strict=True) if not one.error}
    return done, Report.of([(map(str, sources), record_of(found))])


def _to_geojson(task: Detect, sources: Sequence[Source], path: str) -> Report:
    from phm_dask.files.geojson import read_georeference, write_geojson

    def place_of(image: str) -> Any:
        try:
            images.image_shape(image)
        except PhmError:
            return None  # it will fail again in its turn, and be skipped
        return read_georeference(image)

    files = [source for source in sources if isinstance(source, str)]
    if len(files) < len(sources):
        raise PhmError("an array is not georeferenced, and GeoJSON needs that")
    places = dict(zip(files, paths.map_files(place_of, files), strict=True))
    results, report = _gather(task, sources)
    write_geojson(path, ((one.image, places[image], one.result) for image, one in results.items()))
    return report
