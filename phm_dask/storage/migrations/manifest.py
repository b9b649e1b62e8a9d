"""The JSON that describes a stored model."""

from collections.abc import Iterator
from typing import Any

Manifest = dict[str, Any]


def find_records(node: object, name: str) -> Iterator[Manifest]:
    """Yield every record of one type in a tree."""
    if isinstance(node, dict) and node.get("type") == name:
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from find_records(child, name)
