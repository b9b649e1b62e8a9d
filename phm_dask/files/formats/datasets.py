"""Data sets and tables of detections, from whatever users name."""

import logging
import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

lazy import pandas as pd

from phm_dask.data.dataset import Dataset
from phm_dask.data.detections import Detections
from phm_dask.errors import PhmError
from phm_dask.files import paths
from phm_dask.files.formats import loading, table
from phm_dask.files.formats.documents import Document, FrameDocument
from phm_dask.files.formats.external import coco
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import DescribedImage, Entry, Mark, are_detections, as_objects
from phm_dask.files.formats.merging import merged
from phm_dask.files.formats.sheets import sheet_of
from phm_dask.files.formats.sizes import fitted_to_images
from phm_dask.files.formats.splits import Split
from phm_dask.files.missing import require_readable

type _OneData = paths.PathLike | Dataset | pd.DataFrame
type Data = _OneData | Sequence[_OneData]


log = logging.getLogger("phm_dask")


def load_dataset(path: Data, split: Split = "train") -> Dataset:
    """Read a label file, or a data set's folder or zip archive, in a format that is recognised.

    Parameters
    ----------
    path : path, URL, Dataset or DataFrame, or a list of them
        A list, in any mix of formats, gives one data set. An image that several of them hold, also
        as a copy, counts once, with the last labels that it was given.
    split : str
        The part, where there are several: "train", "test" (the validation part, or else the test
        part) or "all".

    Returns
    -------
    Dataset

    Examples
    --------
    >>> load_dataset("tests/stored/format-1/scenes/labels.csv")
    <Dataset of 3 images and 9 objects: board, fish>
    """
    if split not in ("train", "test", "all"):
        raise PhmError(f"split is {split!r}, but must be 'train', 'test' or 'all'")
    sources = path if isinstance(path, list | tuple) else [path]
    if not sources:
        raise PhmError("the list of data sets is empty")
    dataset = merged([_loaded(source, split) for source in sources])
    return dataset if dataset is path else _with_spellings_checked(dataset)


def _loaded(source: object, split: Split) -> Dataset:
    if isinstance(source, Dataset):
        return source
    if isinstance(source, str | os.PathLike):
        return _dataset(loading.read_entries(paths.absolute(source), split, Finder()))
    if not isinstance(source, pd.DataFrame):
        raise PhmError(
            "labelled images are a path, a Dataset or a pandas DataFrame, not "
            f"{type(source).__name__}; for arrays, use Dataset.from_arrays(images, boxes, labels)"
        )
    document = FrameDocument(source)
    if not table.recognises(document):
        raise document.error(f"it needs the columns {', '.join(table.LABEL_COLUMNS)}")
    return _dataset(loading.read_document(document, split, Finder()))


def dataset_from_frame(frame: pd.DataFrame, split: Split = "train") -> Dataset:
    """Read a table with the columns of a CSV file of labels.

    Relative paths start from the working directory.
    """
    if not isinstance(frame, pd.DataFrame):
        raise PhmError(f"the table must be a pandas DataFrame, not {type(frame).__name__}")
    return load_dataset(frame, split)


def _dataset(entries: list[Entry]) -> Dataset:
    if doubt := next((entry.doubt for entry in entries if entry.doubt), None):
        raise PhmError(f"{doubt}; remove it, or write oriented boxes as four corners")
    if unsized := {entry.image: entry.needs_image for entry in entries if entry.needs_image}:
        message = "The labels of %d missing or unreadable images cannot be read, such as in %s"
        log.warning(message, len(unsized), paths.redact(next(iter(unsized.values()))))
    shapes = {entry.image: entry.shape for entry in entries}
    return Dataset(
        tuple(
            DescribedImage(image, as_objects(marks), shapes[image], image in unsized)
            for image, marks in _marks_by_image(entries).items()
        )
    )


def _with_spellings_checked(dataset: Dataset) -> Dataset:
    spellings: dict[str, str] = {}
    for label in dataset.labels:
        if (first := spellings.setdefault(label.casefold(), label)) != label:
            log.warning("%r and %r differ only in case, but count as two classes", first, label)
    return dataset


