"""PASCAL VOC XML, with the turned ``robndbox`` of roLabelImg and labelImg2."""

import math
import re
from typing import Any

from phm_dask.files.formats.documents import Document, flag, number
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import (
    Box,
    Entry,
    Mark,
    from_centre,
    from_pixels,
    label_of,
    stated_shape,
)


def recognises(document: Document) -> bool:
    return document.suffix == ".xml" and bool(re.search(r"<(\w+:)?annotation[\s>/]", document.text))


def read(document: Document, finder: Finder) -> list[Entry]:
    root = document.xml
    if root.tag != "annotation":
        raise document.error(f"it starts with <{root.tag}>, but VOC has <annotation>", root.line)
    marks = []
    for node in root.findall("object"):
        with document.at(node.line):
            pose = node.findtext("pose", "").strip().lower()
            marks.append(
                Mark(
                    _box(document, node),
                    label_of(node.findtext("name")),
                    flag(node.findtext("difficult", ""), "difficult"),
                    flag(node.findtext("truncated", ""), "truncated"),
                    "" if pose == "unspecified" else pose,
                )
            )
    image = finder.own_image(document.path, root.findtext("filename"), root.findtext("path"))
    shape = stated_shape(root.findtext("size/height"), root.findtext("size/width"))
    return [Entry(image, marks, shape)]


def _box(document: Document, node: Any) -> Box:
    if (turned := node.find("robndbox")) is not None:
        cx, cy, width, height, angle = _numbers(document, turned, "cx", "cy", "w", "h", "angle")
        return from_centre(cx, cy, width, height, math.degrees(angle))
    if (upright := node.find("bndbox")) is not None:
        return from_pixels(*_numbers(document, upright, "xmin", "ymin", "xmax", "ymax"))
    raise ValueError("the object has neither <bndbox> nor <robndbox>")


def _numbers(document: Document, box: Any, *tags: str) -> list[float]:
    values = []
    for tag in tags:
        child = box.find(tag)
        with document.at((box if child is None else child).line):
            values.append(number(box.findtext(tag), f"<{tag}>"))
    return values
