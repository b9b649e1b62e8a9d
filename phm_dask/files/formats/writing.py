"""Writing labels or detections, as the native table or for other tools."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from phm_dask.errors import PhmError
from phm_dask.files import output, paths
from phm_dask.files.formats import coco, cvat, dota, parquet, yolo
from phm_dask.files.formats.exports import Annotations, Export, Page, pages_of
from phm_dask.files.formats.sheets import write_rows
from phm_dask.files.formats.table import LABEL_COLUMNS
from phm_dask.geometry.dataset import Dataset

# Each format's writer, and the file that it writes when the output is named like a folder.
_WRITERS = {
    "coco": (coco.write, "annotations.json"),
    "cvat": (cvat.write, "annotations.xml"),
    "dota": (dota.write, None),
    "yolo-obb": (yolo.write, None),
}
EXPORT_FORMATS = tuple(_WRITERS)

_TAGS = {"difficult": "difficult", "truncated": "truncated", "pose": "poses"}
_TYPES = {
    **dict.fromkeys(("image", "label", "pose"), "string"),
    **dict.fromkeys(("difficult", "truncated"), "int8"),
}


def check_output(path: paths.PathLike, format: str | None = None, overwrite: bool = False) -> str:
    """Refuse what `write_annotations` would, before any work. Return the absolute path to write."""
    path = paths.absolute(path)
    if format is None and paths.suffix(path) not in (".csv", ".parquet"):
        raise PhmError(
            f"{paths.redact(path)} must end in .csv or .parquet, "
            f"unless --format is one of {', '.join(EXPORT_FORMATS)}"
        )
    if format is not None and format not in _WRITERS:
        raise PhmError(f"the format is {format!r}, but must be one of {', '.join(EXPORT_FORMATS)}")
    usual_name = _WRITERS[format][1] if format else None
    if usual_name and not paths.suffix(path):
        path = paths.join(path, usual_name)
    output.refuse_existing(path, overwrite)
    if usual_name is None and (format or paths.suffix(path) == ".parquet"):
        own = {"dota": ("images", "labelTxt", "class-names.tsv")}.get(format or "")
        own = own or (("images", "labels", "data.yaml") if format else ("*.parquet", "_*"))
        output.refuse_foreign(path, own)
    return path


def write_annotations(
    path: paths.PathLike,
    annotations: Annotations,
    format: str | None = None,
    *,
    overwrite: bool = False,
    labels: Iterable[str] = (),
) -> None:
    """Write a `Dataset`, or each image's `Detections` as a mapping or as pairs.

    Without a format, the extension chooses the native table in CSV or Parquet, and pairs are
    written as they come. ``labels`` names classes to declare even if no object has them.
    """
    path = check_output(path, format, overwrite)
    if format:
        export = Export.of(annotations, labels)
        if _WRITERS[format][1] is None:
            _refuse_replacing_images(path, export)
        _WRITERS[format][0](path, export)
        return
    extra = _tags_in_use(annotations) if isinstance(annotations, Dataset) else ["score"]
    columns = [*LABEL_COLUMNS, *extra]
    rows = (row for page in pages_of(annotations) for row in _rows(page, extra))
    if paths.suffix(path) == ".parquet":
        parquet.write(path, {column: _TYPES.get(column, "double") for column in columns}, rows)
    else:
        with output.new_file(path) as file:
            write_rows(file, chain([columns], rows))


def _refuse_replacing_images(folder: str, export: Export) -> None:
    if any(page.image.replace("\\", "/").startswith(f"{folder}/") for page in export.pages):
        raise PhmError(f"{paths.redact(folder)} holds the images themselves; write somewhere else")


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
