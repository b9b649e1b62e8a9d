"""The parts of a data set, told by the names of its folders and files."""

import logging
import re
from collections.abc import Collection
from typing import Literal

from phm_dask.files import paths
from phm_dask.files.images import is_image

Split = Literal["train", "test", "all"]

_TABLES = (".csv", ".tsv", ".parquet", ".xml", ".json")  # which can describe a whole part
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


def files_of_split(folder: str, files: list[str], split: Split) -> list[str]:
    """Leave out the files that belong to other parts."""
    stems = {paths.stem(file) for file in files if is_image(file)}

    def part(file: str) -> str | None:
        folders = paths.relative(paths.parent(file), folder).split("/")
        of_many = paths.suffix(file) in _TABLES and paths.stem(file) not in stems
        by_name = part_named(paths.stem(file)) if of_many else None
        return next(filter(None, map(part_of_folder, folders)), by_name)

    parts = {file: part(file) for file in files}
    if any(parts.values()) and "train" not in parts.values():
        # Beside test.csv or test/, the labels without a part's name are those for training.
        tables = [file for file in files if paths.suffix(file) in _TABLES]
        parts |= {file: "train" for file in tables or filter(is_image, files) if not parts[file]}
    chosen = choose_parts({part for part in parts.values() if part}, split, folder)
    return [file for file in files if parts[file] is None or parts[file] in chosen]


def say_chosen(part: str, data: str) -> None:
    logging.getLogger("phm_dask").info("Using the %s part of %s", part, paths.redact(data))
