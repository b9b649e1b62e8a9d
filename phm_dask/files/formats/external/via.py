"""The VGG Image Annotator, versions 1 and 2: exports in JSON or CSV, and project files."""

import json
import math
from collections.abc import Iterator

from phm_dask.files.formats.documents import Document, Record, number
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import (
    Box,
    Entry,
    Mark,
    from_centre,
    from_outline,
    from_top_left,
    label_among,
)
from phm_dask.files.formats.sheets import sheet_of


def recognises(document: Document) -> bool:
    if sheet := sheet_of(document):
        return "regionshapeattributes" in sheet.columns
    return document.is_json_with("filename", "regions", "file_attributes") or (
        document.is_json_with("filename", "shape_attributes")
    )


def read(document: Document, finder: Finder) -> list[Entry]:
    entries = []
    for place, name, regions in _images(document):
        with document.at(place):
            boxes = [_box(region["shape_attributes"]) for region in regions]
            marks = [
                Mark(box, label_among(region.get("region_attributes") or {}))
                for region, box in zip(regions, boxes, strict=True)
                if box
            ]
            image = finder.image(name, document.path)
            entries.append(Entry(image, marks, others=len(regions) - len(marks)))
    return entries


def _images(document: Document) -> Iterator[tuple[int | str, str, list[Record]]]:
    """Yield the place, the image's name and the regions of each record."""
    if sheet := sheet_of(document):
        for place, row in sheet.rows():
            with document.at(place):
                shape = json.loads(row["regionshapeattributes"] or "{}")
                attributes = json.loads(row["regionattributes"] or "{}")
                region = {"shape_attributes": shape, "region_attributes": attributes}
                yield place, row["filename"], [region] if shape else []
        return
    data = document.json
    records = data.get("_via_img_metadata", data) if isinstance(data, dict) else data
    for count, record in enumerate(_listed(records), 1):
        with document.at(f"image {count}"):
            yield f"image {count}", record["filename"], _listed(record["regions"])


def _listed(records: Record | list[Record]) -> list[Record]:
    """Version 1 numbers in a mapping what version 2 lists."""
    return [*filter(None, records.values() if isinstance(records, dict) else records)]


def _box(shape: Record) -> Box | None:
    def numbers(*names: str) -> list[float]:
        return [number(shape[name], name) for name in names]

    if shape["name"] == "rect":
        return from_top_left(*numbers("x", "y", "width", "height"))
    if shape["name"] in ("circle", "ellipse"):
        cx, cy, rx, ry = numbers("cx", "cy", *(("r", "r") if "r" in shape else ("rx", "ry")))
        angle = math.degrees(number(shape.get("theta", 0), "theta"))
        return from_centre(cx, cy, 2 * rx, 2 * ry, angle)
    if shape["name"] == "polygon":
        points = zip(shape["all_points_x"], shape["all_points_y"], strict=True)
        return from_outline([number(value) for point in points for value in point])
    return None
