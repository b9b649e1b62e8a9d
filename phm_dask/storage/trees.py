"""A tree of dataclasses as JSON plus arrays, and back. Nothing in the data can name code to run.

Only the classes that the type hints mention are ever built.
"""

import dataclasses
import hashlib
import json
import math
import typing
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from pydantic import BaseModel


def encode(value: Any, put_array: Callable[[str, np.ndarray], Any], name: str = "model") -> Any:
    """Return JSON values. ``put_array`` keeps each array, and returns how to find it again."""
    if isinstance(value, np.generic):
        return {"scalar": put_array(name, np.asarray(value))}
    if isinstance(value, np.ndarray):
        return {"array": put_array(name, value)}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple):
        return [encode(item, put_array, f"{name}.{i}") for i, item in enumerate(value)]
    if isinstance(value, BaseModel):
        return {"type": type(value).__name__, "settings": value.model_dump(mode="json")}
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.init]
        fields = {n: encode(getattr(value, n), put_array, f"{name}.{n}") for n in names}
        return {"type": type(value).__name__, "fields": fields}
    raise TypeError(f"{name}: a {type(value).__name__} cannot be stored")


def decode(node: Any, hint: Any, get_array: Callable[[Any], np.ndarray]) -> Any:
    """Undo `encode`. A field that the data lacks takes its default."""
    if isinstance(node, list):
        return tuple(decode(item, hint, get_array) for item in node)
    if not isinstance(node, dict):
        return node
    if "array" in node:
        return get_array(node["array"])
    if "scalar" in node:
        return get_array(node["scalar"])[()]
    if "float" in node:
        return float(node["float"])
    kind = {kind.__name__: kind for kind in _classes_in(hint)}[node["type"]]
    if issubclass(kind, BaseModel):
        return kind.model_validate(node["settings"])
    hints = typing.get_type_hints(kind)
    return kind(**{n: decode(item, hints[n], get_array) for n, item in node["fields"].items()})


def _classes_in(hint: Any) -> Iterator[type]:
    """Yield the dataclasses and settings that a hint such as ``tuple[A | B, ...]`` allows."""
    if isinstance(hint, type) and (dataclasses.is_dataclass(hint) or issubclass(hint, BaseModel)):
        yield hint
    for argument in typing.get_args(hint):
        yield from _classes_in(argument)


def fingerprint(value: Any) -> str:
    """Return a digest that changes whenever anything in the tree does."""

    def describe(_name: str, array: np.ndarray) -> list[Any]:
        return [array.dtype.str, array.shape, hashlib.sha256(array.tobytes()).hexdigest()]

    return hashlib.sha256(json.dumps(encode(value, describe)).encode()).hexdigest()
