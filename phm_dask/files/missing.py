"""Naming all missing or unreadable images at once, before any work starts."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from phm_dask.data.dataset import Dataset
from phm_dask.data.image import Source
from phm_dask.errors import PhmError
from phm_dask.files import frames, paths
from phm_dask.files.images import image_shape, read_image, reads_by_window

_WORTH_LISTING = 16  # on object storage, one listing replaces up to a thousand requests
_MAX_NAMED = 200
_DECODERS_AT_ONCE = 4  # each holds a whole image in memory
_STRIP_PIXELS = 2**24  # of a scene that is read by window


def missing_images(images: Dataset | Iterable[Source]) -> list[str]:
    """Return the images that do not exist, in their order. An array always exists."""
    sources = (item.image for item in images) if isinstance(images, Dataset) else images
    wanted = {source: frames.file_of(source) for source in sources if isinstance(source, str)}
    by_folder = defaultdict(list)
    for image in dict.fromkeys(wanted.values()):
        if paths.is_url(image) and not paths.is_web(image):
            by_folder[paths.parent(image)].append(image)
    crowded = [folder for folder, held in by_folder.items() if len(held) >= _WORTH_LISTING]
    listed = {file for files in paths.map_files(paths.files_if_any, crowded) for file in files}
    unlisted = [file for file in dict.fromkeys(wanted.values()) if file not in listed]
    found = dict(zip(unlisted, paths.map_files(paths.exists, unlisted), strict=True))
    return [image for image, file in wanted.items() if not found.get(file, True)]


def require_images(images: Dataset | Iterable[Source], advice: str = "") -> None:
    """Raise one error that names the missing images, and ends in the advice."""
    if missing := missing_images(images):
        count = "1 image is" if len(missing) == 1 else f"{len(missing):,} images are"
        more = f", and {len(missing) - _MAX_NAMED:,} more" if len(missing) > _MAX_NAMED else ""
        named = ", ".join(map(paths.redact, missing[:_MAX_NAMED]))
        raise PhmError(f"{count} missing: {named}{more}{advice and '; '}{advice}")


def require_readable(images: Iterable[str]) -> None:
    """Raise an error that names the missing images, or else the first with a damaged header."""
    wanted = list(images)
    require_images(wanted)
    paths.map_files(image_shape, wanted)


def without_unreadable(dataset: Dataset) -> Dataset:
    """Drop the images that are missing or damaged, and name each in a warning.

    Every image is decoded, because the header of a truncated file looks whole.
    """
    with ThreadPoolExecutor(_DECODERS_AT_ONCE) as pool:
        problems = list(pool.map(_problem_with, (item.image for item in dataset)))
    for problem in filter(None, problems):
        logging.getLogger("phm_dask").warning("Skipped an image: %s", problem)
    if problems and all(problems):
        raise PhmError(f"none of the data set's images can be read; for example, {problems[0]}")
    return Dataset(tuple(item for item, bad in zip(dataset, problems, strict=True) if not bad))


def _problem_with(image: Source) -> str | None:
    try:
        height, width = image_shape(image)
        rows = max(1, _STRIP_PIXELS // width if reads_by_window(image) else height)
        for top in range(0, height, rows):
            read_image(image, colour=False, window=(slice(top, top + rows), slice(None)))
    except PhmError as error:
        return str(error)
    return None
