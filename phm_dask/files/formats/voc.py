"""PASCAL VOC XML, with the oriented boxes of roLabelImg, labelImg2, CVAT, Roboflow and DIOR-R."""

import math
from xml.etree.ElementTree import Element

from phm_dask.files.formats.documents import Document, flag, number
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import (
    Box,
    Entry,
    Mark,
    from_centre,
    from_outline,
    from_pixels,
    label_of,
    score_among,
    stated_shape,
)

_DIOR_CORNERS = [
    f"{axis}_{corner}"
    for corner in ("left_top", "right_top", "right_bottom", "left_bottom")
    for axis in "xy"
]
_NUMBERED_CORNERS = [f"{axis}{count}" for count in range(1, 5) for axis in "xy"]


def recognises(document: Document) -> bool:
    return document.is_xml_with("annotation")


def read(document: Document, finder: Finder) -> list[Entry]:
    root = document.xml
    if root.tag != "annotation":
        raise document.error(f"it starts with <{root.tag}>, but VOC has <annotation>", root)
    marks = []
    for node in (*root.findall("object"), *root.findall("objects/object")):
        with document.at(node):
            values = _values(node)
            pose = values.get("pose", "").lower()
            marks.append(
                Mark(
                    _box(document, node, values),
                    label_of(node.findtext("name")),
                    flag(values.get("difficult"), "difficult"),
                    flag(values.get("truncated"), "truncated"),
                    "" if pose == "unspecified" else pose,
                    score_among(values),
                )
            )
    image = finder.own_image(document.path, root.findtext("filename"), root.findtext("path"))
    shape = stated_shape(root.findtext("size/height"), root.findtext("size/width"))
    return [Entry(image, marks, shape)]


def _values(node: Element) -> dict[str, str]:
    """Gather an object's own values, those of its box, and the attributes that CVAT adds."""
    added = [(a.findtext("name", ""), a.findtext("value")) for a in node.findall("attributes/*")]
    own = [(child.tag, child.text) for child in (*node.findall("bndbox/*"), *node)]
    return {name: text.strip() for name, text in (*added, *own) if text and text.strip()}


def _box(document: Document, node: Element, values: dict[str, str]) -> Box:
    for shape in (*node.findall("robndbox"), *node.findall("polygon"), *node.findall("bndbox")):
        if shape.find("cx") is not None:
            cx, cy, width, height, angle = document.numbers(shape, "cx", "cy", "w", "h", "angle")
            return from_centre(cx, cy, width, height, math.degrees(angle))
        if shape.find(_DIOR_CORNERS[0]) is not None:
            return from_outline(document.numbers(shape, *_DIOR_CORNERS))
        if shape.find("x4") is not None and not _has_fifth_corner(shape):
            return from_outline(document.numbers(shape, *_NUMBERED_CORNERS))
        if shape.tag == "robndbox":
            raise ValueError("<robndbox> has neither <cx>, <cy>, <w>, <h> and <angle> nor corners")
        if shape.tag == "bndbox":
            if number(values.get("angle", 0), "<angle>"):
                raise ValueError("<angle> has no unit in <bndbox>; give degrees as <rotation>")
            box = from_pixels(*document.numbers(shape, "xmin", "ymin", "xmax", "ymax"))
            return *box[:4], number(values.get("rotation", 0), "rotation")
    raise ValueError("the object has neither <bndbox> nor <robndbox>")


def _has_fifth_corner(shape: Element) -> bool:
    """One that repeats the first only closes the ring."""
    first, fifth = ([shape.findtext(f"{axis}{count}") for axis in "xy"] for count in (1, 5))
    return shape.find("x6") is not None or fifth not in (first, [None, None])
