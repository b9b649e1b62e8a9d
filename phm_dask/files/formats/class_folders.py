"""A folder per class: each image is one object that covers it whole."""

import posixpath

from phm_dask.files import paths
from phm_dask.files.formats.finder import IMAGE_FOLDERS
from phm_dask.files.formats.marks import Entry, Mark, from_corners, label_of
from phm_dask.files.formats.splits import part_of_folder
from phm_dask.files.images import image_shape

BACKGROUND = "background"


def whole_image(image: str, label: str) -> Entry:
    if label.lower() == BACKGROUND:
        return Entry(image, [])
    height, width = image_shape(image)
    return Entry(image, [Mark(from_corners(0, 0, width, height), label_of(label))])


def read(folder: str, images: list[str]) -> list[Entry]:
    """Return the images that lie in a class's folder, at any depth."""
    labels = {image: label for image in images if (label := _class_of(image, folder))}
    if all(part_of_folder(label) for label in labels.values()):
        return []  # only train/ and test/, with no classes inside
    return paths.map_files(lambda image: whole_image(image, labels[image]), list(labels))


def _class_of(image: str, folder: str) -> str | None:
    """Pass over the folders of parts, though the innermost ``train`` is the vehicle."""
    names = posixpath.dirname(paths.relative(image, folder)).split("/")
    names = [name for name in names if name and (name == "pos" or name not in IMAGE_FOLDERS)]
    return next((name for name in names if not part_of_folder(name)), names[-1] if names else None)
