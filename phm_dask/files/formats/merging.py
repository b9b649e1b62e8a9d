"""Several data sets as one, in which an image that they share counts once."""

import hashlib
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from phm_dask.data.dataset import Dataset, LabelledImage, Objects
from phm_dask.data.image import NamedArray, Source
from phm_dask.errors import PhmError
from phm_dask.files import manifests, paths
from phm_dask.files.formats.exports import is_converted
from phm_dask.files.images import read_rgb
from phm_dask.geometry.boxes import axis_aligned
from phm_dask.geometry.overlap import iou

_SAME_OBJECT = 0.5  # the IoU at which evaluation, too, takes two boxes for one object

log = logging.getLogger("phm_dask")


def merged(datasets: Sequence[Dataset]) -> Dataset:
    """Join data sets. A later one corrects the earlier ones, but never empties an image."""
    if len(datasets) == 1:
        return datasets[0]
    identity = _identities([item.image for dataset in datasets for item in dataset])
    held: dict[str, list[LabelledImage]] = {}  # one data set may hold an image twice on purpose
    corrected, spared = [], []
    for dataset in datasets:
        labels, own = dataset.labels, dict[str, list[LabelledImage]]()
        for item in dataset:
            own.setdefault(identity[item.image], []).append(item)
        for key, items in own.items():
            earlier = held.get(key, [])
            if _has_objects(earlier) and not _has_objects(items):
                spared.append(earlier[0].image)
                continue
            held[key] = [_corrected(earlier[0], i, labels) for i in items] if earlier else items
            corrected += [items[0].image] if earlier else []
    if corrected:
        message = "%d images are in several data sets, such as %s; the last one's labels count"
        log.info(message, len(corrected), paths.redact(str(corrected[0])))
    if spared:
        message = "Kept the labels of %d images that a later data set has as background, such as %s"
        log.warning(message, len(spared), paths.redact(str(spared[0])))
    items = [item for items in held.values() for item in items]
    return Dataset(tuple(_renumbered(item, count) for count, item in enumerate(items)))


def _has_objects(items: list[LabelledImage]) -> bool:
    return any(len(item.objects) for item in items)


def _corrected(
    earlier: LabelledImage, later: LabelledImage, labels: Sequence[str]
) -> LabelledImage:
    """The later data set says nothing of classes outside its ``labels``, unless it renamed them."""
    others = earlier.objects[~np.isin(earlier.objects.labels, labels)]
    overlaps = iou(axis_aligned(others.boxes), axis_aligned(later.objects.boxes))
    others = others[overlaps.max(axis=1, initial=0) < _SAME_OBJECT]
    return replace(later, objects=Objects.concatenate([later.objects, others]))


def _renumbered(item: LabelledImage, position: int) -> LabelledImage:
    """Every data set of arrays counts its names from 0."""
    if not isinstance(item.image, NamedArray):
        return item
    return replace(item, image=NamedArray(f"array-{position}", item.image.pixels))


def _identities(images: list[Source]) -> dict[Source, str]:
    """Give an image and its copies one key, and read only the files that may have a copy.

    An export's copy has the same bytes or, if it was converted to PNG, the same pixels.
    """
    images = list(dict.fromkeys(images))
    files = [image for image in images if isinstance(image, str)]
    sizes = dict(zip(files, paths.map_files(_size, files), strict=True))
    counts, any_converted = Counter(sizes.values()), any(map(is_converted, images))

    def identity(image: Source) -> str:
        name = str(image)
        try:
            if is_converted(image) or (any_converted and paths.suffix(name) == ".png"):
                pixels = read_rgb(image)
                return f"{pixels.shape} {hashlib.sha256(pixels.data).hexdigest()}"
            return manifests.checksum(name) if counts[sizes[name]] > 1 else name
        except PhmError:  # whoever needs the pixels reports a missing or damaged image
            return name

    keys: dict[Source, str] = dict(zip(files, paths.map_files(identity, files), strict=True))
    return keys | {image: identity(image) for image in images if image not in keys}


def _size(file: str) -> int | None:
    try:
        return paths.info(file)["size"]
    except PhmError:
        return None
