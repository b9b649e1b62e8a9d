"""PASCAL VOC XML, with the oriented boxes of roLabelImg, labelImg2, CVAT, Roboflow and DIOR-R."""

import math
from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np

from phm_dask.files import output
from phm_dask.files.formats.documents import Document, flag, number
from phm_dask.files.formats.exports import Export, Page
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import (
    FLAGS,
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

_ENDS = ("xmin", "ymin", "xmax", "ymax")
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
            box = from_pixels(*document.numbers(shape, *_ENDS))
            return *box[:4], number(values.get("rotation", 0), "rotation")
    raise ValueError("the object has neither <bndbox> nor <robndbox>")


def _has_fifth_corner(shape: Element) -> bool:
    """One that repeats the first only closes the ring."""
    first, fifth = ([shape.findtext(f"{axis}{count}") for axis in "xy"] for count in (1, 5))
    return shape.find("x6") is not None or fifth not in (first, [None, None])


def write(path: str, export: Export) -> None:
    """Write JPEGImages/, Annotations/, a list of the images, and one of the classes."""
    with output.new_folder(path) as folder:
        for name in ("Annotations", "ImageSets/Main"):
            Path(folder, name).mkdir(parents=True)
        copies = export.copy_images(Path(folder, "JPEGImages"))
        for page, copy in copies:
            shape = export.shapes[page.image]
            root = _element("annotation", {"folder": "JPEGImages", "filename": copy.name})
            root.append(_element("size", {"width": shape[1], "height": shape[0], "depth": 3}))
            SubElement(root, "segmented").text = "0"
            root.extend(_object(page, row, ends) for row, ends in enumerate(page.extents(shape)))
            indent(root)
            # Without a declaration, as in VOC itself: lxml refuses one in text that is decoded.
            ElementTree(root).write(Path(folder, "Annotations", f"{copy.stem}.xml"), "utf-8")
        stems = "".join(f"{copy.stem}\n" for _, copy in copies)
        Path(folder, "ImageSets/Main/default.txt").write_text(stems, "utf-8")
        export.write_labels(Path(folder, "classes.txt"))


def _object(page: Page, row: int, extent: np.ndarray) -> Element:
    """Most tools read whole pixels in <bndbox>. roLabelImg reads the box that <type> names."""
    cx, cy, width, height, angle = box = page.objects.boxes[row].tolist()
    left, top, right, bottom = (round(value) for value in extent.tolist())
    right, bottom = max(right, 1), max(bottom, 1)
    pixels = [min(left + 1, right), min(top + 1, bottom), right, bottom]
    facts = {
        "name": page.objects.labels[row],
        "type": "robndbox" if angle else "bndbox",
        "pose": page.objects.poses[row].capitalize() or "Unspecified",
        **{name: int(name in page.flags(row)) for name in FLAGS},
    }
    node = _element("object", {**facts, **page.score(row)})
    node.append(_element("bndbox", dict(zip(_ENDS, pixels, strict=True))))
    if not np.allclose(from_pixels(*pixels), box, rtol=0, atol=1e-3):
        exact = {"cx": cx, "cy": cy, "w": width, "h": height, "angle": math.radians(angle)}
        node.append(_element("robndbox", {tag: f"{value:.6f}" for tag, value in exact.items()}))
    return node


def _element(tag: str, children: Mapping[str, object]) -> Element:
    element = Element(tag)
    for name, value in children.items():
        SubElement(element, name).text = str(value)
    return element
