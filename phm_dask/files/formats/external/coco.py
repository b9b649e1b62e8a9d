"""COCO JSON, with CVAT's ``attributes.rotation``."""

import json

from phm_dask.files import output, paths
from phm_dask.files.formats.documents import Document, Record, flag, number
from phm_dask.files.formats.exports import Export
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import (
    Box,
    Entry,
    Mark,
    from_outline,
    from_top_left,
    label_of,
    score_among,
    stated_shape,
)
from phm_dask.geometry.boxes import corners


def recognises(document: Document) -> bool:
    is_captions = document.is_json_with("caption") and not document.is_json_with("category_id")
    return document.is_json_with("images", "file_name") and not is_captions


def is_results(document: Document) -> bool:
    items = document.json
    return isinstance(items, list) and (
        not items or document.is_json_with("image_id", "category_id")
    )


def read(document: Document, finder: Finder) -> list[Entry]:
    with document.at(""):
        annotations = list(document.json.get("annotations") or [])
    return _entries(document, document, annotations, finder)


def read_results(document: Document, truth: Document | None, finder: Finder) -> list[Entry]:
    """Read a plain list of detections, whose ids are those of another file."""
    if truth is None or paths.suffix(truth.path) != ".json" or not recognises(truth):
        raise document.error("a list of COCO results needs the COCO file whose ids it uses")
    return _entries(truth, document, document.json, finder)


def _entries(
    document: Document, source: Document, items: list[Record], finder: Finder
) -> list[Entry]:
    """Join the images and categories of ``document`` to annotations that came from ``source``."""
    data = document.json
    with document.at("the categories"):
        names = {str(kind["id"]): label_of(kind["name"]) for kind in data.get("categories") or []}
        groups = {kind.get("supercategory") for kind in data.get("categories") or []}
        images = list(data["images"])
    finder.declared.update(set(names.values()) - groups)  # Roboflow lists the group as a class
    entries: dict[str, Entry] = {}
    for count, image in enumerate(images, 1):
        with document.at(f"image {count}"):
            if str(image["id"]) in entries:
                raise ValueError(f"the id {image['id']} occurs twice")
            path = finder.image(image["file_name"], document.path, image.get("path"))
            shape = stated_shape(image.get("height"), image.get("width"))
            entries[str(image["id"])] = Entry(path, [], shape)
    with source.at("the annotations"):
        by_outline = _are_oriented(items)
    for count, item in enumerate(items, 1):
        with source.at(f"annotation {count}"):
            for key, known in (("image_id", entries), ("category_id", names)):
                if str(item[key]) not in known:
                    raise ValueError(
                        f"its {key} {item[key]} is not listed in {paths.name(document.path)}"
                    )
            entries[str(item["image_id"])].marks.append(
                _mark(item, names[str(item["category_id"])], by_outline)
            )
    return list(entries.values())


def _outlines(item: Record) -> list[list[float]]:
    outlines = item.get("segmentation")
    if not isinstance(outlines, list):  # a mask
        return []
    nested = outlines if all(isinstance(part, list) for part in outlines) else [outlines]
    return [[number(value) for value in outline] for outline in nested if len(outline) >= 6]


def _are_oriented(items: list[Record]) -> bool:
    """Tell whether a file's outlines are oriented boxes: mostly of four corners, and not all level.

    Many tools restate an axis-aligned box as four corners, in an order that means nothing.
    """
    drawn = [item for item in items if isinstance(item.get("segmentation"), list)]
    drawn = [item for item in drawn if item["segmentation"]]
    short = (_outlines(item) for item in drawn if len(item["segmentation"]) in (1, 8, 10))
    rings = (outlines[0] for outlines in short if len(outlines) == 1)
    quads = [r for r in rings if len(r) == 8 or (len(r) == 10 and r[:2] == r[8:])]
    is_rotated = any(len({*quad[::2]}) > 2 or len({*quad[1::2]}) > 2 for quad in quads)
    return is_rotated and 2 * len(quads) >= len(drawn)


def _mark(item: Record, label: str, by_outline: bool) -> Mark:
    extra = {**item, **(item.get("attributes") or {})}
    ignored = (item.get("iscrowd"), item.get("ignore"), extra.get("difficult"))
    difficult = any(flag(value, "iscrowd, ignore or difficult") for value in ignored)
    truncated = flag(extra.get("truncated"), "truncated")
    return Mark(_box(extra, by_outline), label, difficult, truncated, score=score_among(extra))


def _box(item: Record, by_outline: bool) -> Box:
    rotation = number(item.get("rotation") or 0, "rotation")
    prefers_outline = not item.get("bbox") or (
        not rotation and (by_outline or item.get("oriented"))
    )
    if prefers_outline and (outlines := _outlines(item)):
        return from_outline([value for outline in outlines for value in outline])
    if len(item["bbox"]) != 4:
        raise ValueError("bbox must be four numbers: x, y, width and height")
    if not rotation and (item.get("angle") or item.get("theta")):
        raise ValueError("its angle has no known unit; give degrees as attributes.rotation")
    x, y, width, height = (number(value, "a value of bbox") for value in item["bbox"])
    return from_top_left(x, y, width, height, rotation)


def write(path: str, export: Export) -> None:
    """``bbox`` is axis-aligned, as COCO's tools expect; ``segmentation`` is the oriented box."""
    categories = {label: count for count, label in enumerate(export.labels, 1)}
    images: list[Record] = []
    annotations: list[Record] = []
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
                    "area": round(float(page.objects.boxes[row, 2:4].prod()), 4),
                    "segmentation": [outlines[row]],
                    "iscrowd": int(page.objects.difficult[row]),
                    "attributes": flags,
                    **page.score(row),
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
