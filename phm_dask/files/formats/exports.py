"""What every writer starts from: labels or detections in one form, and names for their images."""

import logging
import os
import posixpath
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Self

import numpy as np

from phm_dask.data.dataset import Dataset, Objects
from phm_dask.data.detections import Detections
from phm_dask.data.image import NamedArray, Source
from phm_dask.errors import PhmError
from phm_dask.files import paths
from phm_dask.files.formats.marks import FLAGS, DescribedImage, Shape, require_all_labels
from phm_dask.files.images import image_shape, read_rgb, write_picture
from phm_dask.files.missing import missing_images, require_images
from phm_dask.geometry.boxes import Boxes, axis_aligned, corners

Annotations = Dataset | Mapping[str, Detections] | Iterable[tuple[Source, Detections]]

# Labelling tools and every version of Ultralytics read these, and pass over others, such as HEIC.
_WIDELY_READ = (".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
_OTHER_JPEG = (".jfif", ".jpe")


@dataclass(frozen=True)
class Page:
    """One image's objects. Labels have no scores."""

    source: Source
    objects: Objects
    axis_aligned_boxes: Boxes
    scores: np.ndarray | None
    stated_shape: Shape | None = None

    @property
    def image(self) -> str:
        return str(self.source)

    def flags(self, row: int) -> list[str]:
        return [name for name in FLAGS if getattr(self.objects, name)[row]]

    def score(self, row: int) -> dict[str, float]:
        """The key to add to an object's record, if it has a score."""
        return {} if self.scores is None else {"score": float(self.scores[row])}

    def extents(self, shape: Shape) -> np.ndarray:
        """Return each object's left, top, right and bottom, within an image whose size is known."""
        ends = corners(self.axis_aligned_boxes)[:, ::2]
        return (ends.clip(0, shape[::-1]) if all(shape) else ends).reshape(-1, 4)


def pages_of(annotations: Annotations) -> Iterator[Page]:
    if isinstance(annotations, Dataset):
        require_all_labels(annotations)
        for item in annotations:
            shape = item.shape if isinstance(item, DescribedImage) else None
            yield Page(item.image, item.objects, axis_aligned(item.objects.boxes), None, shape)
        return
    pairs = annotations.items() if isinstance(annotations, Mapping) else annotations
    for pair in pairs if isinstance(pairs, Iterable) else [pairs]:
        match pair:
            case (str() | os.PathLike() | NamedArray() as image, Detections() as found):
                source = image if isinstance(image, NamedArray) else paths.absolute(image)
                objects = Objects.of(found.boxes, found.labels)
                yield Page(source, objects, found.axis_aligned_boxes, found.scores)
            case _:
                wanted = "a Dataset, or images with their Detections as a mapping or as pairs"
                raise PhmError(f"cannot write this {type(annotations).__name__}; give {wanted}")


def is_converted(image: Source) -> bool:
    """Tell whether an exported folder holds an image as a new PNG, and not as the same bytes."""
    return not isinstance(image, str) or paths.suffix(image) not in (*_WIDELY_READ, *_OTHER_JPEG)


def distinct(names: Iterable[str]) -> list[str]:
    """Number the names that repeat, even by case alone."""
    taken: dict[str, str] = {}
    counts: dict[str, int] = {}
    for name in names:
        candidate = name
        while candidate.casefold() in taken:
            counts[name] = counts.get(name, 1) + 1
            candidate = f"{name}-{counts[name]}"
        taken[candidate.casefold()] = candidate
    return list(taken.values())


@dataclass(frozen=True)
class Export:
    """Images and labels in sorted order, so that two exports of one set get the same ids."""

    pages: list[Page]
    labels: list[str]

    @classmethod
    def of(cls, annotations: Annotations, labels: Iterable[str] = ()) -> Self:
        pages = sorted(pages_of(annotations), key=lambda page: paths.redact(page.image))
        used = (str(label) for page in pages for label in page.objects.labels)
        return cls(pages, sorted({*labels, *used}))

    @property
    def names(self) -> list[str]:
        """Each image's path below the folder that holds them all, as labelling tools show it."""
        plain = [_plain_path(page.image) for page in self.pages]
        folders = zip(*(path.split("/")[:-1] for path in plain), strict=False)
        root = "/".join(names[0] for names in takewhile(lambda names: len({*names}) == 1, folders))
        return [path.removeprefix(root).lstrip("/") for path in plain]

    @cached_property
    def absent(self) -> set[str]:
        """The missing images, whose labels are written all the same."""
        missing = missing_images(page.source for page in self.pages)
        if missing:
            message = "Images that are missing: %d, such as %s. Their labels are written even so"
            logging.getLogger("phm_dask").warning(message, len(missing), paths.redact(missing[0]))
        return set(missing)

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        """Each image's height and width. A missing one has those that were stated, or zeros."""
        present = {page.image: page.source for page in self.pages if page.image not in self.absent}
        read = paths.map_files(lambda image: image_shape(present[image]), list(present))
        known = dict(zip(present, read, strict=True))
        return {p.image: known.get(p.image) or p.stated_shape or (0, 0) for p in self.pages}

    def require_shapes(self) -> None:
        """A format whose coordinates are shares of the sides cannot do without them."""
        require_images(image for image, shape in self.shapes.items() if not all(shape))

    def described(self) -> Iterator[tuple[Page, str, Shape]]:
        for page, name in zip(self.pages, self.names, strict=True):
            yield page, name, self.shapes[page.image]

    def copy_images(self, folder: Path) -> list[tuple[Page, Path]]:
        """Copy the images into one folder, under distinct stems. Return each page with its copy."""
        folder.mkdir(parents=True, exist_ok=True)
        stems = distinct(_flat(posixpath.splitext(name)[0]) for name in self.names)
        copies = [
            (page, folder / (stem + _suffix_of_copy(page.source)))
            for page, stem in zip(self.pages, stems, strict=True)
        ]
        for page, copy in copies:
            if page.image not in self.absent:
                _copy(page.source, copy)
        return copies

    def write_labels(self, file: Path) -> None:
        """List the classes, one a line, as labelling tools take them."""
        file.write_text("".join(f"{label}\n" for label in self.labels), "utf-8")


def _plain_path(image: str) -> str:
    """Drop what follows a file's name in a URL, such as a query, or the archive that holds it."""
    path = paths.redact(image).replace("\\", "/")
    return re.split(r"\?" if paths.is_web(path) else "::", path)[0] if paths.is_url(path) else path


def _flat(name: str) -> str:
    """Make a name that is one visible file, and that XML can hold."""
    return re.sub(r"^\.|[/:\x00-\x1f\ud800-\udfff]", "_", name)


def _suffix_of_copy(image: Source) -> str:
    if is_converted(image):
        return ".png"
    suffix = posixpath.splitext(paths.name(str(image)))[1]
    return ".jpg" if suffix.lower() in _OTHER_JPEG else suffix


def _copy(source: Source, copy: Path) -> None:
    if is_converted(source):
        write_picture(copy, read_rgb(source))
        return
    image = str(source)
    with paths.open_binary(image) as file, copy.open("wb") as target, paths.naming(image, "copy"):
        shutil.copyfileobj(file, target)
