"""UCAS-AOD: four corners, an angle, and the axis-aligned box. The folder names the class.

Its common repackaging has all files in one folder, and starts each line with the class.
"""

import re

from phm_dask.files import paths
from phm_dask.files.formats.documents import Document, number
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import Entry, Mark, from_outline, label_of

_LINE = re.compile(r"(?:([^\W\d]\S*)\s+)?((?:[-+]?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?(?:\s+|$)){13})")


def recognises(document: Document) -> bool:
    """The axis-aligned box must be in pixels and lie on the corners, unlike in YOLO's outlines."""
    if document.suffix != ".txt" or not (match := _LINE.fullmatch(document.first_line)):
        return False
    *corners, _, x, y, width, height = map(float, match[2].split())
    xs, ys = corners[::2], corners[1::2]
    is_on = min(xs) <= x + width / 2 <= max(xs) and min(ys) <= y + height / 2 <= max(ys)
    return is_on and min(width, height) > 2


def read(document: Document, finder: Finder) -> list[Entry]:
    marks = []
    for line, text in document.lines():
        with document.at(line):
            if not (match := _LINE.fullmatch(text)):
                raise ValueError("a UCAS-AOD line has 13 numbers")
            box = from_outline([number(word) for word in match[2].split()[:8]])
            marks.append(Mark(box, label_of(match[1] or paths.name(document.folder))))
    return [Entry(finder.only_image(document.path), marks)]
