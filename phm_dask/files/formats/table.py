"""The native table: image, label, cx, cy, width, height, angle, and score for detections."""

import math
import os
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from phm_dask.files import paths
from phm_dask.files.formats import parquet
from phm_dask.files.formats.documents import Document, flag, number
from phm_dask.files.formats.finder import Finder, is_absolute, with_slashes
from phm_dask.files.formats.marks import Entry, Mark, from_centre, label_of
from phm_dask.files.formats.sheets import Sheet, from_text
from phm_dask.geometry.boxes import BOX_COLUMNS

LABEL_COLUMNS = ("image", "label", *BOX_COLUMNS)
DETECTION_COLUMNS = (*LABEL_COLUMNS, "score")


def recognises(document: Document) -> bool:
    return document.suffix == ".parquet" or _sheet(document) is not None


def holds_detections(document: Document) -> bool:
    if document.suffix == ".parquet":
        return "score" in parquet.columns(document.path)
    return Sheet.find(document, DETECTION_COLUMNS) is not None


def read(document: Document, finder: Finder) -> list[Entry]:
    @cache
    def locate(recorded: str) -> str:
        if not recorded:
            raise ValueError("the row names no image")
        recorded = with_slashes(recorded)
        path = paths.resolve(document.folder, recorded)
        if os.path.exists(path) or paths.is_url(recorded):
            return path
        if is_absolute(recorded):
            return finder.moved(recorded, document.path) or recorded
        return path if paths.is_url(path) else finder.respelt(path)

    marks: dict[str, list[Mark]] = {}
    rows, read_number = _rows(document)
    for place, row in rows:
        with document.at(place):
            own = marks.setdefault(locate(row["image"]), [])
            if row["label"] or any(row[column] for column in BOX_COLUMNS[:4]):
                own.append(_mark(row, read_number))
    return [Entry(*item) for item in marks.items()]


def _mark(row: dict[str, str], read_number: Callable[..., float]) -> Mark:
    return Mark(
        from_centre(*(read_number(row, column) for column in BOX_COLUMNS)),
        label_of(row["label"]),
        flag(row.get("difficult", ""), "difficult"),
        flag(row.get("truncated", ""), "truncated"),
        row.get("pose", "").lower(),
        math.nan if row.get("score") == "" else read_number({"score": "1"} | row, "score"),
    )


def _sheet(document: Document) -> Sheet | None:
    """A header with a few of the columns is enough, so that the error can name the others."""
    return Sheet.find(document, ("cx", "cy")) or Sheet.find(document, ("image", "label", "angle"))


def _rows(document: Document) -> tuple[Iterator[tuple[int | str, Any]], Callable[..., float]]:
    """Return the rows of either kind of file with their places, and the way to read a number."""
    if document.suffix == ".parquet":
        return _parquet_rows(document), lambda row, column: number(row[column], column)
    sheet = _sheet(document)
    if sheet is None:
        raise document.error(f"it has no header with the columns {','.join(LABEL_COLUMNS)}")
    sheet.require(LABEL_COLUMNS)
    return (
        (line, row | {column: from_text(row[column]) for column in ("image", "label")})
        for line, row in sheet.rows()
    ), sheet.number


def _parquet_rows(document: Document) -> Iterator[tuple[str, dict[str, str]]]:
    for count, row in enumerate(parquet.rows(document.path), 1):
        empty = (None, "nan") if row.get("label") in (None, "") else (None,)
        yield (
            f"row {count}",
            {k.lower(): "" if v is None or str(v) in empty else str(v) for k, v in row.items()},
        )
