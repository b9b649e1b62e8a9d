"""YOLO text files: a class number, and then a box, four corners or an outline, all normalised."""

import re
from pathlib import Path

import numpy as np
import yaml

from phm_dask.files import output
from phm_dask.files.formats.documents import Document, number
from phm_dask.files.formats.exports import Export
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import Box, Entry, Mark, from_centre, from_outline
from phm_dask.files.formats.sizes import shape_if_readable
from phm_dask.files.formats.yolo_lines import splitter
from phm_dask.files.formats.yolo_project import nearest_project
from phm_dask.files.missing import require_images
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
    """Write YOLO-OBB: images/train, labels/train and data.yaml."""
    numbers = {label: count for count, label in enumerate(export.labels)}
    shapes = export.shapes
    require_images(p.image for p, shape in zip(export.pages, shapes, strict=True) if not all(shape))
    with output.new_folder(path) as folder:
        Path(folder, "labels/train").mkdir(parents=True)
        stems = export.copy_images(Path(folder, "images/train"))
        for page, stem, shape in zip(export.pages, stems, shapes, strict=True):
            outlines = corners(page.objects.boxes) / shape[::-1]
            text = "".join(
                f"{numbers[label]} {' '.join(f'{v:.8f}' for v in points.ravel())}\n"
                for label, points in zip(page.objects.labels, outlines, strict=True)
            )
            Path(folder, "labels/train", f"{stem}.txt").write_text(text)
        names = dict(enumerate(export.labels))
        project = {"train": "images/train", "val": "images/train", "names": names}
        text = yaml.safe_dump(project, sort_keys=False, allow_unicode=True)
        Path(folder, "data.yaml").write_text(text, "utf-8")
