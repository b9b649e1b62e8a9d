"""The XML of dlib's imglab."""

import math

from phm_dask.files.formats.documents import Document, flag, number
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import UNNAMED, Entry, Mark, from_top_left, label_of, stated_shape


def recognises(document: Document) -> bool:
    return document.is_xml_with("dataset", "images")


def read(document: Document, finder: Finder) -> list[Entry]:
    entries = []
    for image in document.xml.findall("images/image"):
        with document.at(image):
            path = finder.image(image.attrib["file"], document.path)
        marks = []
        for node in image.findall("box"):
            with document.at(node):
                x, y, w, h = (number(node.get(k), k) for k in ("left", "top", "width", "height"))
                angle = math.degrees(number(node.get("angle", 0), "angle"))
                box = from_top_left(x, y, w, h, angle)
                difficult = any(flag(node.get(key), key) for key in ("ignore", "difficult"))
                label = label_of(node.findtext("label") or UNNAMED)
                marks.append(Mark(box, label, difficult, flag(node.get("truncated"), "truncated")))
        entries.append(Entry(path, marks, stated_shape(image.get("height"), image.get("width"))))
    return entries
