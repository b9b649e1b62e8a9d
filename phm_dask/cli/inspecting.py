"""The commands that say how good a model is, why it decides as it does, and what it holds."""

from typing import Annotated, Literal

from typer import Argument, Exit, Option
lazy import yaml

import phm_dask
from phm_dask.cli import options
lazy from phm_dask.evaluation.result import refuse_existing_report
lazy from phm_dask.files import paths
lazy from phm_dask.files.config import load_settings, parse_assignments
lazy from phm_dask.files.permissions import require_writable
lazy from phm_dask.settings import Settings


def evaluate(
    model: Annotated[str, Argument(metavar="MODEL", help="A model, or a table of detections.")],
    data: options.Data,
    folder: Annotated[str | None, options.output("DIR", "Write JSON and an HTML report.")] = None,
    rotations: Annotated[
        float | None, Option(metavar="STEP", help="Also rotate the images, in steps of degrees.")
    ] = None,
    turns_per_image: Annotated[
        int | None, Option(metavar="N", help="Give each image only N of those rotations.")
    ] = None,
    protocol: Annotated[
        Literal["eq19", "voc11", "coco"], Option(help="How AP is summed.")
    ] = "eq19",
    min_score: Annotated[
        list[str] | None,
        Option(
            metavar="P",
            help="The threshold for F1 and counts: 0.5 by default. For one class: nut=0.3.",
        ),
    ] = None,
    labels: options.Labels = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score a model, or a table of detections, against labels."""
    thresholds = options.thresholds(min_score)
    if folder:
        folder = paths.absolute(folder)
        refuse_existing_report(folder, overwrite)
        require_writable(paths.join(folder, "report"))
    subject = options.loaded(model, config, assignments) if config or assignments else model
    with phm_dask.cluster(workers, scheduler):
        result = phm_dask.evaluate(
            subject,
            data,
            rotations=rotations,
            turns_per_image=turns_per_image,
            protocol=protocol,
            min_score=thresholds,
            labels=options.split_labels(labels),
        )
    if folder:
        result.save(folder, overwrite=overwrite)
    print(result)
    if folder:
        print(f"\nWrote the report to {paths.redact(folder)}")
    if result.failures:
        raise Exit(options.SKIPPED)


def explain(
    model: options.Model,
    image: Annotated[str, Argument(metavar="IMAGE", help="A file or URL.")],
    picture: Annotated[str, options.output("PICTURE", "Such as why.png.")],
    min_score: options.MinScore = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Draw the key points, votes and boxes behind one image's result."""
    thresholds = options.thresholds(min_score)
    options.refuse_inputs(picture, image, model, config)
    options.check_picture(picture, overwrite)
    estimator = options.loaded(model, config, assignments)
    options.save_picture(picture, estimator.explain(image, thresholds), overwrite)
    print(f"Wrote {paths.redact(picture)}")


def info(model: options.Model) -> None:
    """Check a model, and show what it holds and how good it is."""
    estimator = options.loaded(model, None, None)
    options.print_facts({"kind": type(estimator).__name__, **estimator.summary()})
    print(f"\n{_as_yaml(estimator.settings)}", end="")


def settings(config: options.Config = None, assignments: options.Assignments = None) -> None:
    """Print every setting, as a file for --config."""
    print(_as_yaml(load_settings(config, parse_assignments(assignments or ()))), end="")


def _as_yaml(values: Settings) -> str:
    return yaml.safe_dump(values.model_dump(mode="json"), sort_keys=False)
