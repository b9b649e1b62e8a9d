"""Telling a single file that phm_dask wrote from a user's own, by its content alone."""

import csv
import hashlib
import os
import re
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

from phm_dask.files import paths
from phm_dask.geometry.boxes import BOX_COLUMNS

_HEAD = 1024  # bytes
_SEAL = b"phm_dask sha256 "
_DIGITS = 64
# How each kind of output begins. Other programs lay the same formats out differently.
_OPENINGS = (
    rb'\{"info": \{"description": "Written by phm_dask"',  # COCO
    rb'\{"type": "FeatureCollection", "features": \[\n(\n\]|\{"type": "Feature", .*"heading": )',
    rb"<\?xml version='1.0' encoding='utf-8'\?>\n<annotations>\n  <version>1.1</version>\n"
    rb"  <meta>\n    <task>\n      <labels",  # CVAT
    rb'\[\n(\{"meta": \{"written_by": "phm_dask"|\]\n\Z)',  # Label Studio
    rb'\{\n  "format_version": \d+,\n  "subject": ',  # evaluation.json
    rb"(?s)\s*<!doctype html>.*default-src 'none'.*<title>Evaluation of ",
)
# Release 0.1 did not seal its overlays. They are bare JPEG files of quality 92.
_BARE_JPEG = rb"(?s)\xff\xd8\xff\xe0\x00\x10JFIF\x00.{9}\xff\xdb\x00C\x00\x03\x02{5}\x03\x02"
_MEASURES = (*BOX_COLUMNS, "score")
_LABELS_HEADER = re.compile(rb"image,label,cx,cy,width,height,angle(?!.*score)")
_TABLE_HEADER = re.compile(rb"image,label,(score|cx,cy,width,height,angle[a-z,]*)\n")


def is_own_file(path: str) -> bool:
    """Tell whether replacing a file loses nothing but output. An empty file holds nothing."""
    if not paths.is_url(path) and not os.path.isfile(path):
        return False
    head = _head(path)
    if not head or any(re.match(opening, head) for opening in _OPENINGS):
        return True
    if _TABLE_HEADER.match(head):
        return _is_own_table(path)
    with paths.open_binary(path) as file, paths.naming(path):
        file.seek(max(0, file.seek(0, os.SEEK_END) - _HEAD))
        is_sealed = _SEAL in file.read()
    if is_sealed:
        before, _, after = paths.read_bytes(path).rpartition(_SEAL)
        return after.startswith(_digest(before))
    return path.endswith(".overlay.jpg") and re.match(_BARE_JPEG, head) is not None


def is_label_table(path: str) -> bool:
    return paths.suffix(path) == ".csv" and _LABELS_HEADER.match(_head(path)) is not None


def seal(draft: str) -> None:
    """Add a checksum to a local picture where viewers pass over it, so that edits can be told."""
    Path(draft).write_bytes(_sealed(Path(draft).read_bytes()))


def _sealed(picture: bytes) -> bytes:
    size = len(_SEAL) + _DIGITS
    if picture.startswith(b"\x89PNG"):  # a private chunk before the closing one
        before = picture[:-12] + struct.pack(">I4s", size, b"phMd")
        note = _SEAL + _digest(before)
        return before + note + struct.pack(">I", zlib.crc32(b"phMd" + note)) + picture[-12:]
    if picture.startswith(b"\xff\xd8"):  # a JPEG comment before the closing marker
        before = picture[:-2] + struct.pack(">2sH", b"\xff\xfe", size + 2)
        return before + _SEAL + _digest(before) + picture[-2:]
    before = picture + struct.pack(">I4s", size + 8, b"free")  # a spare box, or trailing bytes
    return before + _SEAL + _digest(before)


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()


def _head(path: str) -> bytes:
    with paths.open_binary(path) as file, paths.naming(path):
        return file.read(_HEAD)


def _is_own_table(path: str) -> bool:
    """People and spreadsheets write 12 for our 12.0, and name labelled images by relative paths."""
    with paths.open_text(path) as file, paths.naming(path):
        rows = csv.DictReader(file)
        try:
            return all(check for row in rows for check in _checks(row))
        except ValueError, csv.Error:
            return False


def _checks(row: dict[str, str]) -> Iterator[bool]:
    yield "score" in row or os.path.isabs(row["image"]) or paths.is_url(row["image"])
    yield from (repr(float(row[name])) == row[name] for name in _MEASURES if row.get(name))
