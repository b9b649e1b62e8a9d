"""From DATA, which is an annotation file or a data set's folder, to what it says of each image."""

import logging
from collections import Counter, defaultdict
from types import ModuleType

from phm_dask.errors import PhmError
from phm_dask.files import paths
from phm_dask.files.formats import (
    class_folders,
    coco,
    corner_table,
    cvat,
    dota,
    label_table,
    labelme,
    lists,
    pascal_text,
    table,
    uiuc,
    voc,
    yolo,
    yolo_project,
)
from phm_dask.files.formats.documents import DATA_SUFFIXES, PROJECT_SUFFIXES, Document
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import Entry, same_marks
from phm_dask.files.formats.splits import Split, files_of_split
from phm_dask.files.images import is_image

# A format is a module with recognises(document) and read(document, finder). The first one wins.
_OF_MANY_IMAGES = (table, corner_table, label_table, cvat, coco, uiuc)
_OF_ONE_IMAGE = (voc, labelme, pascal_text, dota, yolo)

_BACKGROUND_FOLDERS = (class_folders.BACKGROUND, "neg", "negative", "negatives")
_KNOWN = (
    "the native table (image,label,cx,cy,width,height,angle), VOC, COCO, YOLO, DOTA, LabelMe, "
    "CVAT, filename,class,xmin,… CSV, PASCAL 1.00, UIUC, image,label CSV, or a folder per class"
)

log = logging.getLogger("phm_dask")


def read_entries(path: str, split: Split) -> list[Entry]:
    finder = Finder()
    if paths.suffix(path) != ".parquet" and paths.is_folder(path):
        return _read_folder(path, split, finder)
    if is_image(path) or paths.suffix(path) in (".zip", ".xlsx", ".xls", ".ods", ".gz", ".tar"):
        raise PhmError(f"{paths.redact(path)} cannot be read as labels. The formats are {_KNOWN}")
    document = Document(path)
    if reader := _format_of(document):
        return reader.read(document, finder)
    if members := listed_files(document, split, finder):
        return _read_members(members, finder)
    if "project" in finder.notes:  # it names the classes, but no images that exist here
        return _read_folder(document.folder, split, finder)
    if not document.text.strip() and finder.has_own_image(path):
        return [Entry(finder.own_image(path), [])]
    if document.suffix in (".json", ".xml"):
        getattr(document, document.suffix[1:])  # a syntax error says more than the message below
    raise document.error(f"no labels were recognised in it. The formats are {_KNOWN}")


def read_table(document: Document) -> list[Entry]:
    if reader := _format_of(document):
        return reader.read(document, Finder())
    raise document.error(f"it needs the columns {', '.join(table.LABEL_COLUMNS)}")


def listed_files(document: Document, split: Split, finder: Finder) -> list[str]:
    """Return the images and annotation files that a list or a YOLO project names."""
    project = yolo_project.read_project(document)
    if project is None:
        return lists.members(document, finder)
    yolo_project.adopt(project, finder)
    images = lists.project_images(project, split, finder)
    if not images and project.parts and document.suffix != ".data":
        raise document.error("none of the images that train, val or test name were found")
    return images


def _format_of(document: Document) -> ModuleType | None:
    formats = (*_OF_MANY_IMAGES, *_OF_ONE_IMAGE)
    return next((reader for reader in formats if reader.recognises(document)), None)


def _read_members(members: list[str], finder: Finder) -> list[Entry]:
    """A listed image without an annotation file is background."""
    files = {m: lists.annotation_of(m, finder) if is_image(m) else m for m in members}
    read = _read_files(list(dict.fromkeys(filter(None, files.values()))), finder)
    entries = []
    for member, file in files.items():
        found = read[file][1] if file in read else []
        if is_image(member):
            found = [(found[0] if found else Entry(member, []))._replace(image=member)]
        entries += found
    return entries


