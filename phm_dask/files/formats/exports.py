"""What every writer starts from: labels or detections in one form, and names for their images."""

import logging
import posixpath
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from phm_dask.data.dataset import Dataset, Objects
from phm_dask.data.detections import Detections
from phm_dask.files import paths
from phm_dask.files.formats.marks import DescribedImage, require_all_labels
from phm_dask.files.images import image_shape, read_rgb, write_picture
from phm_dask.files.missing import missing_images
from phm_dask.geometry.boxes import Boxes, axis_aligned

Annotations = Dataset | Mapping[str, Detections] | Iterable[tuple[str, Detections]]

# Every version of Ultralytics reads these, and passes over others without a word.
_WIDELY_READ = (".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")


@dataclass(frozen=True)
class Page:
    """One image's objects. Labels have no scores."""

    image: str
    objects: Objects
    axis_aligned_boxes: Boxes
    scores: np.ndarray | None
    stated_shape: tuple[int, int] | None = None


def pages_of(annotations: Annotations) -> Iterator[Page]:
    if isinstance(annotations, Dataset):
        require_all_labels(annotations)
        for item in annotations:
            shape = item.shape if isinstance(item, DescribedImage) else None
            yield Page(str(item.image), item.objects, axis_aligned(item.objects.boxes), None, shape)
        return
    for image, found in annotations.items() if isinstance(annotations, Mapping) else annotations:
        objects = Objects.of(found.boxes, found.labels)
        yield Page(paths.absolute(image), objects, found.axis_aligned_boxes, found.scores)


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
        root = posixpath.commonprefix(plain).rpartition("/")[0]
        return [path.removeprefix(root).lstrip("/") for path in plain]

    @cached_property
    def absent(self) -> set[str]:
        """The missing images, whose labels are written all the same."""
        missing = missing_images(page.image for page in self.pages)
        if missing:
            message = "Images that are missing: %d, such as %s. Their labels are written even so"
            logging.getLogger("phm_dask").warning(message, len(missing), paths.redact(missing[0]))
        return set(missing)

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """Each image's height and width. A missing one has those that were stated, or zeros."""
        present = [page.image for page in self.pages if page.image not in self.absent]
        read = dict(zip(present, paths.map_files(image_shape, present), strict=True))
        return [read.get(page.image) or page.stated_shape or (0, 0) for page in self.pages]

    def described(self) -> Iterator[tuple[Page, str, tuple[int, int]]]:
        return zip(self.pages, self.names, self.shapes, strict=True)

    def copy_images(self, folder: Path) -> list[str]:
        """Copy the images into one folder, and return the stem of each page's copy."""
        folder.mkdir(parents=True)
        stems = (posixpath.splitext(name)[0] for name in self.names)
        flat = distinct(stem.replace("/", "_").replace(":", "_") for stem in stems)
        for page, stem in zip(self.pages, flat, strict=True):
            if page.image not in self.absent:
                _copy(page.image, folder, stem)
        return flat


def _plain_path(image: str) -> str:
    """Drop what follows a file's name in a URL, such as a query, or the archive that holds it."""
    path = paths.redact(image).replace("\\", "/")
    return re.split(r"\?" if paths.is_web(path) else "::", path)[0] if paths.is_url(path) else path


def _copy(image: str, folder: Path, stem: str) -> None:
    suffix = posixpath.splitext(paths.name(image))[1]
    suffix = ".jpg" if suffix.lower() in (".jfif", ".jpe") else suffix
    if suffix.lower() not in _WIDELY_READ:
        write_picture(folder / f"{stem}.png", read_rgb(image))
        return
    copy = folder / (stem + suffix)
    with paths.open_binary(image) as source, copy.open("wb") as target, paths.naming(image, "copy"):
        shutil.copyfileobj(source, target)
