"""YOLO text files: a class number, and then a box, four corners or an outline, all normalised."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import yaml

from phm_dask.files import output
from phm_dask.files.formats.documents import Document, number
from phm_dask.files.formats.exports import Export, Page
from phm_dask.files.formats.external.yolo_lines import splitter
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import Box, Entry, Mark, Shape, from_centre, from_outline
from phm_dask.files.formats.sizes import shape_if_readable
from phm_dask.files.formats.yolo_project import nearest_project
from phm_dask.geometry.boxes import corners

_OBJECT = re.compile(r"\d+(\.0*)?(\s+[-+]?\d*[.,]?\d+\S*){3}")
_OF_A_RUN = re.compile(r"\bruns[/\\].+[/\\]labels[/\\]")  # where Ultralytics saves predictions
_MAX_CENTRE = 2.0  # corners may lie outside the image, but a centre this far out is in pixels


def recognises(document: Document) -> bool:
    return document.suffix == ".txt" and any(_OBJECT.match(text) for _, text in document.lines())


def read(document: Document, finder: Finder) -> list[Entry]:
    image = finder.only_image(document.path)
    if (shape := shape_if_readable(image)) is None:
        return [Entry(image, [], needs_image=document.path)]
    project, labels, rows = nearest_project(document.folder, finder), {}, []
    for line, text in document.lines():
        with document.at(line):
            first, *words = text.partition("#")[0].split()
            labels[line] = project.label(number(first, "the class number"))
            rows.append([number(word) for word in words])
    split, marks, doubt = splitter(rows, project.key_point_values), [], ""
    for (line, label), row in zip(labels.items(), rows, strict=True):
        with document.at(line):
            coordinates, score = split(row)
            marks.append(Mark(_box(coordinates, shape[1], shape[0]), label, score=score))
        if len(row) == 5 and not _OF_A_RUN.search(document.path):
            problem = "the sixth number may be a confidence, a track's number or an angle"
            doubt = doubt or str(document.error(problem, line))
    return [Entry(image, marks, doubt=doubt)]


def _box(values: list[float], width: int, height: int) -> Box:
    if len(values) < 4 or len(values) % 2:
        raise ValueError(f"the class is followed by {len(values)} numbers, but a box has 4 or 8")
    points = np.reshape(values, (-1, 2)) * (width, height)
    box = from_centre(*points.ravel()) if len(values) == 4 else from_outline(points)
    if max(abs(box[0]) / width, abs(box[1]) / height) > _MAX_CENTRE:
        raise ValueError(
            "YOLO coordinates are shares of the image's sides, but these are far above 1"
        )
    return box


def write(path: str, export: Export) -> None:
    """Write axis-aligned boxes, clipped because Ultralytics skips an image with a share above 1."""

    def centres_and_sides(page: Page, shape: Shape) -> np.ndarray:
        first, last = np.hsplit(page.extents(shape), 2)
        return np.stack([(first + last) / 2, last - first], axis=1)

    _write(path, export, centres_and_sides)


def write_oriented(path: str, export: Export) -> None:
    """Write the four corners of YOLO-OBB."""
    _write(path, export, lambda page, _: corners(page.objects.boxes))


def _write(path: str, export: Export, pairs_of: Callable[[Page, Shape], np.ndarray]) -> None:
    """Write images/train, labels/train and data.yaml, given each object's x, y pairs in pixels."""
    numbers = {label: count for count, label in enumerate(export.labels)}
    export.require_shapes()
    with output.new_folder(path) as folder:
        Path(folder, "labels/train").mkdir(parents=True)
        for page, copy in export.copy_images(Path(folder, "images/train")):
            shape = export.shapes[page.image]
            shares = pairs_of(page, shape) / shape[::-1]
            text = "".join(
                f"{numbers[label]} {' '.join(f'{v:.8f}' for v in pairs.ravel())}\n"
                for label, pairs in zip(page.objects.labels, shares, strict=True)
            )
            Path(folder, "labels/train", f"{copy.stem}.txt").write_text(text)
        names = dict(enumerate(export.labels))
        project = {"train": "images/train", "val": "images/train", "names": names}
        text = yaml.safe_dump(project, sort_keys=False, allow_unicode=True)
        Path(folder, "data.yaml").write_text(text, "utf-8")
