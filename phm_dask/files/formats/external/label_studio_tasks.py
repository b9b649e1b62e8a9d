"""Writing the tasks that Label Studio imports: detections as predictions, labels as annotations."""

import base64
import json
import logging
import math
import os
from urllib.parse import quote
from xml.sax.saxutils import quoteattr

import numpy as np
import PIL.Image

from phm_dask.data.image import Source
from phm_dask.files import output, paths
from phm_dask.files.bands import MAX_PIXELS
from phm_dask.files.decoding import encode
from phm_dask.files.formats.documents import Record
from phm_dask.files.formats.exports import Export, Page
from phm_dask.files.formats.external.label_studio import CLASSES_KEY, HEADING_NOTES, SOURCE_KEY
from phm_dask.files.formats.marks import Box, Shape, with_next_heading
from phm_dask.files.images import read_rgb
from phm_dask.files.permissions import is_within
from phm_dask.geometry.boxes import corners

_BROWSERS_SHOW = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".avif")
_SERVER_FETCHES = ("http://", "https://", "s3://", "gs://")
_PREVIEW_SIDE = 2560  # about 1 MB a photograph; Label Studio imports 250 MB at once
_ROOT_VARIABLE = "LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT"


def write(path: str, export: Export) -> None:
    export.require_shapes()
    with output.new_file(path) as file:
        file.write(b"[")
        for count, (page, _, shape) in enumerate(export.described()):
            meta = {"written_by": "phm_dask", **({} if count else {CLASSES_KEY: export.labels})}
            is_readable = page.image not in export.absent and math.prod(shape) <= MAX_PIXELS
            needs_preview = is_readable and not _is_shown(page.image)
            shown = _preview(page.source) if needs_preview else _address(page.image)
            data = {"image": shown, SOURCE_KEY: paths.redact(page.image)}
            task = {"meta": meta, "data": data, **_regions(page, shape)}
            file.write((b",\n" if count else b"\n") + json.dumps(task).encode())
        file.write(b"\n]\n")
    logging.getLogger("phm_dask").info("The project's labeling interface: %s", _interface(export))


def _interface(export: Export) -> str:
    """The names are those of Label Studio's own template for boxes."""
    labels = "".join(f"<Label value={quoteattr(label)}/>" for label in export.labels)
    control = f'<RectangleLabels name="label" toName="image">{labels}</RectangleLabels>'
    return f'<View><Image name="image" value="$image"/>{control}</View>'


def _is_shown(image: str) -> bool:
    is_reachable = not paths.is_url(image) or image.startswith(_SERVER_FETCHES)
    return is_reachable and paths.suffix(image) in _BROWSERS_SHOW


def _preview(image: Source) -> str:
    """Put an image into its task. Boxes are percentages, so they fit a smaller copy too."""
    preview = PIL.Image.fromarray(read_rgb(image))
    preview.thumbnail((_PREVIEW_SIDE, _PREVIEW_SIDE))
    encoded = base64.b64encode(encode(np.asarray(preview), ".jpg"))
    return f"data:image/jpeg;base64,{encoded.decode()}"


def _address(image: str) -> str:
    if paths.is_url(image):
        return paths.redact(image)
    root = os.environ.get(_ROOT_VARIABLE)
    below = os.path.splitdrive(image)[1]
    if root and is_within(image, root):
        below = os.path.relpath(os.path.realpath(image), os.path.realpath(root))
    return f"/data/local-files/?d={quote(os.fsencode(below.replace(os.sep, '/').lstrip('/')))}"


def _regions(page: Page, shape: Shape) -> Record:
    results = [_result(page, row, shape) for row in range(len(page.objects))]
    if page.scores is None:
        return {"annotations": [{"result": results}]}
    # Label Studio sorts tasks by this, so that the doubtful ones can be reviewed first.
    score = float(page.scores.mean()) if results else 0.0
    return {"predictions": [{"model_version": "phm_dask", "score": score, "result": results}]}


def _result(page: Page, row: int, shape: Shape) -> Record:
    """Label Studio rejects a prediction above 100%, so it may have to start at another corner."""
    box: Box = tuple(page.objects.boxes[row].tolist())
    for quarters in (0, 1, 2, 3, 0):
        value = _percentages(with_next_heading(box, -quarters), shape)
        if page.scores is None or max(value.values()) <= 100:
            break
    notes = page.flags(row) + ([HEADING_NOTES[quarters]] if quarters else [])
    value["rotation"] = (box[4] - 90 * quarters) % 360
    return {
        "id": f"phm{row}",
        "type": "rectanglelabels",
        "from_name": "label",
        "to_name": "image",
        "original_width": shape[1],
        "original_height": shape[0],
        "image_rotation": 0,
        "value": {**value, "rectanglelabels": [str(page.objects.labels[row])]},
        **({"meta": {"text": notes}} if notes else {}),
        **page.score(row),
    }


def _percentages(box: Box, shape: Shape) -> dict[str, float]:
    """A rectangle rotates about its first corner."""
    pairs = np.array([corners(np.array([box]))[0, 0], box[2:4]]) / shape[::-1] * 100
    return dict(zip(("x", "y", "width", "height"), pairs.ravel().tolist(), strict=True))
