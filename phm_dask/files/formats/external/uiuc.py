"""The UIUC car database: crops named pos-N and neg-N, and lists of true locations."""

import re

from phm_dask.files import paths
from phm_dask.files.formats.class_folders import BACKGROUND, whole_image
from phm_dask.files.formats.documents import Document, number
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import Entry, Mark, from_corners
from phm_dask.files.formats.splits import Split, choose_parts

_LABEL, _WIDTH, _HEIGHT = "car", 100, 40
_TRUTH = re.compile(r"trueLocations(\w*)\.txt")
_CROP = re.compile(r"(pos|neg)-(\d+)\.pgm")


def recognises(document: Document) -> bool:
    return _TRUTH.fullmatch(paths.name(document.path)) is not None


def read(document: Document, finder: Finder) -> list[Entry]:
    """A line is ``n: (top,left) …``, with a width as well in the multi-scale set."""
    folder = paths.stem(document.path).replace("trueLocations", "TestImages")
    entries = []
    for line, text in document.lines():
        with document.at(line):
            if not (
                match := re.fullmatch(r"(\d+)\s*:((?:\s*\([^(),]+(?:,[^(),]+){1,2}\))*)", text)
            ):
                raise ValueError("a line is written as n: (top,left) or n: (top,left,width)")
            marks = []
            for window in re.findall(r"\((.*?)\)", match[2]):
                top, left, width = [*map(number, window.split(",")), _WIDTH][:3]
                box = from_corners(left, top, left + width, top + width * _HEIGHT / _WIDTH)
                marks.append(Mark(box, _LABEL))
        entries.append(Entry(paths.join(document.folder, folder, f"test-{match[1]}.pgm"), marks))
    return entries


def read_folder(folder: str, files: list[str], split: Split, finder: Finder) -> list[Entry]:
    """Read the whole database or one of its folders. Any other folder gives nothing."""
    crops = {file: match for file in files if (match := _CROP.fullmatch(paths.name(file)))}
    truths = [file for file in files if _TRUTH.fullmatch(paths.name(file))]
    if paths.name(folder).startswith("TestImages"):
        stem = paths.name(folder).replace("TestImages", "trueLocations")
        truths = finder.named(paths.parent(folder), stem)
    crops = {f: m for f, m in crops.items() if paths.name(paths.parent(f)) == "TrainImages"}
    available = [part for part, found in (("train", crops), ("test", truths)) if found]
    parts = choose_parts(available, split, folder)
    entries = []
    if "train" in parts:
        order = sorted(crops, key=lambda file: (crops[file][1] == "neg", int(crops[file][2])))
        entries += paths.map_files(
            lambda file: whole_image(file, _LABEL if crops[file][1] == "pos" else BACKGROUND), order
        )
    if "test" in parts:
        entries += [entry for file in truths for entry in read(Document(file), finder)]
    return entries
