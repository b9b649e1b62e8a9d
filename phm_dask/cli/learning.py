"""The commands that train."""

from typing import Annotated, Any

from typer import Option

import phm_dask
from phm_dask.cli import options
from phm_dask.errors import PhmError


def demo(
    folder: Annotated[str, options.output("DIR", "Where to put it all.")] = "phm-demo",
    seed: Annotated[int, Option(min=0, metavar="N", help="Generates other scenes.")] = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Train, detect and evaluate on generated scenes."""
    from phm_dask.demo.run import run_demo

    run_demo(folder, overwrite=overwrite, seed=seed)


def train(
    data: options.Data,
    model: Annotated[str, options.output("MODEL", "Where to save it, such as planes.zarr.")],
    labels: options.Labels = None,
    weak: Annotated[bool, Option("--weak", help="Use only which labels each image has.")] = False,
    then_detector: Annotated[
        bool, Option("--then-detector", help="With --weak: train a detector on what it finds.")
    ] = False,
    contact_sheet: Annotated[
        str | None, Option(metavar="PICTURE", help="Show the training objects as aligned.")
    ] = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Learn from boxes, or from image labels alone."""
    from phm_dask.estimators.inputs import chosen_classes
    from phm_dask.files import paths
    from phm_dask.files.config import load_settings, parse_assignments
    from phm_dask.files.permissions import require_writable
    from phm_dask.storage import store

    if then_detector and not weak:
        raise PhmError("--then-detector follows weak training: add --weak, or leave it out")
    if contact_sheet and weak and not then_detector:
        raise PhmError("--contact-sheet shows a detector's objects: add --then-detector")
    settings = load_settings(config, parse_assignments(assignments or ()))
    model = paths.absolute(model)
    store.check_target(model, overwrite)
    require_writable(model)
    if contact_sheet:
        options.check_picture(contact_sheet, overwrite)
    dataset = chosen_classes(phm_dask.load_dataset(data), options.split_labels(labels))

    kind = phm_dask.HighOrderClassifier if weak else phm_dask.PairHoughDetector
    with phm_dask.cluster(workers, scheduler):
        estimator: Any = kind(config=settings).fit(dataset)
        if then_detector:
            estimator = estimator.then_detector(dataset)
    estimator.save(model, overwrite)
    if contact_sheet:
        _write_contact_sheet(contact_sheet, estimator)
    options.print_facts({**estimator.summary(), "saved as": paths.redact(model)})


def _write_contact_sheet(path: str, detector: Any) -> None:
    from phm_dask.files.images import write_picture
    from phm_dask.pictures.sheets import contact_sheet

    write_picture(path, contact_sheet(detector.examples_, detector.example_labels_))
