"""A data set's folder: its label files joined, or else a folder per class."""

import logging
import re

from phm_dask.errors import PhmError
from phm_dask.files import paths
from phm_dask.files.formats import class_folders, lists, members, unread, yolo_project
from phm_dask.files.formats.documents import DATA_SUFFIXES, PROJECT_SUFFIXES, Document
from phm_dask.files.formats.external import uiuc, yolo
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import Entry, are_detections, same_marks
from phm_dask.files.formats.readers import KNOWN_FORMATS, Reading, read_files
from phm_dask.files.formats.splits import Split, files_of_split

_BACKGROUND_FOLDERS = (class_folders.BACKGROUND, "neg", "negative", "negatives")
_LABELME_NON_CLASSES = {"__ignore__", "_background_"}
_COCO_OTHER_TASK = re.compile(r"(captions|person_keypoints|stuff|panoptic|image_info)_.*\.json")

log = logging.getLogger("phm_dask")


def read_folder(folder: str, split: Split, finder: Finder) -> list[Entry]:
    files = paths.files_in(folder)
    if entries := uiuc.read_folder(folder, files, split, finder):
        return entries
    if entries := _read_by_index(folder, files, split, finder):
        return entries
    if any(paths.name(file).startswith("instances_") for file in files):
        files = [file for file in files if not _COCO_OTHER_TASK.fullmatch(paths.name(file))]
    files = list(dict.fromkeys(map(_table_of, files_of_split(folder, files, split))))
    images = unread.images_among(files)
    read = read_files([file for file in files if paths.suffix(file) in DATA_SUFFIXES], finder)
    taken = {*images, *read}
    rest = [file for file in files if file not in taken and not yolo_project.is_name_list(file)]
    rest = [file for file in rest if not lists.is_voc_list(file)]
    for file in filter(yolo_project.is_name_list, set(files) - taken):
        finder.declared.update(set(yolo_project.names_in(file)) - _LABELME_NON_CLASSES)
    entries = _merge(folder, read)
    if not entries and any(lists.annotation_of(image, finder, beside=False) for image in images):
        return members.read_members(images, finder)  # the labels are in a parallel folder
    if entries:
        is_yolo = any(reading.reader is yolo for reading in read.values())
        entries += _backgrounds(folder, images, entries, is_yolo, rest)
    elif unknown := unread.possible_labels(rest, images):
        problem = f"{unread.listed(unknown, folder)} may hold labels, but in no known format"
        advice = f"convert or remove them. The formats are {KNOWN_FORMATS}"
        raise PhmError(paths.redact(f"{folder}: {problem}; {advice}"))
    elif not (entries := class_folders.read(folder, images)):
        found = f" ({unread.listed(rest, folder)} could not be used)" if rest else ""
        problem = f"no labels were found in {folder}{found}"
        raise PhmError(paths.redact(f"{problem}. The formats are {KNOWN_FORMATS}"))
    unread.say_left_out([f for f in rest if paths.suffix(f) not in PROJECT_SUFFIXES], folder)
    return entries


def _table_of(file: str) -> str:
    """A part stands for its whole Parquet table."""
    return paths.parent(file) if paths.suffix(paths.parent(file)) == ".parquet" else file


def _read_by_index(folder: str, files: list[str], split: Split, finder: Finder) -> list[Entry]:
    """Follow the folder's own account of its parts, where it has one."""
    chosen = lists.voc_splits(files, split)
    if listed := [member for file in chosen for member in lists.members(Document(file), finder)]:
        return members.read_members(listed, finder)
    for file in files:
        if paths.suffix(file) in PROJECT_SUFFIXES and paths.parent(file) == folder:
            project = yolo_project.read_project(Document(file))
            if project and (entries := members.read_project(project, split, finder)):
                return entries
    return []


def _merge(folder: str, read: dict[str, Reading]) -> list[Entry]:
    """Join a folder's files. Two of them may label one image only if they agree.

    Detections in an image that has labels as well are the results of an earlier run.
    """
    scored = {file for file, reading in read.items() if are_detections(reading.entries)}
    labelled = {entry.image for file in read.keys() - scored for entry in read[file].entries}
    first: dict[str, tuple[str, Entry]] = {}
    merged = []
    for file, (_, entries) in read.items():
        if file in scored and any(entry.image in labelled for entry in entries):
            continue
        for entry in entries:
            source, earlier = first.setdefault(entry.image, (file, entry))
            if source == file:
                merged.append(entry)
            elif not same_marks(earlier.marks, entry.marks):
                a, b, image = (paths.relative(p, folder) for p in (source, file, entry.image))
                problem = f"{a} and {b} label {image} differently; name one of them instead"
                raise PhmError(paths.redact(f"{folder}: {problem}"))
    return merged


def _backgrounds(
    folder: str, images: list[str], entries: list[Entry], is_yolo: bool, rest: list[str]
) -> list[Entry]:
    """Images without labels are background in YOLO, or in a folder that says so.

    Elsewhere they may simply not be labelled yet, so they are left out.
    """
    labelled = {entry.image for entry in entries}
    homes = {paths.parent(image) for image in labelled}
    near = homes | {paths.parent(home) for home in homes}
    bare = [image for image in images if image not in labelled]
    declared, implied, left_out = [], [], []
    for image in bare:
        home = paths.parent(image)
        if paths.name(home).lower() in _BACKGROUND_FOLDERS and paths.parent(home) in near:
            declared.append(image)
        elif is_yolo and home in homes:
            implied.append(image)
        elif is_yolo or home in homes:
            left_out.append(image)
    members.say_background(implied)
    if left_out:
        first = paths.redact(left_out[0])
        log.warning("Left out %d images that have no labels, such as %s", len(left_out), first)
    if bare and (unknown := unread.possible_labels(rest, bare)):
        message = "Did not read %s, which may hold labels in no known format"
        log.warning(message, unread.listed(unknown, folder))
    return [Entry(image, []) for image in sorted(declared + implied)]
