"""Settings from layers: a YAML file, ``key=value`` texts and dictionaries. Later layers win."""

import difflib
import os
from collections.abc import Iterable, Mapping
from typing import Any

import yaml
from pydantic import ValidationError

from phm_dask.errors import PhmError
from phm_dask.files import paths
from phm_dask.settings.root import AFTER_TRAINING, Settings, flattened

Layer = Mapping[str, Any] | Settings | str | os.PathLike | None


def load_settings(*layers: Layer) -> Settings:
    """Merge YAML files and mappings, whose keys can be nested or dotted, over the defaults."""
    known = flattened(Settings())
    tree: dict[str, Any] = {}
    for layer in layers:
        is_file = isinstance(layer, str | os.PathLike)
        values = _read_yaml(str(layer)) if isinstance(layer, str | os.PathLike) else layer
        for key, value in flattened(values or {}).items():
            if key in known:
                _put(tree, key, value)
            elif not (value is None and _keys_under(key, known)):  # a heading alone is fine
                raise PhmError(_unknown(key, known, in_file=is_file))
    try:
        return Settings.model_validate(tree)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise PhmError(f"setting {key}: {first['msg']} (got {first['input']!r})") from None


def changed_after_training(trained: Settings, *layers: Layer) -> Settings:
    """Apply layers to a model's settings. They may repeat what is built in, but not change it."""
    settings = load_settings(trained, *layers)
    before = flattened(trained)
    for key, value in flattened(settings).items():
        if value != before[key] and key.split(".")[0] not in AFTER_TRAINING:
            raise PhmError(
                f"setting {key} was fixed in training as {before[key]!r}; train again to change "
                f"it (only {', '.join(AFTER_TRAINING)} can change afterwards)"
            )
    return settings


def parse_assignments(texts: Iterable[str]) -> dict[str, Any]:
    """Parse texts such as ``search.min_size=20`` into a layer."""
    layer = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals:
            raise PhmError(f"a setting is written key=value, as in search.min_size=20: {text!r}")
        layer[key.strip()] = _parse_yaml(value, f"setting {key}")
    return layer


def _put(tree: dict[str, Any], key: str, value: Any) -> None:
    *sections, name = key.split(".")
    for section in sections:
        tree = tree.setdefault(section, {})
    tree[name] = value


def _keys_under(section: str, known: Iterable[str]) -> list[str]:
    return [key for key in known if key.startswith(f"{section}.")]


def _unknown(key: str, known: Mapping[str, Any], in_file: bool) -> str:
    if members := _keys_under(key, known):
        return f"{key} is a group of settings: name one of {', '.join(members)}"
    # The right name may be in another group, or the group may have been left out.
    by_name = [other for other in known if other.split(".")[-1] == key.split(".")[-1]]
    short = {other.split(".")[-1]: other for other in known}
    groups = {other.split(".")[0] for other in known}
    close = difflib.get_close_matches(key, [*known, *short, *groups], n=1)
    guesses = by_name or [short.get(guess, guess) for guess in close]
    hint = f"did you mean {' or '.join(guesses)}?" if guesses else "`phm settings` lists them all"
    return f"unknown setting {key}{' in the settings file' if in_file else ''}; {hint}"


def _read_yaml(path: str) -> Mapping[str, Any]:
    values = _parse_yaml(paths.read_bytes(paths.absolute(path)), paths.redact(path))
    if not isinstance(values, Mapping | None):
        raise PhmError(f"{paths.redact(path)}: settings are written as `key: value` lines")
    return values or {}


def _parse_yaml(text: str | bytes, source: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise PhmError(f"{source}: not valid YAML: {' '.join(str(error).split())}") from None
