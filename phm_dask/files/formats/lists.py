"""Files that name a data set's members: VOC's splits, INRIA's and YOLO's lists, and data.yaml."""

import re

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
from phm_dask.files.formats.yolo_project import Project
from phm_dask.files.images import is_image

_LABEL_SUFFIXES = (".txt", ".xml", ".json")


def members(document: Document, finder: Finder) -> list[str]:
    """Return the images or annotation files in a list. Any other file gives nothing."""
    if document.suffix not in (".txt", ".lst"):
        return []
    lines = list(document.lines())
    if lines and all(is_image(text) or text.endswith(_LABEL_SUFFIXES) for _, text in lines):
        return [_member(with_slashes(text), document, line, finder) for line, text in lines]
    for steps in range(4):
        folder = paths.join(document.folder, *[".."] * steps, "Annotations")
        if any(finder.named(folder, _voc_name(text)) for _, text in lines[:20]):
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
    name = _voc_name(text)
    wanted = paths.join(folder, f"{name}.xml")
    for file in finder.named(paths.parent(wanted), paths.stem(wanted)):
        if paths.suffix(file) == ".xml":
            return file
    raise document.error(f"{wanted} does not exist", line)


def voc_splits(files: list[str], split: Split) -> list[str]:
    """Return the lists among a folder's files that serve a split."""
    lists: dict[str, dict[str, str]] = {}
    for file in files:
        if file.replace("\\", "/").rpartition("/")[0].endswith("/ImageSets/Main"):
            lists.setdefault(paths.parent(file), {})[paths.stem(file)] = file
    chosen = []
    for folder, named in lists.items() if split != "all" else ():
        # "trainval" holds "val", so it serves only where there is a separate test.
        training = ("trainval", "train") if "test" in named else ("train", "trainval")
        wanted = training if split == "train" else ("test", "val")
        if name := next((name for name in wanted if name in named), None):
            say_chosen(name, paths.join(folder, "../.."))
            chosen.append(named[name])
    return chosen


def project_images(project: Project, split: Split, finder: Finder) -> list[str]:
    """Return the images of a YOLO project. Exports often name parts that they do not hold."""
    parts = {}
    for part, recorded in project.parts.items():
        places = [project.locate(item) for item in recorded]
        if any(places):
            parts[part] = [
                place or paths.resolve(paths.parent(project.path), item)
                for place, item in zip(places, recorded, strict=True)
            ]
    chosen = choose_parts(parts, split, project.path)
    images: list[str] = []
    for place in (place for part in parts if part in chosen for place in parts[part]):
        if is_image(place):
            images.append(place)
        elif paths.is_folder(place):
            images += filter(is_image, paths.files_in(place))
        else:
            images += members(Document(place), finder)
    return list(dict.fromkeys(images))


def annotation_of(image: str, finder: Finder) -> str | None:
    """Return the file that labels an image, from a parallel tree or from beside it."""
    folder = paths.parent(image)
    for home in (*mirrors(folder, IMAGE_FOLDERS, LABEL_FOLDERS), folder):
        named = {paths.suffix(file): file for file in finder.named(home, paths.stem(image))}
        if suffix := next((suffix for suffix in _LABEL_SUFFIXES if suffix in named), None):
            return named[suffix]
    return None
