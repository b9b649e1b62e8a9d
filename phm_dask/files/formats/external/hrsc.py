"""HRSC2016's XML, read as the benchmark's one class."""

import math
from xml.etree.ElementTree import Element

from phm_dask.files.formats.documents import Document, flag
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import FLAGS, Box, Entry, Mark, from_centre, stated_shape

_LABEL = "ship"


def recognises(document: Document) -> bool:
    return document.is_xml_with("HRSC_Image")


def read(document: Document, finder: Finder) -> list[Entry]:
    root, marks = document.xml, []
    for node in root.iter("HRSC_Object"):
        with document.at(node):
            difficult, truncated = (flag(node.findtext(k), k) for k in FLAGS)
            marks.append(Mark(_box(document, node), _LABEL, difficult, truncated))
    shape = stated_shape(root.findtext("Img_SizeHeight"), root.findtext("Img_SizeWidth"))
    return [Entry(finder.own_image(document.path, root.findtext("Img_FileName")), marks, shape)]


def _box(document: Document, node: Element) -> Box:
    """The angle gives only the ship's axis; the "header" point marks its bow."""
    tags = ("mbox_cx", "mbox_cy", "mbox_w", "mbox_h", "mbox_ang")
    cx, cy, width, height, angle = document.numbers(node, *tags)
    if node.findtext("header_x", "").strip():
        x, y = document.numbers(node, "header_x", "header_y")
        if (x > 0 or y > 0) and (x - cx) * math.cos(angle) + (y - cy) * math.sin(angle) < 0:
            angle += math.pi
    return from_centre(cx, cy, width, height, math.degrees(angle))
