"""A model as a tree of JSON and arrays, and back. Nothing in the data can name code to run.

Only the classes that the schema declares for a field are ever built.
"""

import hashlib
import json
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel

from phm_dask.storage.schema import records

_PLAIN: dict[str, type | tuple[type, ...]] = {
    "float": (float, int, np.floating),
    "int": (int, np.integer),
    "bool": (bool, np.bool_),
    "str": str,
    "none": type(None),
}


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
    kind = _record_name(value)
    if isinstance(value, BaseModel):
        return {"type": kind, "settings": value.model_dump(mode="json")}
    fields = {}
    for stored, field in records()[kind].fields.items():
        content = getattr(value, field.attribute)
        for item in content if field.is_list else [content]:
            _check(item, field.types)  # what could not be loaded must not be saved
        fields[stored] = encode(content, put_array, f"{name}.{stored}")
    return {"type": kind, "fields": fields}


def decode(node: Any, types: Sequence[str], get_array: Callable[[Any], np.ndarray]) -> Any:
    """Undo `encode`, for a value of one of these declared types."""
    if isinstance(node, list):
        return tuple(decode(item, types, get_array) for item in node)
    if not isinstance(node, dict):
        return _check(node, types)
    if "array" in node:
        return _check(get_array(node["array"]), types)
    if "scalar" in node:
        return _check(get_array(node["scalar"])[()], types)
    if "float" in node:
        return _check(float(node["float"]), types)
    if node["type"] not in types:
        raise TypeError(f"a {node['type']} is not one of {types}")
    record = records()[node["type"]]
    if "settings" in node:
        return record.kind.model_validate(node["settings"])
    if node["fields"].keys() != record.fields.keys():
        raise TypeError(f"a {node['type']} has other fields than those declared")
    arguments = {
        field.attribute: decode(node["fields"][stored], field.types, get_array)
        for stored, field in record.fields.items()
    }
    return record.kind(**arguments)


def fingerprint(value: Any) -> str:
    """Return a digest that changes whenever anything in the tree does."""

    def describe(_name: str, array: np.ndarray) -> list[Any]:
        return [array.dtype.str, array.shape, hashlib.sha256(array.tobytes()).hexdigest()]

    return hashlib.sha256(json.dumps(encode(value, describe)).encode()).hexdigest()


def _record_name(value: Any) -> str:
    builds = f"{type(value).__module__}:{type(value).__qualname__}"
    for name, record in records().items():
        if record.builds == builds:
            return name
    raise TypeError(f"the schema declares no record for {builds}")


def _check(value: Any, types: Sequence[str]) -> Any:
    if not any(_is_a(value, declared) for declared in types):
        raise TypeError(f"{getattr(value, 'dtype', type(value))} is not one of {types}")
    return value


def _is_a(value: Any, declared: str) -> bool:
    if declared in _PLAIN:
        return isinstance(value, _PLAIN[declared])
    dtype, bracket, axes = declared.partition("[")
    if not bracket:
        return isinstance(value, records()[declared].kind)
    is_array = isinstance(value, np.ndarray)
    return is_array and value.dtype.name == dtype and value.ndim == axes.count(",") + 1
