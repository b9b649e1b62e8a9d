"""Writing labels or detections, as the native table or for other tools."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

from phm_dask.data.dataset import Dataset
from phm_dask.data.image import NamedArray
from phm_dask.errors import PhmError
from phm_dask.files import frames, output, paths
from phm_dask.files.formats import parquet
from phm_dask.files.formats.exports import Annotations, Export, Page, pages_of
from phm_dask.files.formats.external import coco, cvat, dota, label_studio_tasks, labelme, voc, yolo
from phm_dask.files.formats.sheets import write_rows
from phm_dask.files.formats.table import LABEL_COLUMNS
from phm_dask.files.permissions import refuse_inputs


class _Writer(NamedTuple):
    write: Callable[[str, Export], None]
    file_name: str = ""  # of a format that is one file, for when the output names a folder


_WRITERS = {
    "coco": _Writer(coco.write, "annotations.json"),
    "cvat": _Writer(cvat.write, "annotations.xml"),
    "dota": _Writer(dota.write),
    "label-studio": _Writer(label_studio_tasks.write, "tasks.json"),
    "labelme": _Writer(labelme.write),
    "voc": _Writer(voc.write),
    "yolo": _Writer(yolo.write),
    "yolo-obb": _Writer(yolo.write_oriented),
}
EXPORT_FORMATS = tuple(_WRITERS)

_TAGS = {"difficult": "difficult", "truncated": "truncated", "pose": "poses"}
_TYPES = {
    **dict.fromkeys(("image", "label", "pose"), "string"),
    **dict.fromkeys(("difficult", "truncated"), "int8"),
    "frame": "int64",
}


def check_output(path: paths.PathLike, format: str | None = None, overwrite: bool = False) -> str:
    """Refuse what `write_annotations` would, before any work. Return the absolute path to write."""
    path = output_path(path, format)
    output.refuse_existing(path, overwrite)
    return path


def output_path(path: paths.PathLike, format: str | None) -> str:
    """Check that a name suits a format, and return the absolute path of the file or folder."""
    path, ends_in_slash = paths.absolute(path), os.fspath(path).endswith(("/", os.sep))
    is_table, formats = paths.suffix(path) in (".csv", ".parquet"), ", ".join(EXPORT_FORMATS)
    if format is None and not is_table:
        problem = f"must end in .csv or .parquet, unless --format is one of {formats}"
        raise PhmError(f"{paths.redact(path)} {problem}")
    if format is not None and format not in _WRITERS:
        raise PhmError(f"the format is {format!r}, but must be one of {formats}")
    if format is not None and is_table:
        raise PhmError(f"{paths.redact(path)} names a native table, but the format is {format}")
    if format and _WRITERS[format].file_name and (ends_in_slash or paths.is_folder(path)):
        path = paths.join(path, _WRITERS[format].file_name)
    return path


def write_annotations(
    path: paths.PathLike,
    annotations: Annotations,
    format: str | None = None,
    *,
    overwrite: bool = False,
    labels: Iterable[str] = (),
) -> None:
    """Write labels or detections, as ``phm convert`` does.

    Parameters
    ----------
    path : path or URL
        Without a format, its extension chooses the native table in CSV or Parquet.
    annotations : Dataset, or images with their Detections as a mapping or as pairs
        Pairs go into a native table as they come, and so need not fit in memory.
    format : str, optional
        "coco", "cvat", "dota", "label-studio", "labelme", "voc", "yolo" or "yolo-obb".
    overwrite : bool
        Whether to replace earlier output.
    labels : iterable of str
        Classes to declare even if no object has them.
    """
    path = check_output(path, format, overwrite)
    if isinstance(annotations, Dataset) and (not format or _WRITERS[format].file_name):
        _refuse_arrays(annotations)
    with output.new_output(path, overwrite) as draft:
        if format:
            export = Export.of(annotations, labels)
            refuse_inputs(path, (page.image for page in export.pages))
            _WRITERS[format].write(draft, export)
        else:
            _write_table(draft, annotations)


def _refuse_arrays(dataset: Dataset) -> None:
    if array := next((item.image for item in dataset if isinstance(item.image, NamedArray)), None):
        folders = ", ".join(name for name, writer in _WRITERS.items() if not writer.file_name)
        problem = f"this format names image files, but {array} is an array"
        raise PhmError(f"{problem}; these formats write the images too: {folders}")


def _write_table(path: str, annotations: Annotations) -> None:
    extra = _tags_in_use(annotations) if isinstance(annotations, Dataset) else ["score"]
    columns = [*LABEL_COLUMNS, *extra]
    rows = (row for page in pages_of(annotations) for row in _rows(page, extra))
    if _has_frames(annotations):
        columns.append("frame")
        split = ((frames.split_frame(image), rest) for image, *rest in rows)
        rows = ((file, *rest, number) for (file, number), rest in split)
    if paths.suffix(path) == ".parquet":
        parquet.write(path, {column: _TYPES.get(column, "double") for column in columns}, rows)
    else:
        with output.new_file(path) as file:
            write_rows(file, chain([columns], rows))


def _has_frames(annotations: Annotations) -> bool:
    """Pairs are written as they come, so their frames keep whole names."""
    if isinstance(annotations, Dataset):
        return any(frames.is_frame(item.image) for item in annotations)
    return isinstance(annotations, Mapping) and any(map(frames.is_frame, annotations))


def _tags_in_use(dataset: Dataset) -> list[str]:
    """Labels gain a column only for the tags that some object has."""
    return [
        column
        for column, field in _TAGS.items()
        if any(any(getattr(item.objects, field)) for item in dataset)
    ]


def _rows(page: Page, extra: list[str]) -> Iterator[tuple[Any, ...]]:
    image, objects = paths.redact(page.image), page.objects
    if page.scores is None and not len(objects):
        yield image, *[None] * (len(LABEL_COLUMNS) - 1 + len(extra))
    values = {
        "score": page.scores,
        "difficult": objects.difficult.astype(int),
        "truncated": objects.truncated.astype(int),
        "pose": objects.poses,
    }
    columns: list[Any] = [objects.labels, *objects.boxes.T, *(values[name] for name in extra)]
    for row in zip(*(column.tolist() for column in columns), strict=True):
        yield image, *row