def _read_files(files: list[str], finder: Finder) -> dict[str, tuple[ModuleType, list[Entry]]]:
    """Read the annotation files among some files, and give each one's format."""

    def read(file: str) -> tuple[ModuleType | None, list[Entry]]:
        document = Document(file)
        reader = _format_of(document)
        if reader is None or (reader is table and table.holds_detections(document)):
            return None, []
        return reader, reader.read(document, finder)

    results = dict(zip(files, paths.map_files(read, files), strict=True))
    usual: dict[str, Counter[ModuleType]] = defaultdict(Counter)
    for file, (reader, _) in results.items():
        if reader in _OF_ONE_IMAGE:
            usual[paths.suffix(file)][reader] += 1
    known = {}
    for file, (reader, entries) in results.items():
        if reader:
            known[file] = reader, entries
        elif finder.has_own_image(file) and paths.suffix(file) != ".csv":
            # An image's file that looks like nothing is empty, or a damaged one of the usual kind.
            document, kinds = Document(file), usual[paths.suffix(file)].most_common(1)
            if not any(document.lines()):
                known[file] = kinds[0][0] if kinds else yolo, [Entry(finder.own_image(file), [])]
            elif kinds:
                known[file] = kinds[0][0], kinds[0][0].read(document, finder)
    return known


def _read_folder(folder: str, split: Split, finder: Finder) -> list[Entry]:
    files = paths.files_in(folder)
    if entries := uiuc.read_folder(folder, files, split, finder):
        return entries
    if members := _members_by_index(folder, files, split, finder):
        return _read_members(members, finder)
    files = files_of_split(folder, files, split)
    images = [file for file in files if is_image(file)]
    candidates = (_table_of(file) for file in files if paths.suffix(file) in DATA_SUFFIXES)
    read = _read_files(list(dict.fromkeys(candidates)), finder)
    if not read and any(lists.annotation_of(image, finder) for image in images[:100]):
        entries = _read_members(images, finder)  # the labels may be in a parallel folder
        if any(entry.marks for entry in entries):
            return entries
    entries = _merge(folder, read) if read else class_folders.read(folder, images)
    if not entries:
        raise PhmError(f"no labels were found in {paths.redact(folder)}. The formats are {_KNOWN}")
    is_yolo = any(reader is yolo for reader, _ in read.values())
    return entries + _backgrounds(images, entries, is_yolo)


def _table_of(file: str) -> str:
    """A part stands for its whole Parquet table."""
    return paths.parent(file) if paths.suffix(paths.parent(file)) == ".parquet" else file


def _members_by_index(folder: str, files: list[str], split: Split, finder: Finder) -> list[str]:
    """Follow the folder's own account of its parts, where it has one."""
    if chosen := lists.voc_splits(files, split):
        return [member for file in chosen for member in lists.members(Document(file), finder)]
    for file in files:
        if paths.suffix(file) in PROJECT_SUFFIXES and paths.parent(file) == folder:
            project = yolo_project.read_project(Document(file))
            images = lists.project_images(project, split, finder) if project else []
            if project and any(map(finder.exists, images)):
                yolo_project.adopt(project, finder)
                return images
    return []


def _merge(folder: str, read: dict[str, tuple[ModuleType, list[Entry]]]) -> list[Entry]:
    """Join a folder's files. Two of them may describe one image only if they agree."""
    first: dict[str, tuple[str, Entry]] = {}
    merged = []
    for file, (_, entries) in read.items():
        for entry in entries:
            source, earlier = first.setdefault(entry.image, (file, entry))
            if source == file:
                merged.append(entry)
            elif not same_marks(earlier.marks, entry.marks):
                a, b, image = (paths.relative(p, folder) for p in (source, file, entry.image))
                problem = f"{a} and {b} label {image} differently; name one of them instead"
                raise PhmError(paths.redact(f"{folder}: {problem}"))
    return merged


def _backgrounds(images: list[str], entries: list[Entry], is_yolo: bool) -> list[Entry]:
    """Images without labels are background in YOLO, or in a folder that says so.

    Elsewhere they may simply not be labelled yet, so they are left out.
    """
    labelled = {entry.image for entry in entries}
    homes = {paths.parent(image) for image in labelled}
    near = homes | {paths.parent(home) for home in homes}
    backgrounds, left_out = [], []
    for image in (image for image in images if image not in labelled):
        home = paths.parent(image)
        declared = paths.name(home).lower() in _BACKGROUND_FOLDERS and paths.parent(home) in near
        if declared or (is_yolo and home in homes):
            backgrounds.append(Entry(image, []))
        elif home in homes:
            left_out.append(image)
    if left_out:
        first = paths.redact(left_out[0])
        log.warning("Left out %d images that have no labels, such as %s", len(left_out), first)
    return backgrounds
