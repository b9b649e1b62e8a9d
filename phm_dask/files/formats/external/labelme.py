"""LabelMe JSON, one file an image, and the oriented boxes of X-AnyLabeling."""

import json
import math
from collections import defaultdict
from pathlib import Path

from phm_dask.files import output, paths
from phm_dask.files.formats.documents import Document, Record, flag, number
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
    label_of,
    score_among,
    stated_shape,
)
from phm_dask.files.images import is_image
from phm_dask.geometry.boxes import corners

_WITHOUT_AREA = ("point", "points", "line", "linestrip")
_VERSION = "5.5.0"  # of LabelMe, whose layout is written


def recognises(document: Document) -> bool:
    return document.is_json_with("shapes")


def read(document: Document, finder: Finder) -> list[Entry]:
    data = document.json
    with document.at(""):
        shapes, image = list(data["shapes"]), finder.own_image(document.path, data.get("imagePath"))
    if data.get("imageData") and not (is_image(image) and paths.exists(image)):
        image = document.path  # the image reader takes the embedded copy
    marks: dict[object, Mark] = {}
    outlines: dict[object, list[float]] = defaultdict(list)
    others = 0
    for count, shape in enumerate(shapes, 1):
        with document.at(f"shape {count}"):
            kind = (shape.get("shape_type") or "polygon").strip().lower()
            if kind in _WITHOUT_AREA:
                others += 1
                continue
            label = label_of(shape["label"])
            # Polygons with one label and group are the visible pieces of one object.
            grouped = kind == "polygon" and shape.get("group_id") is not None
            key = (label, shape["group_id"]) if grouped else count
            outlines[key] += [number(value) for point in shape["points"] for value in point]
            flags = {**shape, **(shape.get("flags") or {})}
            difficult, truncated = (flag(flags.get(n), n) for n in FLAGS)
            box = _box(kind, outlines[key])
            marks[key] = Mark(box, label, difficult, truncated, score=score_among(shape))
    size = stated_shape(data.get("imageHeight"), data.get("imageWidth"))
    return [Entry(image, list(marks.values()), size, others)]


def _box(kind: str, values: list[float]) -> Box:
    if kind in ("polygon", "oriented_rectangle", "rotation"):
        return from_outline(values)
    if kind in ("rectangle", "mask") and len(values) in (4, 8):
        return from_corners(
            min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
        )
    if kind == "circle" and len(values) == 4:
        diameter = 2 * math.dist(values[:2], values[2:])
        return from_centre(values[0], values[1], diameter, diameter)
    raise ValueError(f"a {kind!r} with {len(values) // 2} points is not a known shape")


def write(path: str, export: Export) -> None:
    """Write each image with its file beside it, and the classes for ``labelme --labels``."""
    with output.new_folder(path) as folder:
        for page, copy in export.copy_images(Path(folder)):
            height, width = export.shapes[page.image]
            content: Record = {
                "version": _VERSION,
                "flags": {},
                "shapes": [_shape(page, row) for row in range(len(page.objects))],
                "imagePath": copy.name,
                "imageData": None,
                "imageHeight": height or None,
                "imageWidth": width or None,
            }
            copy.with_suffix(".json").write_text(json.dumps(content, indent=2), "utf-8")
        export.write_labels(Path(folder, "labels.txt"))


def _shape(page: Page, row: int) -> Record:
    """An oriented box is a polygon, which every version opens. LabelMe keeps unknown keys."""
    points = corners(page.objects.boxes[row : row + 1])[0].round(4).tolist()
    is_rotated = bool(page.objects.boxes[row, 4])
    return {
        "label": str(page.objects.labels[row]),
        "points": points if is_rotated else points[::2],
        "group_id": None,
        "description": "",
        "shape_type": "polygon" if is_rotated else "rectangle",
        "flags": dict.fromkeys(page.flags(row), True),
        **page.score(row),
    }
