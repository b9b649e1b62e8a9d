"""The commands that train."""

from typing import Annotated

from typer import Argument, Option

import phm_dask
from phm_dask.cli import options
from phm_dask.errors import PhmError
lazy from phm_dask.demo.run import run_demo
lazy from phm_dask.estimators.classifier import train_weak_then_detector
lazy from phm_dask.estimators.inputs import chosen_classes
lazy from phm_dask.files import paths
lazy from phm_dask.files.config import load_settings, parse_assignments
lazy from phm_dask.files.missing import without_unreadable
lazy from phm_dask.files.permissions import require_writable
lazy from phm_dask.pictures import sheets
lazy from phm_dask.settings.unused import Kind, refuse_unused
lazy from phm_dask.storage import store


def demo(
    folder: Annotated[str, options.output("DIR", "Where to put it all.")] = "phm-demo",
    seed: Annotated[int, Option(min=0, metavar="N", help="Generates other scenes.")] = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Train, detect and evaluate on generated scenes."""
    run_demo(folder, overwrite=overwrite, seed=seed)


def train(
    data: Annotated[
        list[str],
        Argument(metavar="DATA", help="Label files or folders; later ones correct earlier."),
    ],
    model: Annotated[str, options.output("MODEL", "Where to save it, such as planes.zarr.")],
    labels: options.Labels = None,
    weak: Annotated[bool, Option("--weak", help="Use only which labels each image has.")] = False,
    then_detector: Annotated[
        bool, Option("--then-detector", help="With --weak: train a detector on what it finds.")
    ] = False,
    pretrained: Annotated[
        bool, Option("--pretrained", help="Also use a pretrained network, if it helps.")
    ] = False,
    contact_sheet: Annotated[
        str | None, Option(metavar="PICTURE", help="Show the training objects as aligned.")
    ] = None,
    skip_missing: Annotated[
        bool, Option("--skip-missing", help="Go on without missing or unreadable images.")
    ] = False,
    config: options.Config = None,
    assignments: options.Assignments = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Learn from boxes, or from image labels alone."""
    if then_detector and not weak:
        raise PhmError("--then-detector follows weak training: add --weak, or leave it out")
    if contact_sheet and weak and not then_detector:
        raise PhmError("--contact-sheet shows a detector's objects: add --then-detector")
    settings = load_settings(config, parse_assignments(assignments or ()))
    if pretrained and not settings.pretrained:  # the settings may name a network
        settings = load_settings(settings, {"pretrained": True})
    kinds: list[Kind] = ["weak", "detector"] if then_detector else ["weak" if weak else "detector"]
    refuse_unused(settings, kinds)
    model = paths.absolute(model)
    store.check_target(model, overwrite)
    require_writable(model)
    if contact_sheet:
        options.check_picture(contact_sheet, overwrite)
    dataset = chosen_classes(phm_dask.load_dataset(data), options.split_labels(labels))
    if contact_sheet:
        options.refuse_inputs(contact_sheet, *(str(item.image) for item in dataset))
    if skip_missing:
        dataset = without_unreadable(dataset)

    estimator: phm_dask.PairHoughDetector | phm_dask.HighOrderClassifier
    with phm_dask.cluster(workers, scheduler):
        if then_detector:
            estimator = train_weak_then_detector(dataset, settings)
        elif weak:
            estimator = phm_dask.HighOrderClassifier(config=settings).fit(dataset)
        else:
            estimator = phm_dask.PairHoughDetector(config=settings).fit(dataset)
    estimator.save(model, overwrite)
    if contact_sheet and isinstance(estimator, phm_dask.PairHoughDetector):
        sheet = sheets.contact_sheet(estimator.examples_, estimator.example_labels_)
        options.save_picture(contact_sheet, sheet, overwrite)
    options.print_facts({**estimator.summary(), "saved as": paths.redact(model)})
