"""Fitting labels to the image as it is shown, where their file states the size they are for."""

import logging
import math

from phm_dask.errors import PhmError
from phm_dask.files import paths
from phm_dask.files.formats.marks import Box, Entry, Shape
from phm_dask.files.images import exif_orientation, image_shape

# For the EXIF orientations that swap the sides: whether x and y then run backwards.
_BACKWARDS = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}

log = logging.getLogger("phm_dask")


def shape_if_readable(image: str) -> Shape | None:
    """Whoever needs the pixels reports a missing or damaged image."""
    try:
        return image_shape(image)
    except PhmError:
        return None


def fitted_to_images(entries: list[Entry]) -> list[Entry]:
    """Follow EXIF rotation and even resizing, and refuse any other change of size."""
    images = list(dict.fromkeys(entry.image for entry in entries if entry.shape and entry.marks))
    shapes = dict(zip(images, paths.map_files(shape_if_readable, images), strict=True))
    result, changed, refused = [], [], []
    for entry in entries:
        shape, stated = shapes.get(entry.image), entry.shape
        if shape and stated and shape != stated:
            sizes = f"{shape[1]}×{shape[0]}, but was labelled at {stated[1]}×{stated[0]}"
            difference = f"{paths.redact(entry.image)} is {sizes}"
            boxes = _fitted(entry, stated, shape)
            if boxes is None:
                refused.append(difference)
                continue
            marks = [mark._replace(box=box) for mark, box in zip(entry.marks, boxes, strict=True)]
            changed += [difference] if marks != entry.marks else []
            entry = entry._replace(marks=marks, shape=shape)
        result.append(entry)
    if refused:
        more = f" ({len(refused) - 1:,} more images differ too)" if refused[1:] else ""
        raise PhmError(
            f"{refused[0]}, which is another aspect ratio, so its boxes cannot be placed{more}; "
            "use the images that were labelled, or correct the sizes in the labels"
        )
    if changed:
        message = "Fitted the boxes of %d resized or EXIF-rotated images; for example, %s"
        log.info(message, len(changed), changed[0])
    return result


def _fitted(entry: Entry, stated: Shape, shape: Shape) -> list[Box] | None:
    """Boxes that lie beyond the stated size show that it is not the one that they were drawn at."""
    boxes = [mark.box for mark in entry.marks]
    if _is_same_ratio(stated, shape):
        is_stale = not _lie_within(boxes, stated) and _lie_within(boxes, shape)
        return boxes if is_stale else [_scaled(box, stated, shape) for box in boxes]
    swapped = stated[1], stated[0]
    backwards = _BACKWARDS.get(exif_orientation(entry.image))
    if backwards is None or not _is_same_ratio(swapped, shape):
        return None
    if _lie_within(boxes, stated):  # else the tool showed the rotated image, and stated the other
        boxes = [_exif_rotated(box, backwards, swapped) for box in boxes]
    return [_scaled(box, swapped, shape) for box in boxes]


def _is_same_ratio(a: Shape, b: Shape) -> bool:
    """Resizing rounds the smaller image's second side up or down."""
    (height, width), (large_height, large_width) = sorted((a, b))
    return abs(width * large_height - height * large_width) <= max(large_height, large_width)


def _lie_within(boxes: list[Box], shape: Shape) -> bool:
    return all(box[0] <= shape[1] and box[1] <= shape[0] for box in boxes)


def _scaled(box: Box, before: Shape, after: Shape) -> Box:
    """The two factors differ only by rounding, so the angle stays."""
    x, y = after[1] / before[1], after[0] / before[0]
    along = math.cos(math.radians(box[4])) ** 2 * (x - y)
    return box[0] * x, box[1] * y, box[2] * (y + along), box[3] * (x - along), box[4]


def _exif_rotated(box: Box, backwards: tuple[bool, bool], shape: Shape) -> Box:
    """An angle counts from the image's own x axis, so an axis-aligned box keeps the angle 0."""
    y, x, height, width, angle = box
    if angle:
        dx = math.sin(math.radians(angle)) * (-1 if backwards[0] else 1)
        dy = math.cos(math.radians(angle)) * (-1 if backwards[1] else 1)
        width, height, angle = height, width, math.degrees(math.atan2(dy, dx))
    x, y = shape[1] - x if backwards[0] else x, shape[0] - y if backwards[1] else y
    return x, y, width, height, angle
