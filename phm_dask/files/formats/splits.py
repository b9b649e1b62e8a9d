"""The parts of a data set, told by the names of its folders and files."""

import logging
import re
from collections.abc import Collection
from typing import Literal

from phm_dask.files import paths

Split = Literal["train", "test", "all"]

_PART = re.compile(r"(?:(train)(?:ing|val)?|(val)(?:id|idation)?|(test)(?:ing)?)\d*")


def part_named(name: str) -> str | None:
    """Return "train", "val" or "test" for names such as ``Train`` or ``instances_val2017``."""
    matches = map(_PART.fullmatch, re.split(r"[\W_]+", name.lower()))
    return next((match[match.lastindex or 0] for match in matches if match), None)


def part_of_folder(name: str) -> str | None:
    """A folder's whole name must be a part's, because ``test_tube`` can be a class."""
    bare = re.sub(r"^obj_|[_-]?(data|images|set)$", "", name.lower())
    return part_named(bare) if _PART.fullmatch(bare) else None


def choose_parts(available: Collection[str], split: Split, data: str) -> set[str]:
    """Return the parts that serve a split. A data set without such a part is used whole."""
    wanted = {"train": ["train"], "test": ["val", "test"], "all": []}[split]
    chosen = next((part for part in wanted if part in available), None)
    if chosen is None or len(available) == 1:
        return set(available)
    say_chosen(chosen, data)
    return {chosen}


def say_chosen(part: str, data: str) -> None:
    logging.getLogger("phm_dask").info("Using the %s part of %s", part, paths.redact(data))
