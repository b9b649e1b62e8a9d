"""PASCAL 1.00 text files, as in INRIA Person and VOC2005."""

import re

from phm_dask.files.formats.documents import Document, number
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import Entry, Mark, from_pixels, label_of, stated_shape

_POINT = r"\(([^(),]*),([^(),]*)\)"
_BOX = re.compile(rf'Bounding box for object \d+ "(?:PAS)?([^"]*)"[^:]*:\s*{_POINT}\s*-\s*{_POINT}')


def recognises(document: Document) -> bool:
    return document.suffix == ".txt" and "PASCAL Annotation Version" in document.text[:400]


def read(document: Document, finder: Finder) -> list[Entry]:
    origin = re.search(r"Top left pixel co-ordinates\s*:\s*\((\d)", document.text)
    name = re.search(r'Image filename\s*:\s*"(.*)"', document.text)
    size = re.search(r"Image size[^:\n]*:\s*(\d+)\s*x\s*(\d+)", document.text)
    marks = []
    for line, text in document.lines():
        if text.startswith("Bounding box"):
            with document.at(line):
                if not (match := _BOX.match(text)):
                    raise ValueError('a box is written as "label" … : (Xmin, Ymin) - (Xmax, Ymax)')
                x0, y0, x1, y1 = map(number, match.groups()[1:])
                box = from_pixels(x0, y0, x1, y1, int(origin[1]) if origin else 1)
                marks.append(Mark(box, label_of(match[1])))
    image = finder.own_image(document.path, name[1] if name else None)
    return [Entry(image, marks, stated_shape(size[2], size[1]) if size else None)]
