"""A folder per class: each image is one object that covers it whole."""

import posixpath

from phm_dask.files import paths
from phm_dask.files.formats.finder import IMAGE_FOLDERS
from phm_dask.files.formats.marks import Entry, Mark, from_corners, label_of
from phm_dask.files.formats.sizes import shape_if_readable
from phm_dask.files.formats.splits import part_of_folder

BACKGROUND = "background"


def whole_image(image: str, *labels: str) -> Entry:
    """Give an image one object for each label."""
    if not (classes := [label_of(label) for label in labels if label.lower() != BACKGROUND]):
        return Entry(image, [])
    if (shape := shape_if_readable(image)) is None:
        return Entry(image, [], needs_image=image)
    return Entry(image, [Mark(from_corners(0, 0, shape[1], shape[0]), name) for name in classes])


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
