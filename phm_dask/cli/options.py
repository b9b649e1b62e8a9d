"""The arguments that commands share. Paths are plain strings, because they can be URLs."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option
from typer.models import OptionInfo

import phm_dask
from phm_dask.errors import PhmError

if TYPE_CHECKING:
    import numpy as np

    from phm_dask.estimators.base import Estimator

SKIPPED = 3  # the exit status when output was written, but without some images or overlays

Data = Annotated[str, Argument(metavar="DATA", help="An annotation file, or a data set's folder.")]
Model = Annotated[str, Argument(metavar="MODEL", help="A model that `phm train` saved.")]
Images = Annotated[
    list[str], Argument(metavar="IMAGES", help="Files, folders, globs, URLs or a data set.")
]
Labels = Annotated[str | None, Option(metavar="A,B", help="Use only these classes.")]
MinScore = Annotated[float, Option(metavar="P", help="The least probability; 0 keeps everything.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier output.")]
Config = Annotated[str | None, Option(metavar="FILE", help="A YAML file of settings.")]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="One setting; `phm settings` lists them."),
]
Workers = Annotated[int | None, Option(metavar="N", help="Start this many local processes.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Use a running Dask cluster.")]


def output(metavar: str, help: str) -> OptionInfo:
    return Option("--output", "-o", metavar=metavar, help=help)


def split_labels(text: str | None) -> list[str] | None:
    return None if text is None else [label.strip() for label in text.split(",") if label.strip()]


def loaded(model: str, config: str | None, assignments: list[str] | None) -> "Estimator":
    from phm_dask.files.config import parse_assignments

    return phm_dask.load_model(model, parse_assignments(assignments or ()), config=config)


def print_facts(facts: dict[str, str]) -> None:
    width = max(map(len, facts), default=0)
    for name, fact in facts.items():
        print(f"{name:<{width}}  {fact}")


def refuse_inputs(out: str, *inputs: str | None) -> None:
    """Raise if an output would replace one of the paths that the command was given."""
    from phm_dask.files import paths, permissions

    permissions.refuse_inputs(paths.absolute(out), map(paths.absolute, filter(None, inputs)))


def check_picture(path: str, overwrite: bool) -> None:
    from phm_dask.files import images, output, paths
    from phm_dask.files.permissions import require_writable

    path = paths.absolute(path)
    if not images.is_image(path):
        raise PhmError(f"cannot write {path}: name a picture, such as .png or .jpg")
    output.refuse_existing(path, overwrite)
    require_writable(path)


def save_picture(path: str, picture: "np.ndarray", overwrite: bool) -> None:
    """Write a picture that a later --overwrite can tell from a photograph."""
    from phm_dask.files import images, output, paths, signatures

    with output.new_output(paths.absolute(path), overwrite) as draft:
        images.write_picture(draft, picture)
        signatures.seal(draft)
