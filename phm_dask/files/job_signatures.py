"""Telling the tables of counts and of frames' scores, and overlay videos, from a user's own."""

import csv
import hashlib
import os
import struct
from typing import IO

from phm_dask.files import frames, paths, signatures

_HEADERS = ("image,label,count\n", "image,label,count,frame\n", "image,label,score,frame\n")
_SEAL = b"freephm_dask sha256 "  # an MP4 box that players pass over
_SEAL_BYTES = 4 + len(_SEAL) + 64
_BLOCK = 2**20


def is_own_output(path: str) -> bool:
    """Tell whether replacing a file loses nothing but output."""
    if not paths.is_url(path) and not os.path.isfile(path):
        return False
    if frames.is_video(path):
        return _is_sealed_video(path)
    return _is_own_table(path) or signatures.is_own_file(path)


def seal_video(draft: str) -> None:
    """Add a checksum to a local MP4 file, which may be too large to hold in memory."""
    with open(draft, "r+b") as file:
        file.write(_seal_of(file, os.path.getsize(draft)))


def _is_sealed_video(path: str) -> bool:
    size = (paths.info(path)["size"] or 0) - _SEAL_BYTES
    with paths.open_binary(path) as file, paths.naming(path):
        return size > 0 and _seal_of(file, size) == file.read()


def _seal_of(file: IO[bytes], size: int) -> bytes:
    digest = hashlib.sha256()
    for start in range(0, size, _BLOCK):
        digest.update(file.read(min(_BLOCK, size - start)))
    return struct.pack(">I", _SEAL_BYTES) + _SEAL + digest.hexdigest().encode()


def _is_own_table(path: str) -> bool:
    """People who count by hand name their images by relative paths."""
    with paths.open_text(path) as file, paths.naming(path):
        if file.readline(max(map(len, _HEADERS))) not in _HEADERS:
            return False
        try:
            images = (row[0] if row else "" for row in csv.reader(file))
            return all(os.path.isabs(i) or paths.is_url(i) or i[:6] == "array-" for i in images)
        except csv.Error:
            return False
