"""Data sets, lists of images and tables of detections, from whatever users name."""

import logging
import math
import os
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import PIL.Image

from phm_dask.data.dataset import Dataset
from phm_dask.data.detections import Detections
from phm_dask.data.image import NamedArray, Source
from phm_dask.errors import PhmError
from phm_dask.files import paths
from phm_dask.files.formats import coco, loading, table
from phm_dask.files.formats.documents import (
    DATA_SUFFIXES,
    PROJECT_SUFFIXES,
    Document,
    FrameDocument,
)
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.frames import in_upright_frames
from phm_dask.files.formats.marks import DescribedImage, Entry, Mark, as_objects
from phm_dask.files.formats.splits import Split
from phm_dask.files.images import ImageSource, is_image, read_image
from phm_dask.files.missing import require_images

if TYPE_CHECKING:
    import pandas as pd

Sources = ImageSource | Dataset | Iterable[ImageSource | Dataset]


log = logging.getLogger("phm_dask")


def load_dataset(path: paths.PathLike, split: Split = "train") -> Dataset:
    """Read an annotation file or a data set's folder, whose format is recognised from its files.

    Where a folder or a ``data.yaml`` holds several parts, ``split`` chooses among them: "train",
    "test" (the validation part, or else the test part) or "all".
    """
    if split not in ("train", "test", "all"):
        raise PhmError(f"split is {split!r}, but must be 'train', 'test' or 'all'")
    return _dataset(loading.read_entries(paths.absolute(path), split))


def dataset_from_frame(frame: "pd.DataFrame") -> Dataset:
    """Read a table with the columns of a CSV file of labels.

    Relative paths start from the working directory.
    """
    text = frame.to_csv(index=any(frame.index.names), lineterminator="\n")
    return _dataset(loading.read_table(FrameDocument(text)))


def _dataset(entries: list[Entry]) -> Dataset:
    shapes, marks = {entry.image: entry.shape for entry in entries}, _marks_by_image(entries)
    dataset = Dataset(tuple(DescribedImage(i, as_objects(m), shapes[i]) for i, m in marks.items()))
    spellings: dict[str, str] = {}
    for label in dataset.labels:
        if (first := spellings.setdefault(label.casefold(), label)) != label:
            log.warning("%r and %r differ only in case, but count as two classes", first, label)
    return dataset


def is_detections(path: paths.PathLike) -> bool:
    """Tell whether a path is a native table with scores."""
    path = paths.absolute(path)
    if paths.suffix(path) != ".parquet" and paths.is_folder(path):
        return False
    return paths.suffix(path) in DATA_SUFFIXES and table.holds_detections(Document(path))


def read_detections(
    path: paths.PathLike, data: paths.PathLike | None = None
) -> dict[str, Detections]:
    """Read each image's detections, best first, from any format. Without scores, all are 1.

    A list of COCO results holds only ids, so it needs the COCO file that they refer to as ``data``.
    """
    document = Document(paths.absolute(path))
    if paths.suffix(document.path) == ".json" and isinstance(document.json, list):
        truth = None if data is None else Document(paths.absolute(data))
        entries = coco.read_results(document, truth, Finder())
    else:
        entries = loading.read_entries(document.path, "all")
    detections = {}
    for image, marks in _marks_by_image(entries).items():
        if any(math.isnan(mark.score) for mark in marks):  # fine in labels that someone added
            raise document.error(f"a detection in {image} has an empty score")
        rows = ((m.box, m.label, m.score) for m in sorted(marks, key=lambda mark: -mark.score))
        detections[image] = Detections.of(*zip(*rows, strict=True))
    return detections


def _marks_by_image(entries: list[Entry]) -> dict[str, list[Mark]]:
    require_images(entry.image for entry in entries if entry.needs_image)
    if others := sum(entry.others for entry in entries):
        log.info("Passed over %d shapes without an area or a label", others)
    marks: dict[str, list[Mark]] = defaultdict(list)
    for entry in in_upright_frames(entries):
        marks[entry.image] += entry.marks
    return marks


def list_sources(sources: Sources) -> list[Source]:
    """List the images in files, folders, globs, URLs, data sets and arrays, in order and once each.

    A named image is listed even if it is missing, so that a batch reports it with the others.
    Arrays and Pillow images are named by their position: "array-0", "array-1" and so on.
    """
    is_batch = isinstance(sources, np.ndarray) and (sources.ndim == 4 or sources.dtype.kind in "OU")
    alone = isinstance(sources, str | bytes | Dataset | np.ndarray) and not is_batch
    items = sources if isinstance(sources, Iterable) and not alone else [sources]
    found = (image for count, item in enumerate(items) for image in _sources_of(item, count))
    return list(dict.fromkeys(found))


def list_images(sources: Sources) -> list[str]:
    """List images as `list_sources` does, where only paths and URLs will do."""
    found = list_sources(sources)
    if any(isinstance(source, NamedArray) for source in found):
        raise PhmError("images are named by paths or URLs here, and cannot be arrays")
    return list(map(str, found))


def _sources_of(source: object, position: int) -> list[Source]:
    if isinstance(source, Dataset):
        return [item.image for item in source]
    if isinstance(source, str | os.PathLike):
        return [*_images_of(source)]
    if isinstance(source, PIL.Image.Image):
        source = read_image(source).pixels
    if isinstance(source, np.ndarray):
        source = NamedArray(f"array-{position}", source)
    if isinstance(source, NamedArray):
        return [source]
    raise PhmError(f"an image is a path, a URL or an array, not {type(source).__name__}")


def _images_of(source: paths.PathLike) -> list[str]:
    path = paths.absolute(source)
    if paths.is_pattern(path):
        matches = paths.glob(path)
        others = (match for match in matches if not is_image(match))
        inside = (file for folder in others for file in paths.files_in(folder))
        images = sorted(filter(is_image, {*matches, *inside}))
    elif is_image(path) and not os.path.isdir(path):
        images = [path]
    elif paths.suffix(path) != ".parquet" and paths.is_folder(path):
        images = list(filter(is_image, paths.files_in(path)))
    elif paths.suffix(path) in PROJECT_SUFFIXES:
        listed = loading.listed_files(Document(path), "all", Finder())
        images = listed or _images_of(paths.parent(path))
    elif paths.suffix(path) in DATA_SUFFIXES:
        images = [entry.image for entry in loading.read_entries(path, "all")]
    else:
        paths.info(path)  # it may be an image without an extension, but it must exist
        images = [path]
    if not images:
        raise PhmError(f"no images were found in {paths.redact(path)}")
    return images
