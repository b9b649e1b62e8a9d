"""The hidden list of the files in an output folder, which tells them from a user's own."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Self

from phm_dask.files import locks, paths, stores

NAME = ".phm-manifest.json"
# What systems and other tools leave in any folder, and make again.
_LITTER = (".DS_Store", "._*", "Thumbs.db", ".*.crc", "train.cache", ".draft-*", f"{locks.PREFIX}*")
# Release 0.1 wrote no manifest. Its tables and its demo show themselves by one file's text, and
# their files by name. Its YOLO and DOTA folders cannot be told from a user's own.
_UNLISTED = {
    ("_job.json", b'"phm_dask results"'): (
        r"part-\d{9}-[0-9a-f]{16}\.parquet|0-unfinished\.parquet|_job\.json|_images\.csv"
    ),
    ("part-00000.parquet", b"angle"): r"part-\d{5}\.parquet",
    ("detector.zarr/zarr.json", b'"phm_dask model"'): (
        r"(detector|weak)\.zarr/(zarr\.json|arrays-.*)|(detections|why|why-weak)\.png"
        r"|report\.html|evaluation\.json|scenes/[a-z-]+/(labels\.csv|scene-\d{3}\.png)"
    ),
}


@dataclass(frozen=True)
class Manifest:
    """Each file's SHA-256. A file that is being uploaded has None, since it may be old or new."""

    files: Mapping[str, str | None]

    @classmethod
    def of(cls, folder: str, names: Iterable[str]) -> Self:
        files: dict[str, str] = {}
        wanted = list(names)
        stores.for_each(folder, lambda n: files.update({n: _checksum_in(folder, n)}), wanted)
        return cls(files)

    @classmethod
    def read(cls, folder: str) -> Self | None:
        path = paths.join(folder, NAME)
        try:
            files = json.loads(paths.read_bytes(path))["files"] if paths.exists(path) else None
        except ValueError, KeyError, TypeError:
            return None
        return cls(files) if isinstance(files, dict) else None

    @property
    def is_unfinished(self) -> bool:
        return None in self.files.values()

    def encode(self) -> bytes:
        content = {"format": "phm_dask output", "files": dict(self.files)}
        return json.dumps(content, indent=1, sort_keys=True).encode()


def checksum(path: str) -> str:
    digest = hashlib.sha256()
    with paths.open_binary(path) as file, paths.naming(path):
        while block := file.read(1 << 24):
            digest.update(block)
    return digest.hexdigest()


def is_litter(name: str) -> bool:
    return any(fnmatchcase(name.rstrip("/").rpartition("/")[2], pattern) for pattern in _LITTER)


def objection(folder: str) -> str | None:
    """Say why replacing a folder would lose something other than output, if it would."""
    names = sorted(n for n in stores.names_below(folder) if n != NAME and not is_litter(n))
    listed = (Manifest.read(folder) or _presumed(folder, names)).files
    for name in names:
        is_emptied = name.endswith("/") and any(file.startswith(name) for file in listed)
        if name not in listed and not is_emptied:
            return f"it holds {name}, which is not part of this output"
    found = Manifest.of(folder, (name for name in names if listed.get(name))).files
    changed = sorted(name for name in found if found[name] != listed[name])
    return f"{changed[0]} in it has been changed since it was written" if changed else None


def _presumed(folder: str, names: list[str]) -> Manifest:
    for (witness, text), pattern in _UNLISTED.items():
        if witness in names and text in paths.read_bytes(paths.join(folder, witness)):
            return Manifest(dict.fromkeys(n for n in names if re.fullmatch(pattern, n)))
    return Manifest({})


def _checksum_in(folder: str, name: str) -> str:
    path = paths.join(folder, name)
    return "" if name.endswith("/") or os.path.islink(path) else checksum(path)
