"""The arguments that commands share. Paths are plain strings, because they can be URLs."""

import re
from typing import Annotated

from typer import Argument, BadParameter, Option
from typer.models import OptionInfo
lazy import numpy as np

import phm_dask
from phm_dask.errors import PhmError
lazy from phm_dask.data.thresholds import Thresholds
lazy from phm_dask.estimators.base import Estimator
lazy from phm_dask.files import images, paths, permissions, signatures
lazy from phm_dask.files.config import parse_assignments
lazy from phm_dask.files.output import new_output, refuse_existing

SKIPPED = 3  # the exit status when output was written, but without some images or overlays
_THRESHOLD = re.compile(
    r"((?P<label>.+?)=)??\s*(?P<score>[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)\s*(,|$)"
)

Data = Annotated[str, Argument(metavar="DATA", help="An annotation file, or a data set's folder.")]
Model = Annotated[str, Argument(metavar="MODEL", help="A model that `phm train` saved.")]
Images = Annotated[
    list[str],
    Argument(metavar="IMAGES", help="Images, videos, folders, globs, URLs or a data set."),
]
Labels = Annotated[str | None, Option(metavar="A,B", help="Use only these classes.")]
MinScore = Annotated[
    list[str] | None,
    Option(
        metavar="P",
        help="The least probability, 0.5 by default; 0 keeps everything. For a class: nut=0.3.",
    ),
]
Every = Annotated[int, Option(metavar="N", help="Take every Nth frame of a video.")]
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


def thresholds(texts: list[str] | None) -> Thresholds:
    """Read values such as "0.4" and "nut=0.3,bolt=0.6". A class's name may hold "," and "="."""
    default, by_class = Thresholds.default, {}
    for text in texts or ():
        rest = text
        while True:
            item = _THRESHOLD.match(rest)
            # In "nut=0,3" the comma is a decimal mark, and in "0,1" it would go unnoticed.
            if item is None or re.search(r"(^|=)\s*\d+,\d+\s*(,|$)", text):
                problem = f"{text!r} is neither a number such as 0.4 nor like nut=0.3"
                raise BadParameter(problem, param_hint="--min-score")
            if item["label"] is None:
                default = float(item["score"])
            else:
                by_class[item["label"].strip()] = float(item["score"])
            if not (rest := rest[item.end() :]):
                break
    return Thresholds(default, dict(sorted(by_class.items())))


def loaded(model: str, config: str | None, assignments: list[str] | None) -> Estimator:
    return phm_dask.load_model(model, parse_assignments(assignments or ()), config=config)


def print_facts(facts: dict[str, str]) -> None:
    width = max(map(len, facts), default=0)
    for name, fact in facts.items():
        print(f"{name:<{width}}  {fact}")


def refuse_inputs(out: str, *inputs: str | None) -> None:
    """Raise if an output would replace one of the paths that the command was given."""
    permissions.refuse_inputs(paths.absolute(out), map(paths.absolute, filter(None, inputs)))


def check_picture(path: str, overwrite: bool) -> None:
    path = paths.absolute(path)
    if not images.is_image(path):
        raise PhmError(f"cannot write {path}: name a picture, such as .png or .jpg")
    refuse_existing(path, overwrite)
    permissions.require_writable(path)


def save_picture(path: str, picture: np.ndarray, overwrite: bool) -> None:
    """Write a picture that a later --overwrite can tell from a photograph."""
    with new_output(paths.absolute(path), overwrite) as draft:
        images.write_picture(draft, picture)
        signatures.seal(draft)
