"""Files that name a data set's members: VOC's splits, INRIA's and YOLO's lists, and data.yaml."""

import re
from functools import lru_cache
from itertools import product

from phm_dask.files import paths
from phm_dask.files.formats.documents import Document
from phm_dask.files.formats.finder import (
    IMAGE_FOLDERS,
    LABEL_FOLDERS,
    Finder,
    mirrors,
    with_slashes,
)
from phm_dask.files.formats.splits import Split, choose_parts, say_chosen
from phm_dask.files.formats.unread import images_among
from phm_dask.files.formats.yolo_project import Project
from phm_dask.files.images import is_image

_LABEL_SUFFIXES = (".txt", ".xml", ".json")
# Those of DIOR-R, VOC and HRSC2016.
_VOC_FOLDERS = ("Annotations/Oriented Bounding Boxes", "Annotations", "FullDataSet/Annotations")


def members(document: Document, finder: Finder) -> list[str]:
    """Return the images or annotation files in a list. Any other file gives nothing."""
    if document.suffix not in (".txt", ".lst"):
        return []
    lines = list(document.lines())
    if lines and all(is_image(text) or text.endswith(_LABEL_SUFFIXES) for _, text in lines):
        return [_member(with_slashes(text), document, line, finder) for line, text in lines]
    for steps, name in product(range(4), _VOC_FOLDERS):
        folder = paths.join(document.folder, *[".."] * steps, name)
        if any(finder.named(folder, n) for _, text in lines[:20] for n in (text, _voc_name(text))):
            return [_voc_member(folder, text, document, line, finder) for line, text in lines]
    return []


def _member(recorded: str, document: Document, line: int, finder: Finder) -> str:
    with document.at(line):
        if is_image(recorded):
            return finder.image(recorded, document.path)
        return finder.moved(recorded, document.path) or paths.resolve(document.folder, recorded)


def _voc_name(text: str) -> str:
    """The lists for single classes add 1, 0 or −1 to each name."""
    return re.sub(r"\s+(-1|0|1)$", "", text)


def _voc_member(folder: str, text: str, document: Document, line: int, finder: Finder) -> str:
    for name in (text, _voc_name(text)):  # "photo 1" can be a whole name
        wanted = paths.join(folder, f"{name}.xml")
        if file := _label_file(finder.named(paths.parent(wanted), paths.stem(wanted)), ".xml"):
            return file
    raise document.error(f"{wanted} does not exist", line)


def is_voc_list(file: str) -> bool:
    return file.replace("\\", "/").rpartition("/")[0].endswith(("/ImageSets/Main", "/ImageSets"))


def voc_splits(files: list[str], split: Split) -> list[str]:
    """Return the lists among a folder's files that serve a split."""
    lists: dict[str, dict[str, str]] = {}
    for file in filter(is_voc_list, files):
        lists.setdefault(paths.parent(file), {})[paths.stem(file)] = file
    chosen = []
    for named in lists.values() if split != "all" else ():
        # "trainval" holds "val", so it serves only where there is a separate test.
        training = ("trainval", "train") if "test" in named else ("train", "trainval")
        wanted = training if split == "train" else ("test", "val")
        if name := next((name for name in wanted if name in named), None):
            say_chosen(name, named[name])
            chosen.append(named[name])
    return chosen


def project_images(project: Project, split: Split, finder: Finder) -> dict[str, list[str]]:
    """Return the images of a YOLO project's parts. Exports often name some that they lack."""
    parts = {}
    for part, recorded in project.parts.items():
        places = [project.locate(item) for item in recorded]
        if any(places):
            parts[part] = [
                place or paths.resolve(paths.parent(project.path), item)
                for place, item in zip(places, recorded, strict=True)
            ]
    chosen = choose_parts(parts, split, project.path)
    return {
        part: [image for place in places for image in _images_at(place, finder)]
        for part, places in parts.items()
        if part in chosen
    }


def _images_at(place: str, finder: Finder) -> list[str]:
    if is_image(place):
        return [place]
    if paths.is_folder(place):
        return images_among(paths.files_in(place))
    return members(Document(place), finder)


def annotation_of(image: str, finder: Finder, beside: bool = True) -> str | None:
    """Return the file that labels an image, from a parallel tree or from ``beside`` it."""
    for home in label_folders(paths.parent(image))[: None if beside else -1]:
        for name in (paths.stem(image), paths.name(image)):
            if file := _label_file(finder.named(home, name), ".txt"):
                return file
    return None


@lru_cache(maxsize=256)
def label_folders(folder: str) -> tuple[str, ...]:
    """List where the labels of a folder's images may be, ending in the folder itself."""
    return (*mirrors(folder, IMAGE_FOLDERS, LABEL_FOLDERS), folder)


def _label_file(namesakes: list[str], preferred: str) -> str | None:
    files = {paths.suffix(file): file for file in namesakes}
    return next(
        (files[suffix] for suffix in (preferred, *_LABEL_SUFFIXES) if suffix in files), None
    )