class Contents(NamedTuple):
    """All that some files hold, for writing in another format."""

    annotations: Dataset | dict[str, Detections]
    labels: set[str]  # the classes that they declare, with objects or without


def read_contents(path: paths.PathLike) -> Contents:
    """Read every part, as detections if there are scores, and otherwise as labels."""
    path, finder = paths.absolute(path), Finder()
    entries = loading.read_entries(path, "all", finder)
    if table.has_scores(Document(path)) if _is_table(path) else are_detections(entries):
        return Contents(_detections(entries, Document(path), has_truth=False), finder.declared)
    return Contents(_with_spellings_checked(_dataset(entries)), finder.declared)


def read_detections(
    path: paths.PathLike, data: paths.PathLike | Dataset | None = None
) -> dict[str, Detections]:
    """Read each image's detections, best first, from any format. Without scores, all are 1.

    Parameters
    ----------
    path : path or URL
        What ``phm detect`` or another tool wrote.
    data : path or Dataset, optional
        The ground truth, whose ids a list of COCO results uses, and whose images and class names
        YOLO's saved predictions use.

    Returns
    -------
    dict of str to Detections
        By each image's absolute path or URL.
    """
    document, finder = Document(paths.absolute(path)), Finder()
    if paths.suffix(document.path) == ".json" and coco.is_results(document):
        truth = None if data is None or isinstance(data, Dataset) else paths.absolute(data)
        entries = coco.read_results(document, Document(truth) if truth else None, finder)
    else:
        if data is not None and not _is_table(document.path):
            finder = _finder_after(data)
        entries = loading.read_entries(document.path, "all", finder)
    return _detections(entries, document, has_truth=data is not None)


def _detections(entries: list[Entry], document: Document, has_truth: bool) -> dict[str, Detections]:
    """What is compared with ground truth is known to hold scores, and not angles."""
    require_readable(entry.image for entry in entries if entry.needs_image)
    if not has_truth and (doubt := next((entry.doubt for entry in entries if entry.doubt), None)):
        log.warning("%s; it was not read as an angle", doubt)
    detections = {}
    for image, marks in _marks_by_image(entries).items():
        rows = [(m.box, m.label, 1.0 if m.score is None else m.score) for m in marks]
        if any(math.isnan(row[2]) for row in rows):  # fine in labels that someone added
            raise document.error(f"a detection in {image} has an empty score")
        rows.sort(key=lambda row: -row[2])
        detections[image] = Detections.of(*zip(*rows, strict=True))
    return detections


def _is_table(path: str) -> bool:
    suffixes = (".csv", ".tsv", ".parquet")
    is_file = paths.suffix(path) == ".parquet" or not paths.is_folder(path)
    return paths.suffix(path) in suffixes and is_file and sheet_of(Document(path)) is not None


def _finder_after(data: paths.PathLike | Dataset) -> Finder:
    """Return a finder that knows the ground truth's images and YOLO's names for its classes."""
    if isinstance(data, Dataset):
        return Finder(str(item.image) for item in data)
    first = Finder()
    with _quietly():
        entries = loading.read_entries(paths.absolute(data), "test", first)
    finder = Finder(entry.image for entry in entries)
    for project in filter(None, (*first.projects.values(), first.project)):
        finder.adopt(project)
    return finder


@contextmanager
def _quietly() -> Iterator[None]:
    """Keep a second reading of the same files from repeating the first one's messages."""

    def refuse(_: logging.LogRecord) -> bool:
        return False

    log.addFilter(refuse)
    try:
        yield
    finally:
        log.removeFilter(refuse)


def _marks_by_image(entries: list[Entry]) -> dict[str, list[Mark]]:
    if others := sum(entry.others for entry in entries):
        log.info("Passed over %d shapes without an area or a label", others)
    marks: dict[str, list[Mark]] = defaultdict(list)
    for entry in fitted_to_images(entries):
        marks[entry.image] += entry.marks
    return marks
