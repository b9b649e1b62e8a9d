"""Label Studio's JSON and JSON-MIN, whose coordinates are percentages of the image's sides."""

import cmath
import logging
import math
import re
from collections.abc import Iterator
from urllib.parse import unquote

from phm_dask.files.formats.class_folders import whole_image
from phm_dask.files.formats.documents import Document, Record, number
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import (
    FLAGS,
    UNNAMED,
    Box,
    Entry,
    Mark,
    Shape,
    from_centre,
    from_outline,
    label_of,
    score_among,
    stated_shape,
    with_next_heading,
)
from phm_dask.files.formats.sizes import shape_if_readable
from phm_dask.files.images import is_image

SOURCE_KEY = "source_path"  # in the data of a task that we wrote: where the image really is
CLASSES_KEY = "phm_classes"  # in the meta of the first of them
# Notes on a region whose heading lies so many right angles clockwise from its rotation.
HEADING_NOTES = {1: "heading +90", 2: "heading +180", 3: "heading +270"}

_SERVED = re.compile(r"(?:https?://[^/]+)?/data/(?:upload/|local-files/?\?d=)(.*)")

log = logging.getLogger("phm_dask")


def recognises(document: Document) -> bool:
    has_tasks = document.is_json_with("data", "result") or document.is_json_with("annotation_id")
    return has_tasks and not document.is_json_with("imagePath")  # LabelMe, with such class names


def read(document: Document, finder: Finder) -> list[Entry]:
    """Predictions count only in a file without annotations. Other tasks are not labelled yet."""
    with document.at(""):
        records = document.json if isinstance(document.json, list) else [document.json]
        tasks = [_as_task(record) for record in records]
        for meta in (task["meta"] for task in tasks if isinstance(task.get("meta"), dict)):
            finder.declared.update(meta.get(CLASSES_KEY, ()))
        chosen = [_annotation(task) for task in tasks]
        if not any(chosen):
            chosen = [(task.get("predictions") or [None])[-1] for task in tasks]
        results = (item for found in chosen if found for item in found["result"])
        has_regions = any(
            "original_width" in item or "x" in item.get("value", ()) for item in results
        )
    entries: dict[str, Entry] = {}
    for count, (task, found) in enumerate(zip(tasks, chosen, strict=True), 1):
        if found:
            with document.at(f"task {count}"):
                image = _image(task["data"], document, finder)
                if has_regions:
                    entries[image] = _regions(image, found["result"], document)
                else:
                    labels = (x for item in found["result"] for x in _values(item, "choices"))
                    entries[image] = whole_image(image, *labels)
    if waiting := chosen.count(None):
        log.warning("Left out %d tasks of %s that are not labelled", waiting, document.name)
    if repeated := sum(len(_submitted(task)) > 1 for task in tasks):
        message = "%d tasks of %s have several annotations; took the ground truth, or the latest"
        log.warning(message, repeated, document.name)
    return list(entries.values())


def _as_task(record: Record) -> Record:
    """Bring JSON-MIN, and the single annotations of a target storage, to the full form."""
    if isinstance(record.get("task"), dict):
        return {"data": record["task"]["data"], "annotations": [record]}
    if "data" in record:
        return record
    regions = (item for value in record.values() if isinstance(value, list) for item in value)
    results = [{**item, "value": item} for item in regions if isinstance(item, dict)]
    if choice := record.get("choice"):
        results.append({"value": choice if isinstance(choice, dict) else {"choices": [choice]}})
    annotations = [{"result": results}] if record.get("annotation_id") else []
    return {"data": record, "annotations": annotations}


def _submitted(task: Record) -> list[Record]:
    annotations = task.get("annotations") or task.get("completions") or []
    return [item for item in annotations if not item.get("was_cancelled")]


def _annotation(task: Record) -> Record | None:
    def rank(item: Record) -> tuple[bool, str]:
        return bool(item.get("ground_truth")), str(item.get("updated_at", ""))

    return max(reversed(_submitted(task)), key=rank, default=None)


def _image(data: Record, document: Document, finder: Finder) -> str:
    texts = [value for value in data.values() if isinstance(value, str)]
    recorded = next((text for text in texts if is_image(text) or _SERVED.match(text)), None)
    recorded = data.get("image") or recorded or data["image"]
    served = _SERVED.match(recorded)
    name = unquote(served[1], errors="surrogateescape") if served else recorded
    # Local files are served from the root folder, unless the server was given another.
    source = data.get(SOURCE_KEY) or (f"/{name}" if "local-files" in recorded else None)
    is_embedded = name.startswith("data:")
    return finder.image(data[SOURCE_KEY] if is_embedded else name, document.path, source)


def _values(result: Record, ending: str) -> Iterator[str]:
    """Yield what a result lists under keys such as "labels" and "rectanglelabels"."""
    for key, values in result.get("value", {}).items():
        if key.endswith(ending):
            yield from values


def _regions(image: str, results: list[Record], document: Document) -> Entry:
    """A shape and its label are two results with one id, where two controls made them."""
    regions: dict[str | int, list[Record]] = {}
    for count, result in enumerate(results):
        if {"x", "points", "rle"} & result.get("value", {}).keys():
            regions.setdefault(result.get("id") or count, []).append(result)
    if not regions:
        return Entry(image, [])
    first = next(iter(regions.values()))[0]
    shape = stated_shape(first.get("original_height"), first.get("original_width"))
    if not (shape := shape or shape_if_readable(image)):
        return Entry(image, [], needs_image=document.name)
    marks, others = [], 0
    for parts in regions.values():
        if box := _box(parts[0]["value"], shape):
            labels = [x for key in ("labels", "choices") for p in parts for x in _values(p, key)]
            label = label_of(labels[0] if labels else UNNAMED)
            notes = (parts[0].get("meta") or {}).get("text") or ()
            difficult, truncated = (name in notes for name in FLAGS)
            box = with_next_heading(box, sum(n for n, t in HEADING_NOTES.items() if t in notes))
            marks.append(Mark(box, label, difficult, truncated, score=score_among(parts[0])))
        else:
            others += 1
    return Entry(image, marks, shape, others)


def _box(value: Record, shape: Shape) -> Box | None:
    def pixels(x: object, y: object) -> complex:
        return complex(number(x) * shape[1], number(y) * shape[0]) / 100

    if "rle" in value:
        raise ValueError("brush masks cannot be read; draw rectangles, ellipses or polygons")
    if "points" in value:
        points = [pixels(*point) for point in value["points"]]
        return from_outline([part for point in points for part in (point.real, point.imag)])
    point, angle = pixels(value["x"], value["y"]), number(value.get("rotation") or 0, "rotation")
    if "radiusX" in value:
        sides = 2 * pixels(value["radiusX"], value["radiusY"])
    elif "height" in value:
        sides = pixels(value["width"], value["height"])
        point += sides / 2 * cmath.rect(1, math.radians(angle))  # it rotates about its first corner
    else:
        return None  # a key point
    return from_centre(point.real, point.imag, sides.real, sides.imag, angle)
