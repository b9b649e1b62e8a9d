"""CVAT's XML for images."""

import re
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from phm_dask.files import output, paths
from phm_dask.files.formats.documents import Document, flag, number
from phm_dask.files.formats.exports import Export, Page
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import (
    FLAGS,
    Box,
    Entry,
    Mark,
    from_centre,
    from_corners,
    from_outline,
    from_top_left,
    label_of,
    score_among,
    stated_shape,
)

_CORNERS = ("xtl", "ytl", "xbr", "ybr")
# CVAT drops the attributes that a label does not declare. By name: type, default and values.
_DECLARED = {**dict.fromkeys(FLAGS, ("checkbox", "false", "false")), "score": ("text", "", "")}


def recognises(document: Document) -> bool:
    return document.is_xml_with("annotations")


def read(document: Document, finder: Finder) -> list[Entry]:
    if (track := document.xml.find("track")) is not None:
        raise document.error("these are video tracks; export as 'CVAT for images'", track)
    declared = document.xml.iterfind("meta/*/labels/label/name")
    finder.declared.update(name.text for name in declared if name.text)
    entries, parts = [], {image.get("subset") for image in document.xml.findall("image")}
    for image in document.xml.findall("image"):
        with document.at(image):
            part, name = image.get("subset", ""), image.attrib["name"]
            filed = f"{part}/{name}"  # as a project's export holds its images
            is_filed = part and (
                len(parts) > 1 or finder.exists(finder.image(filed, document.path))
            )
            path = finder.image(filed if is_filed else name, document.path, image.get("path"))
        marks, others = [], 0
        for node in image:
            with document.at(node):
                if node.get("label") != "" and (box := _box(node)):
                    marks.append(_mark(node, box))
                else:
                    others += 1
        shape = stated_shape(image.get("height"), image.get("width"))
        entries.append(Entry(path, marks, shape, others, part=part))
    if (
        len(entries) == 1
        and not finder.exists(entries[0].image)
        and finder.has_own_image(document.path)
    ):
        return [entries[0]._replace(image=finder.own_image(document.path))]  # a renamed pair
    return entries


def _box(node: Element) -> Box | None:
    def numbers(*names: str) -> list[float]:
        return [number(node.get(name), name) for name in names]

    angle = number(node.get("rotation") or 0, "rotation")
    if node.tag == "box":
        x0, y0, x1, y1 = numbers(*_CORNERS)
        return from_corners(x0, y0, x1, y1, angle)
    if node.tag == "ellipse":
        cx, cy, rx, ry = numbers("cx", "cy", "rx", "ry")
        return from_centre(cx, cy, 2 * rx, 2 * ry, angle)
    if node.tag == "mask":
        return from_top_left(*numbers("left", "top", "width", "height"))
    if node.tag == "polygon":
        return from_outline([number(value) for value in re.split("[,;]", node.attrib["points"])])
    return None


def _mark(node: Element, box: Box) -> Mark:
    extra = {child.get("name", ""): child.text or "" for child in node.findall("attribute")}
    difficult, truncated = (flag(extra.get(name), name) for name in FLAGS)
    score = score_among(extra)
    return Mark(box, label_of(node.get("label")), difficult, truncated, score=score)


def write(path: str, export: Export) -> None:
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    labels = SubElement(SubElement(SubElement(root, "meta"), "task"), "labels")
    for label in export.labels:
        labels.append(_declaration(label))
    for count, (page, name, (height, width)) in enumerate(export.described()):
        size = {"width": str(width), "height": str(height), "path": paths.redact(page.image)}
        image = SubElement(root, "image", {"id": str(count), "name": name, **size})
        image.extend(_element(page, row) for row in range(len(page.objects)))
    indent(root)
    with output.new_file(path) as file:
        ElementTree(root).write(file, "utf-8", xml_declaration=True)


def _declaration(label: str) -> Element:
    element = Element("label")
    SubElement(element, "name").text = label
    attributes = SubElement(element, "attributes")
    for name, facts in _DECLARED.items():
        attribute = SubElement(attributes, "attribute")
        tags = ("name", "mutable", "input_type", "default_value", "values")
        for tag, text in zip(tags, (name, "False", *facts), strict=True):
            SubElement(attribute, tag).text = text
    return element


def _element(page: Page, row: int) -> Element:
    cx, cy, width, height, angle = page.objects.boxes[row]
    values = (cx - width / 2, cy - height / 2, cx + width / 2, cy + height / 2, angle)
    geometry = {k: f"{v:.4f}" for k, v in zip((*_CORNERS, "rotation"), values, strict=True)}
    source = "manual" if page.scores is None else "auto"
    label = str(page.objects.labels[row])
    box = Element("box", {"label": label, "source": source, "occluded": "0", **geometry})
    for name in page.flags(row):
        SubElement(box, "attribute", name=name).text = "true"
    if page.scores is not None:
        SubElement(box, "attribute", name="score").text = f"{page.scores[row]:.6g}"
    return box
