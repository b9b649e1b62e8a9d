"""Data sets that list their images, whose label files are then looked for."""

import logging

from phm_dask.errors import PhmError
from phm_dask.files import paths
from phm_dask.files.formats import lists
from phm_dask.files.formats.documents import Document
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import Entry
from phm_dask.files.formats.readers import KNOWN_FORMATS, read_files
from phm_dask.files.formats.splits import Split
from phm_dask.files.formats.yolo_project import Project, is_name_list
from phm_dask.files.images import is_image

log = logging.getLogger("phm_dask")


def read_project(project: Project, split: Split, finder: Finder) -> list[Entry]:
    """Read a YOLO project. A part without any label file is not labelled, rather than empty."""
    parts = lists.project_images(project, split, finder)
    if not any(finder.exists(image) for images in parts.values() for image in images):
        return []
    finder.adopt(project)
    parts = {part: images for part, images in parts.items() if images}
    bare = [
        part
        for part, images in parts.items()
        if not any(lists.annotation_of(image, finder) for image in images)
    ]
    problem = paths.redact(f"no image of the {' or '.join(bare)} part of {project.path} has labels")
    if len(bare) == len(parts):
        raise PhmError(f"{problem}; YOLO keeps those of images/…/a.jpg in labels/…/a.txt")
    if bare:
        log.warning("Left out a part: %s", problem)
    members = (image for part, images in parts.items() if part not in bare for image in images)
    return read_members(list(dict.fromkeys(members)), finder)


def read_members(members: list[str], finder: Finder) -> list[Entry]:
    """Read images or their label files. A listed image without a label file is background."""
    files = {m: lists.annotation_of(m, finder) if is_image(m) else m for m in members}
    for member, file in files.items():
        if file and file != member:
            finder.pair(file, member)
    read = read_files(list(dict.fromkeys(filter(None, files.values()))), finder)
    entries = []
    for member, file in files.items():
        if file and file not in read:
            raise Document(file).error(
                f"no labels were recognised. The formats are {KNOWN_FORMATS}"
            )
        found = read[file].entries if file else []
        if is_image(member):
            found = [(found[0] if found else Entry(member, []))._replace(image=member)]
        entries += found
    bare = [member for member, file in files.items() if not file]
    say_background(bare)
    orphans = _orphans([member for member in members if is_image(member)], finder)
    if bare:  # one of them may be an orphan's image under another name, so work must not go on
        return entries + [Entry(finder.own_image(f), [], needs_image=f) for f in orphans]
    if orphans:
        message = "Left out %d label files that match no image, such as %s"
        log.warning(message, len(orphans), paths.redact(orphans[0]))
    return entries


def say_background(images: list[str]) -> None:
    if images:
        message = "Took %d images without a label file as background, such as %s"
        log.info(message, len(images), paths.redact(images[0]))


def _orphans(images: list[str], finder: Finder) -> list[str]:
    """Return the text files that lie where the images' labels do, but have no image."""
    orphans: dict[str, None] = {}
    for folder in dict.fromkeys(map(paths.parent, images)):
        for home in lists.label_folders(folder):
            for file in finder.files(home):
                is_text = paths.suffix(file) == ".txt" and not is_name_list(file)
                if is_text and not finder.has_own_image(file):
                    orphans |= {file: None} if Document(file).first_line[:1].isdigit() else {}
    return [file for file in orphans if not is_image(Document(file).first_line)]
