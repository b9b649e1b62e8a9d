"""DOTA text files: four corners in pixels, a class, and whether the object is difficult."""

import re
from pathlib import Path

import numpy as np

from phm_dask.files import output, paths
from phm_dask.files.formats.documents import Document, flag, number
from phm_dask.files.formats.exports import Export, distinct
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import Entry, Mark, from_outline, label_of
from phm_dask.geometry.boxes import corners

_HEADER = re.compile(r"(imagesource|gsd|acquisition dates?)\s*:", re.IGNORECASE)
_OBJECT = re.compile(r"(?:[-+\d.,e]+\s+){8}(?![-+\d.,e]+(\s|$))", re.IGNORECASE)
_NUMBERED = re.compile(r"(?:-?\d+(?:\.\d+)?\s+){8}\d+(?:\s+[012])?")
_SCORE = re.compile(r"0\.\d*[1-9]\d*|1\.0+")
NAMES_FILE = "class-names.tsv"  # the true names of classes that had spaces


def recognises(document: Document) -> bool:
    if document.suffix != ".txt":
        return False
    if "labeltxt" in document.folder.lower().replace("\\", "/").split("/")[-2:]:
        return True
    named = (_HEADER.match(text) or _OBJECT.match(text) for _, text in document.lines())
    return _has_class_number(document.first_line) or any(named)


def _has_class_number(text: str) -> bool:
    """Unlike in YOLO, the corners come first, and are in pixels."""
    if not _NUMBERED.fullmatch(text):
        return False
    values = np.array(text.split(), float)
    skews = [
        np.abs(np.array([1, -1, 1, -1]) @ values[i : i + 8].reshape(4, 2)).sum() for i in (0, 1)
    ]
    return bool(np.sort(values[:8])[-2] > 2 and (len(values) == 10 or skews[0] < skews[1]))


def read(document: Document, finder: Finder) -> list[Entry]:
    listed = finder.named(paths.parent(document.folder), paths.stem(NAMES_FILE))
    pairs = (text.partition("\t") for file in listed for _, text in Document(file).lines())
    names = {written: name for written, _, name in pairs}
    marks = []
    for line, text in document.lines():
        if _HEADER.match(text):
            continue
        with document.at(line):
            words = text.split()
            if len(words) < 9:
                raise ValueError("a DOTA line has eight coordinates and then a class")
            box = from_outline([number(word) for word in words[:8]])
            score = float(words.pop()) if len(words) > 9 and _SCORE.fullmatch(words[-1]) else None
            difficult = len(words) > 9 and words[-1].isdecimal() and flag(words.pop(), "difficult")
            label = " ".join(words[8:])
            marks.append(Mark(box, label_of(names.get(label, label)), difficult, score=score))
    return [Entry(finder.only_image(document.path), marks)]


def write(path: str, export: Export) -> None:
    """Write images/ and labelTxt/."""
    spaceless = distinct(re.sub(r"\s+", "-", label) for label in export.labels)
    words = dict(zip(export.labels, spaceless, strict=True))
    with output.new_folder(path) as folder:
        Path(folder, "labelTxt").mkdir()
        for page, copy in export.copy_images(Path(folder, "images")):
            objects = page.objects
            rows = zip(corners(objects.boxes), objects.labels, objects.difficult, strict=True)
            text = "".join(
                f"{' '.join(f'{v:.4f}' for v in points.ravel())} {words[label]} {int(hard)}\n"
                for points, label, hard in rows
            )
            Path(folder, "labelTxt", f"{copy.stem}.txt").write_text(text, "utf-8")
        if renamed := [f"{word}\t{label}\n" for label, word in words.items() if word != label]:
            Path(folder, NAMES_FILE).write_text("".join(renamed), "utf-8")
