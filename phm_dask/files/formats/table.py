"""Tables of boxes or of image labels: the native one, and the CSV files of other tools."""

import logging
import math
import os
from collections.abc import Callable
from functools import cache
from itertools import islice
from typing import NamedTuple

from phm_dask.files import paths
from phm_dask.files.formats.class_folders import whole_image
from phm_dask.files.formats.documents import Document, flag
from phm_dask.files.formats.finder import Finder, is_absolute, with_slashes
from phm_dask.files.formats.marks import (
    FLAGS,
    UNNAMED,
    Box,
    Entry,
    Mark,
    from_centre,
    from_corners,
    from_outline,
    from_top_left,
    label_of,
    stated_shape,
)
from phm_dask.files.formats.sheets import Row, Sheet, sheet_of
from phm_dask.files.formats.sizes import shape_if_readable
from phm_dask.files.formats.table_columns import LABEL_COLUMNS as LABEL_COLUMNS
from phm_dask.files.formats.table_columns import Layout, has_coordinates
from phm_dask.files.images import is_image

_MAX_SHARE = 1.5  # a box may reach beyond the image's edge
_BESIDE_IMAGE_LABELS = {"id", "index", "unnamed0", "source"}  # which can hold no box or class
_SAMPLED_ROWS = 100

log = logging.getLogger("phm_dask")


class _Object(NamedTuple):
    """A row's coordinates, whose unit only the whole table tells, and the rest of its mark."""

    place: int | str
    values: list[float]
    angle: float
    mark: Mark


def recognises(document: Document) -> bool:
    """A header with a few coordinates is enough, so that the error can name the others."""
    if (sheet := sheet_of(document)) is None:
        return False
    layout = Layout.of(sheet.columns)
    has_boxes = layout.geometry is not None or has_coordinates(sheet.columns)
    return has_boxes or _has_image_labels(sheet, layout)


def has_scores(document: Document) -> bool:
    sheet = sheet_of(document)
    return sheet is not None and Layout.of(sheet.columns).has_scores


def holds_results(document: Document) -> bool:
    """Tell whether a table is as our own commands write them: detections, or images' scores."""
    layout = Layout.of(sheet.columns if (sheet := sheet_of(document)) else ())
    return layout.has_scores and (layout.is_native or layout.geometry is None)


def read(document: Document, finder: Finder) -> list[Entry]:
    sheet = sheet_of(document)
    assert sheet is not None
    layout = Layout.of(sheet.columns)
    if layout.geometry or has_coordinates(sheet.columns):
        sheet.require([*layout.lacks, *layout.roles.values(), *layout.coordinates])
    locate = _locator(document, finder, layout.is_native)
    entries: dict[str, Entry] = {}
    objects: dict[str, list[_Object]] = {}
    labels: dict[str, set[str]] = {}
    for place, row in sheet.rows():
        with document.at(place):
            cells = {role: row[column] for role, column in layout.roles.items()}
            image = locate(sheet.text(cells["image"]))
            if image not in entries:
                _refuse_stray_row(row, image)
                shape = stated_shape(cells.get("image height"), cells.get("image width"))
                entries[image] = Entry(image, [], shape, part=cells.get("part", ""))
            if layout.geometry is None:
                labels.setdefault(image, set()).update(_image_labels(sheet, layout, row))
            elif cells.get("label") or any(row[column] for column in layout.coordinates):
                objects.setdefault(image, []).append(_object(sheet, layout, place, row, cells))
    if layout.geometry:
        return _with_boxes(sheet, layout, entries, objects)
    log.info("%s has no boxes, so each label stands for its whole image", document.name)
    whole = paths.map_files(lambda image: whole_image(image, *sorted(labels[image])), [*labels])
    return [entry._replace(part=entries[entry.image].part) for entry in whole]


def _locator(document: Document, finder: Finder, is_native: bool) -> Callable[[str], str]:
    """The native table's relative paths are taken as written; other tools' are looked for."""

    @cache
    def locate(recorded: str) -> str:
        if not recorded:
            raise ValueError("the row names no image")
        if not is_native:
            return finder.image(recorded, document.path)
        recorded = with_slashes(recorded)
        path = paths.resolve(document.folder, recorded)
        if os.path.exists(path) or paths.is_url(recorded):
            return path
        if is_absolute(recorded):
            return finder.moved(recorded, document.path) or recorded
        return path if paths.is_url(path) else finder.respelt(path)

    return locate


def _refuse_stray_row(row: Row, image: str) -> None:
    cells = [cell for cell in row.values() if cell]
    if len(cells) == 1 and not (is_image(image) or paths.is_url(cells[0]) or paths.exists(image)):
        raise ValueError(f"{cells[0][:40]!r} is neither a row of labels nor an image's name")


