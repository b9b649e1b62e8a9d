"""Checks that labels were drawn on the image as it is shown."""

import logging

import numpy as np

from phm_dask.errors import PhmError
from phm_dask.files import paths
from phm_dask.files.formats.marks import Entry, Mark
from phm_dask.files.images import exif_orientation, image_shape

# For the EXIF orientations that swap the sides: whether x and y then run backwards.
_BACKWARDS = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}

log = logging.getLogger("phm_dask")


def in_upright_frames(entries: list[Entry]) -> list[Entry]:
    """Turn the labels of tools that ignored EXIF rotation, and name other sizes that disagree."""
    images = [entry.image for entry in entries if entry.shape and entry.marks]
    shapes = dict(zip(images, paths.map_files(_shape_if_readable, images), strict=True))
    result, turned, differing = [], [], []
    for entry in entries:
        shape, stated = shapes.get(entry.image), entry.shape
        if shape and stated and shape != stated:
            if _is_sideways(entry, shape):
                backwards = _BACKWARDS[exif_orientation(entry.image)]
                entry = entry._replace(marks=[_upright(m, backwards, shape) for m in entry.marks])
                turned.append(paths.redact(entry.image))
            else:
                sizes = f"{shape[1]}×{shape[0]}, but was labelled at {stated[1]}×{stated[0]}"
                differing.append(f"{paths.redact(entry.image)} is {sizes}")
        result.append(entry)
    if turned:
        message = (
            "Turned the boxes of %d images that were labelled before EXIF rotation, such as %s"
        )
        log.info(message, len(turned), turned[0])
    if differing:
        message = "%d images differ in size from what their labels state, so check their boxes: %s"
        log.warning(message, len(differing), differing[0])
    return result


def _shape_if_readable(image: str) -> tuple[int, int] | None:
    """Whoever needs the pixels reports a missing or damaged image."""
    try:
        return image_shape(image)
    except PhmError:
        return None


def _is_sideways(entry: Entry, shape: tuple[int, int]) -> bool:
    """Some tools state the stored size but label the upright image; their boxes give that away."""
    if entry.shape != shape[::-1] or exif_orientation(entry.image) not in _BACKWARDS:
        return False
    centres = np.array([mark.box[:2] for mark in entry.marks])
    return bool((centres <= shape).all())


def _upright(mark: Mark, backwards: tuple[bool, bool], shape: tuple[int, int]) -> Mark:
    """An angle counts from the image's own x axis, so an upright box stays upright."""
    y, x, height, width, angle = mark.box
    if angle:
        heading = np.exp(1j * np.radians(angle))
        dx, dy = np.where(backwards, -1, 1) * (heading.imag, heading.real)
        width, height, angle = height, width, float(np.degrees(np.arctan2(dy, dx)))
    x, y = shape[1] - x if backwards[0] else x, shape[0] - y if backwards[1] else y
    return mark._replace(box=(x, y, width, height, angle))
