"""The stored form of models, declared in this folder's YAML files, apart from the classes.

A record names the class that it builds, and the type of each stored field. Types are ``float``,
``int``, ``str``, ``bool``, ``none``, an array such as ``float32[rows, columns]``, another record,
a choice such as ``A | B``, or a list of any of these, as in ``list of A``. A field whose attribute
has another name says ``as NAME``, so classes can change while the format stays.

``constants`` are the numbers in the code that give stored weights their meaning. A test holds the
code to them. To change one, or a stored name or type, raise `FORMAT_VERSION` and add a migration.
"""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Self

import yaml

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Field:
    attribute: str
    types: tuple[str, ...]  # any one of them
    is_list: bool

    @classmethod
    def parse(cls, name: str, declaration: str) -> Self:
        types, _, attribute = declaration.partition(" as ")
        choices = tuple(types.removeprefix("list of ").split(" | "))
        return cls(attribute or name, choices, types.startswith("list of "))


@dataclass(frozen=True)
class Record:
    builds: str  # module:Class, imported only when a model needs it
    fields: Mapping[str, Field]  # by stored name; a group of settings has none

    @classmethod
    def of(cls, builds: str, fields: Mapping[str, str] | None = None) -> Self:
        return cls(builds, {name: Field.parse(name, text) for name, text in (fields or {}).items()})

    @property
    def kind(self) -> Any:
        return pkgutil.resolve_name(self.builds)


@cache
def _declared(section: str) -> dict[str, Any]:
    return {name: entry for part in _documents() for name, entry in part[section].items()}


@cache
def _documents() -> list[dict[str, Any]]:
    texts = (files(__name__) / f"{name}.yaml" for name in ("shared", "detector", "weak"))
    return [yaml.safe_load(text.read_bytes()) for text in texts]


@cache
def records() -> dict[str, Record]:
    """Return every record by its stored name."""
    return {name: Record.of(**entry) for name, entry in _declared("records").items()}


def constants() -> dict[str, Any]:
    """Return the declared value of each ``module:NAME``."""
    return _declared("constants")
