"""COCO JSON, with CVAT's ``attributes.rotation``."""

import json
from typing import Any

import numpy as np

from phm_dask.files import output, paths
from phm_dask.files.formats.documents import Document, flag, number
from phm_dask.files.formats.exports import Export
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import (
    Box,
    Entry,
    Mark,
    from_centre,
    from_outline,
    label_of,
    stated_shape,
)
from phm_dask.geometry.boxes import as_boxes, corners


def recognises(document: Document) -> bool:
    return document.suffix == ".json" and all(k in document.text for k in ('"images"', "file_name"))


def read(document: Document, finder: Finder) -> list[Entry]:
    with document.at(""):
        annotations = list(document.json.get("annotations") or [])
    return _entries(document, document, annotations, finder)


def read_results(document: Document, truth: Document | None, finder: Finder) -> list[Entry]:
    """Read a plain list of detections, whose ids are those of another file."""
    if truth is None or paths.suffix(truth.path) != ".json" or not recognises(truth):
        raise document.error("a list of COCO results needs the COCO file whose ids it uses")
    return _entries(truth, document, document.json, finder)


def _entries(document: Document, source: Document, items: list, finder: Finder) -> list[Entry]:
    """Join the images and categories of ``document`` to annotations that came from ``source``."""
    data = document.json
    with document.at("the categories"):
        names = {str(kind["id"]): label_of(kind["name"]) for kind in data.get("categories") or []}
        images = list(data["images"])
    entries: dict[str, Entry] = {}
    for count, image in enumerate(images, 1):
        with document.at(f"image {count}"):
            if str(image["id"]) in entries:
                raise ValueError(f"the id {image['id']} occurs twice")
            path = finder.image(image["file_name"], document.path, image.get("path"))
            shape = stated_shape(image.get("height"), image.get("width"))
            entries[str(image["id"])] = Entry(path, [], shape)
    for count, item in enumerate(items, 1):
        with source.at(f"annotation {count}"):
            for key, known in (("image_id", entries), ("category_id", names)):
                if str(item[key]) not in known:
                    raise ValueError(
                        f"its {key} {item[key]} is not listed in {paths.name(document.path)}"
                    )
            entries[str(item["image_id"])].marks.append(
                _mark(item, names[str(item["category_id"])])
            )
    return list(entries.values())


def _mark(item: dict[str, Any], label: str) -> Mark:
    extra = item.get("attributes") or {}
    ignored = (item.get("iscrowd"), item.get("ignore"), extra.get("difficult"))
    difficult = any(flag(value, "iscrowd, ignore or difficult") for value in ignored)
    truncated, score = flag(extra.get("truncated"), "truncated"), item.get("score", 1)
    return Mark(_box(item, extra), label, difficult, truncated, score=number(score, "score"))


def _box(item: dict[str, Any], extra: dict[str, Any]) -> Box:
    outlines = item.get("segmentation")
    outlines = outlines if isinstance(outlines, list) else []
    rotation = number(extra.get("rotation") or 0, "rotation")
    if not rotation and len(outlines) == 1 and len(outlines[0]) == 8:
        # Many tools restate an upright box as four corners, in an order that means nothing.
        points = [number(value) for value in outlines[0]]
        box = from_outline(points)
        if extra.get("oriented") or (box[4] % 90 and _is_rectangle(points, box)):
            return box
    if not item.get("bbox") and outlines:
        return from_outline([number(value) for outline in outlines for value in outline])
    if len(item["bbox"]) != 4:
        raise ValueError("bbox must be four numbers: x, y, width and height")
    x, y, width, height = (number(value, "a value of bbox") for value in item["bbox"])
    return from_centre(x + width / 2, y + height / 2, width, height, rotation)


def _is_rectangle(points: list[float], box: Box) -> bool:
    """Allow for corners that were rounded to whole pixels."""
    offsets = corners(as_boxes(box))[0][:, None] - np.reshape(points, (4, 2))
    return bool(np.linalg.norm(offsets, axis=2).min(axis=1).max() <= 1.5)


def write(path: str, export: Export) -> None:
    """``bbox`` is upright, as COCO's tools expect; ``segmentation`` keeps the turned box."""
    categories = {label: count for count, label in enumerate(export.labels, 1)}
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for count, (page, name, shape) in enumerate(export.described(), 1):
        size = {"width": shape[1], "height": shape[0]}
        images.append({"id": count, "file_name": name, **size, "path": paths.redact(page.image)})
        outlines = corners(page.objects.boxes).round(4).reshape(-1, 8).tolist()
        for row, (cx, cy, width, height, _) in enumerate(page.axis_aligned_boxes.tolist()):
            bbox = [round(v, 4) for v in (cx - width / 2, cy - height / 2, width, height)]
            flags = {"oriented": True, "truncated": bool(page.objects.truncated[row])}
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": count,
                    "category_id": categories[page.objects.labels[row]],
                    "bbox": bbox,
                    "area": round(width * height, 4),
                    "segmentation": [outlines[row]],
                    "iscrowd": int(page.objects.difficult[row]),
                    "attributes": flags,
                    **({} if page.scores is None else {"score": float(page.scores[row])}),
                }
            )
    content = {
        "info": {"description": "Written by phm_dask"},
        "licenses": [],
        "categories": [{"id": i, "name": n, "supercategory": ""} for n, i in categories.items()],
        "images": images,
        "annotations": annotations,
    }
    with output.new_file(path) as file:
        file.write(json.dumps(content).encode())
