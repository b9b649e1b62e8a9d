"""The commands that write tables and annotations."""

import logging
from typing import Annotated

from typer import Exit, Option

import phm_dask
from phm_dask.cli import options
from phm_dask.errors import PhmError
lazy from phm_dask.files import formats, paths, permissions
lazy from phm_dask.files.frames import is_video
lazy from phm_dask.files.paths import redact
lazy from phm_dask.graphs.report import Report
lazy from phm_dask.graphs.writing import destination

Table = Annotated[str, options.output("OUT", "A .csv file, or a .parquet folder for large jobs.")]
_EXPORTS = "coco, cvat, dota, label-studio, labelme, voc, yolo or yolo-obb"


def detect(
    model: options.Model,
    images: options.Images,
    out: Table,
    min_score: options.MinScore = None,
    labels: options.Labels = None,
    every: options.Every = 1,
    format: Annotated[
        str | None, Option(metavar="F", help=f"Instead of the table: geojson, {_EXPORTS}.")
    ] = None,
    overlays: Annotated[
        str | None, Option(metavar="DIR", help="Also draw the detections on each image or video.")
    ] = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Find objects in images and videos. An interrupted .parquet job resumes."""
    thresholds = options.thresholds(min_score)
    path, format = destination(out, format)
    options.refuse_inputs(path, model, config)
    estimator = options.loaded(model, config, assignments)
    with phm_dask.cluster(workers, scheduler):
        report = estimator.detect_to(
            images,
            path,
            min_score=thresholds,
            labels=options.split_labels(labels),
            every=every,
            format=format,
            overlays=overlays,
            overwrite=overwrite,
        )
    _conclude(report, "detection", out)


def count(
    model: options.Model,
    images: options.Images,
    out: Table,
    min_score: options.MinScore = None,
    labels: options.Labels = None,
    every: options.Every = 1,
    config: options.Config = None,
    assignments: options.Assignments = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Count the objects of each class in each image or frame."""
    thresholds, classes = options.thresholds(min_score), options.split_labels(labels)
    options.refuse_inputs(out, model, config)
    estimator = options.loaded(model, config, assignments)
    with phm_dask.cluster(workers, scheduler):
        report = estimator.count_to(
            images, out, min_score=thresholds, labels=classes, every=every, overwrite=overwrite
        )
    _conclude(report, "count", out)


def classify(
    model: options.Model,
    images: options.Images,
    out: Table,
    config: options.Config = None,
    assignments: options.Assignments = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score whole images for each class of a weak model."""
    options.refuse_inputs(out, model, config)
    estimator = options.loaded(model, config, assignments)
    if not isinstance(estimator, phm_dask.HighOrderClassifier):
        raise PhmError(f"{model} is a detector: use `phm detect`, or train with --weak to classify")
    with phm_dask.cluster(workers, scheduler):
        report = estimator.classify_to(images, out, overwrite=overwrite)
    _conclude(report, "score", out)


def convert(
    data: options.Data,
    out: Annotated[str, options.output("OUT", "A .csv or .parquet table, or what --format needs.")],
    format: Annotated[str | None, Option(metavar="F", help=f"One of {_EXPORTS}.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Rewrite labels or detections in another format."""
    target = formats.writing.output_path(out, format)
    options.refuse_inputs(target, data)
    formats.check_output(target, format, overwrite)
    if paths.exists(target) and permissions.is_within(target, paths.absolute(data)):
        raise PhmError(f"{target} lies in {data}, and so is input too; write somewhere else")
    permissions.require_writable(target)
    annotations, labels = formats.read_contents(data)
    formats.write_annotations(out, annotations, format, overwrite=overwrite, labels=labels)
    print(f"Wrote {_counted(len(annotations), 'image')} to {paths.redact(out)}")


def _conclude(report: Report, row: str, out: str) -> None:
    stills, videos = report.images - report.videos, sum(map(is_video, report.failures))
    frames = f"{_counted(report.frames, 'frame')} of {_counted(report.videos, 'video')}"
    read = _both(stills and _counted(stills, "image"), report.videos and frames)
    written, images = f"{_counted(report.rows, row)} from {read}", len(report.failures) - videos
    lost = _both(
        images and _counted(images, "image"), videos and f"frames of {_counted(videos, 'video')}"
    )
    skipped = f"; skipped {lost}" if lost else ""
    undrawn = len(report.overlay_failures)
    skipped += f"; {_counted(undrawn, 'overlay')} could not be written" if undrawn else ""
    print(f"Wrote {written} to {redact(out)}{skipped}")
    if not report.is_complete:
        logging.getLogger("phm_dask").info("Run the same command again to retry only those.")
        raise Exit(options.SKIPPED)


def _both(*phrases: str | int) -> str:
    return " and ".join(str(phrase) for phrase in phrases if phrase)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
