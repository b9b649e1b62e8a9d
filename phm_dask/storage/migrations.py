"""One step from each released format version to the next. Steps change the manifest's JSON only."""

from collections.abc import Callable, Iterator
from typing import Any

from phm_dask.storage.schema import FORMAT_VERSION

Manifest = dict[str, Any]


def migrate(manifest: Manifest) -> None:
    """Bring a manifest up to `FORMAT_VERSION`, in place."""
    for version in range(manifest["format_version"], FORMAT_VERSION):
        _STEPS[version](manifest)


def _from_1(manifest: Manifest) -> None:
    root = manifest["model"]
    if root["type"] == "HighOrderModel":
        _weak_from_1(root)
    elif root["type"] == "PairHoughModel":
        _detector_from_1(root)


def _detector_from_1(root: Manifest) -> None:
    for calibration in _records(root, "Calibration"):
        del calibration["fields"]["labelled"]  # only training used it


def _weak_from_1(root: Manifest) -> None:
    for template in _records(root, "Template"):  # a name that the detector's record had too
        template["type"] = "WindowTemplate"


def _records(node: Any, name: str) -> Iterator[Manifest]:
    """Yield every record of one type in a tree."""
    if isinstance(node, dict) and node.get("type") == name:
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _records(child, name)


_STEPS: dict[int, Callable[[Manifest], None]] = {1: _from_1}
