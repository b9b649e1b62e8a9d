"""``python -m phm_dask.demo.photos FOLDER``: the generated photos that the tutorial works on."""

import argparse
from dataclasses import replace

import numpy as np

from phm_dask.data.dataset import Dataset, LabelledImage, Objects
from phm_dask.data.image import NamedArray
from phm_dask.demo.scenes import Scenery, make_scene
from phm_dask.demo.sprites import sprite
from phm_dask.errors import PhmError
from phm_dask.files import output, paths
from phm_dask.files.formats import write_annotations
from phm_dask.files.images import write_picture
from phm_dask.geometry.boxes import as_boxes, centres, headings

_TABLE = Scenery(objects=5, shape=(300, 400))
_LABELLED, _HELD_OUT = 8, 6  # photos
_NEW = (7, 0, 2, 4, 5, 8)  # the objects in each photo


def write_photos(folder: paths.PathLike, overwrite: bool = False) -> None:
    """Write ``labelled`` and ``held-out`` with LabelMe's files, and ``new`` without labels."""
    with output.new_output(paths.absolute(folder), overwrite) as draft:
        write_annotations(paths.join(draft, "labelled"), _labelled(_LABELLED, 1), "labelme")
        write_annotations(paths.join(draft, "held-out"), _labelled(_HELD_OUT, 2), "labelme")
        for index in range(len(_NEW)):
            write_picture(paths.join(draft, "new", f"photo-{index}.jpg"), new_photo(index)[0])


def new_photo(index: int) -> tuple[np.ndarray, Objects]:
    return make_scene(replace(_TABLE, objects=_NEW[index]), 3, index)


def _labelled(count: int, seed: int) -> Dataset:
    """Every other photo has axis-aligned boxes, as if two people had shared the work."""
    items = []
    for index in range(count):
        picture, objects = make_scene(_TABLE, seed, index)
        drawn = _axis_aligned(objects) if index % 2 else objects
        items.append(LabelledImage(NamedArray(f"photo-{index}", picture), drawn))
    return Dataset(tuple(items))


def _axis_aligned(objects: Objects) -> Objects:
    """Draw the boxes around the objects' own pixels, and not around their oriented boxes."""
    boxes = []
    for box, label in zip(objects.boxes[:, None], objects.labels, strict=True):
        alpha = sprite(label)[..., 3]
        across, along = (np.argwhere(alpha) / alpha.shape - 0.5).T * box[:, [3, 2]].T
        points = centres(box) + (along + 1j * across) * headings(box)
        low, high = (np.array([end(points.real), end(points.imag)]) for end in (np.min, np.max))
        boxes.append([*(low + high) / 2, *(high - low), 0])
    return replace(objects, boxes=as_boxes(boxes))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Generate the photos of the tutorial.")
    parser.add_argument("folder", help="where to put them")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier photos")
    try:
        write_photos(**vars(parser.parse_args()))
    except PhmError as error:
        parser.exit(1, f"{error}\n")
