"""The formats that are read, and reading files whose format is not known beforehand."""

from collections import Counter, defaultdict
from typing import NamedTuple, Protocol

from phm_dask.files import paths
from phm_dask.files.formats import table
from phm_dask.files.formats.documents import Document
from phm_dask.files.formats.external import (
    coco,
    createml,
    cvat,
    dlib,
    dota,
    geojson_labels,
    hrsc,
    label_studio,
    labelme,
    pascal_text,
    ucas_aod,
    uiuc,
    via,
    voc,
    yolo,
)
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import Entry


class Reader(Protocol):
    """A format's module."""

    def recognises(self, document: Document) -> bool: ...

    def read(self, document: Document, finder: Finder) -> list[Entry]: ...


class Reading(NamedTuple):
    reader: Reader
    entries: list[Entry]


# The first format that recognises a file reads it.
_OF_MANY_IMAGES: tuple[Reader, ...] = (
    *(via, table, cvat, dlib, geojson_labels),
    *(label_studio, coco, createml, uiuc),
)
_OF_ONE_IMAGE: tuple[Reader, ...] = (voc, hrsc, labelme, pascal_text, ucas_aod, dota, yolo)

KNOWN_FORMATS = (
    "CSV or Parquet tables (such as image,label,cx,cy,width,height,angle), VOC, COCO, YOLO, DOTA, "
    "LabelMe, CVAT, Label Studio, VIA, Create ML, dlib, GeoJSON, HRSC2016, UCAS-AOD, PASCAL 1.00, "
    "UIUC, or a folder per class"
)


def reader_of(document: Document) -> Reader | None:
    formats = (*_OF_MANY_IMAGES, *_OF_ONE_IMAGE)
    return next((reader for reader in formats if reader.recognises(document)), None)


def read_files(files: list[str], finder: Finder) -> dict[str, Reading]:
    """Read the label files among some files. A table of results labels no image."""

    def read(file: str) -> Reading | None:
        document = Document(file)
        if table.holds_results(document):
            return Reading(table, [])
        reader = reader_of(document)
        return Reading(reader, reader.read(document, finder)) if reader else None

    results = dict(zip(files, paths.map_files(read, files), strict=True))
    usual: dict[str, Counter[Reader]] = defaultdict(Counter)
    for file, reading in results.items():
        if reading and reading.reader in _OF_ONE_IMAGE:
            usual[paths.suffix(file)][reading.reader] += 1
    known = {}
    for file, reading in results.items():
        if reading:
            known[file] = reading
        elif paths.suffix(file) not in (".csv", ".parquet") and finder.has_own_image(file):
            # An image's file that looks like nothing is empty, or a damaged one of the usual kind.
            document, kinds = Document(file), usual[paths.suffix(file)].most_common(1)
            reader = kinds[0][0] if kinds else yolo
            if not document.first_line:
                known[file] = Reading(reader, [Entry(finder.own_image(file), [])])
            elif kinds:
                known[file] = Reading(reader, reader.read(document, finder))
    return known
