"""A table of just image,label, with a row for each label of an image, as weak training needs."""

import logging

from phm_dask.files import paths
from phm_dask.files.formats.class_folders import whole_image
from phm_dask.files.formats.documents import Document
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import Entry, label_of
from phm_dask.files.formats.sheets import Sheet, from_text
from phm_dask.files.missing import require_images

_COLUMNS = ("image", "label")


def recognises(document: Document) -> bool:
    """Any further column may hold boxes or scores, which must not be passed over."""
    sheet = Sheet.find(document, _COLUMNS)
    return sheet is not None and len([*filter(None, sheet.columns)]) == len(_COLUMNS)


def read(document: Document, finder: Finder) -> list[Entry]:
    sheet = Sheet.find(document, _COLUMNS)
    assert sheet is not None
    labels: dict[str, set[str]] = {}
    for line, row in sheet.rows():
        with document.at(line):
            if not row["image"]:
                raise ValueError("the row names no image")
            own = labels.setdefault(finder.image(from_text(row["image"]), document.path), set())
            if row["label"]:
                own.add(label_of(from_text(row["label"])))
    require_images(labels)
    message = "%s has no boxes, so each label stands for its whole image"
    logging.getLogger("phm_dask").info(message, paths.redact(document.path))

    def entry(image: str) -> Entry:
        parts = (whole_image(image, label) for label in sorted(labels[image]))
        return Entry(image, [mark for part in parts for mark in part.marks])

    return paths.map_files(entry, list(labels))