def _has_image_labels(sheet: Sheet, layout: Layout) -> bool:
    """Any unknown column may hold boxes, which must not be passed over."""
    if "image" not in layout.roles or layout.has_scores:
        return False
    if "label" in layout.roles:
        return set(layout.others) <= _BESIDE_IMAGE_LABELS
    rows = (row for _, row in islice(sheet.rows(), _SAMPLED_ROWS))
    cells = {row[column].lower() for row in rows for column in _class_columns(sheet, layout)}
    return any(cells) and cells <= {"", "0", "1", "0.0", "1.0", "true", "false"}


def _class_columns(sheet: Sheet, layout: Layout) -> list[str]:
    """A class may have any name, such as "pose". Roboflow has a column for images without one."""
    taken = {layout.roles["image"], layout.roles.get("part"), "", "unlabeled"}
    return [name for name in sheet.columns if name not in taken | _BESIDE_IMAGE_LABELS]


def _image_labels(sheet: Sheet, layout: Layout, row: Row) -> list[str]:
    if "label" not in layout.roles:
        columns = _class_columns(sheet, layout)
        return [label_of(sheet.title(name)) for name in columns if flag(row[name], name)]
    label = sheet.text(row[layout.roles["label"]])
    is_denied = layout.is_open_images and sheet.number(row, "confidence") == 0
    return [label_of(label)] if label and not is_denied else []


def _object(sheet: Sheet, layout: Layout, place: int | str, row: Row, cells: Row) -> _Object:
    def number(role: str) -> float:
        return sheet.number(row, layout.roles[role])

    values = [sheet.number(row, column) for column in layout.coordinates]
    unit = layout.angle_unit
    angle = 0.0 if unit is None else number(unit)
    difficult, truncated = (
        cells.get(name) != "-1" and flag(cells.get(name), name)  # Open Images: not known
        for name in FLAGS
    )
    mark = Mark(
        (0.0, 0.0, 0.0, 0.0, 0.0),
        label_of(sheet.text(cells.get("label", UNNAMED))),
        difficult,
        truncated,
        cells.get("pose", "").lower(),
        (number("score") if cells["score"] else math.nan) if layout.has_scores else None,
    )
    return _Object(place, values, math.degrees(angle) if unit == "radians" else angle, mark)


def _with_boxes(
    sheet: Sheet, layout: Layout, entries: dict[str, Entry], objects: dict[str, list[_Object]]
) -> list[Entry]:
    every = [item for own in objects.values() for item in own]
    _question_conventions(sheet, layout, every)
    is_small = all(abs(value) <= _MAX_SHARE for item in every for value in item.values)
    in_shares = is_small and any(value % 1 for item in every for value in item.values)
    images = list(objects) if in_shares else []
    shapes = dict(zip(images, paths.map_files(shape_if_readable, images), strict=True))
    for image, own in objects.items():
        shape = (shapes[image] or entries[image].shape) if in_shares else (1, 1)
        if shape is None:
            entries[image] = entries[image]._replace(needs_image=sheet.document.name)
            continue
        if in_shares:
            entries[image] = entries[image]._replace(shape=shape)
        for item in own:
            with sheet.document.at(item.place):
                values = [value * shape[1 - axis % 2] for axis, value in enumerate(item.values)]
                box = _box(sheet, layout, values, item.angle)
            entries[image].marks.append(item.mark._replace(box=box))
    return list(entries.values())


def _question_conventions(sheet: Sheet, layout: Layout, objects: list[_Object]) -> None:
    """Speak up where tools give one column name two meanings."""
    if layout.angle_unit == "rotation" and layout.geometry != "outline":
        name = layout.roles["rotation"]
        angles = [item.angle for item in objects]
        if any(angle % 1 for angle in angles) and max(map(abs, angles)) <= 2 * math.pi:
            problem = f"{name} may be in degrees or radians; name it angle or angle_rad"
            raise sheet.document.error(problem)
    if layout.geometry == "x y":
        point = "centre" if layout.angle_unit else "top-left corner"
        message = "Read x and y in %s as each box's %s; to be sure, name them cx,cy or left,top"
        log.warning(message, sheet.document.name, point)


def _box(sheet: Sheet, layout: Layout, values: list[float], angle: float) -> Box:
    if layout.geometry == "outline":
        return from_outline(values)
    x, y, a, b = values
    if layout.geometry == "corners":
        if not sheet.has_header and (a < x or b < y):
            raise ValueError("these are not xmin,ymin,xmax,ymax; add a header that names them")
        return from_corners(x, y, a, b, angle)
    if layout.geometry == "centre" or (layout.geometry == "x y" and layout.angle_unit):
        return from_centre(x, y, a, b, angle)
    return from_top_left(x, y, a, b, angle)
