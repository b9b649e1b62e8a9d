"""The images and videos that users name: files, folders, globs, archives, data sets and arrays."""

import os
from collections.abc import Iterable

import numpy as np
import PIL.Image

from phm_dask.data.dataset import Dataset
from phm_dask.data.image import NamedArray, Source
from phm_dask.errors import PhmError
from phm_dask.files import frames, paths
from phm_dask.files.formats import archives, lists, loading, unread, yolo_project
from phm_dask.files.formats.documents import DATA_SUFFIXES, PROJECT_SUFFIXES, Document
from phm_dask.files.formats.finder import Finder
from phm_dask.files.images import ImageSource, is_image, read_image

Sources = ImageSource | Dataset | Iterable[ImageSource | Dataset]


def list_sources(sources: Sources, videos: bool = True) -> list[Source]:
    """List the images in files, folders, globs, URLs, data sets and arrays, in order and once each.

    A named image is listed even if it is missing, so that a batch reports it with the others.
    Arrays and Pillow images are named by their position: "array-0", "array-1" and so on. Without
    ``videos``, those in folders are left out.
    """
    is_batch = isinstance(sources, np.ndarray) and (sources.ndim == 4 or sources.dtype.kind in "OU")
    alone = isinstance(sources, str | bytes | Dataset | np.ndarray) and not is_batch
    items = sources if isinstance(sources, Iterable) and not alone else [sources]
    found = (one for count, item in enumerate(items) for one in _sources_of(item, count, videos))
    return list(dict.fromkeys(found))


def list_images(sources: Sources) -> list[str]:
    """List images as `list_sources` does, where only paths and URLs will do."""
    found = list_sources(sources, videos=False)
    if any(isinstance(source, NamedArray) for source in found):
        raise PhmError("images are named by paths or URLs here, and cannot be arrays")
    return list(map(str, found))


def _sources_of(source: object, position: int, videos: bool) -> list[Source]:
    if isinstance(source, Dataset):
        return [item.image for item in source]
    if isinstance(source, str | os.PathLike):
        return [*_images_of(source, videos)]
    if isinstance(source, PIL.Image.Image):
        source = read_image(source).pixels
    if isinstance(source, np.ndarray):
        source = NamedArray(f"array-{position}", source)
    if isinstance(source, NamedArray):
        return [source]
    raise PhmError(f"an image is a path, a URL or an array, not {type(source).__name__}")


def _images_of(source: paths.PathLike, videos: bool = False) -> list[str]:
    path = paths.absolute(source)
    if paths.is_pattern(path):
        matches = paths.glob(path)
        inside = ([m] if is_image(m) else paths.files_in(m) or [m] for m in matches)
        images = _images_among(sorted({file for files in inside for file in files}), path, videos)
    elif _is_picture(path) and not os.path.isdir(path):
        images = [path]
    elif paths.suffix(path) != ".parquet" and paths.is_folder(path):
        images = _images_among(paths.files_in(path), path, videos)
    elif archives.is_archive(path):
        images = _images_among(paths.files_in(archives.folder_in(path)), path, videos)
    elif paths.suffix(path) in PROJECT_SUFFIXES:
        images = _images_of_project(Document(path))
    elif paths.suffix(path) in DATA_SUFFIXES:
        finder = Finder()
        listed = lists.members(Document(path), finder)
        if listed and all(map(_is_picture, listed)):
            return listed
        images = [entry.image for entry in loading.read_entries(path, "all", finder)]
    else:
        paths.info(path)  # it may be an image without an extension, but it must exist
        images = [path]
    if not images:
        raise PhmError(f"no images were found in {paths.redact(path)}")
    return images


def _is_picture(path: str) -> bool:
    return is_image(path) or frames.is_video(path) or frames.is_frame(path)


def _images_among(files: list[str], place: str, videos: bool) -> list[str]:
    """An image's own label file is not worth a mention."""
    images = unread.images_among(files)
    if videos:
        images = sorted([*images, *unread.videos_among(files, images)])
    taken, stems = set(images), set(map(paths.stem, images))
    unread.say_left_out(
        [
            file
            for file in files
            if file not in taken
            and not (paths.suffix(file) in DATA_SUFFIXES and paths.stem(file) in stems)
        ],
        place,
    )
    return images


def _images_of_project(document: Document) -> list[str]:
    project = yolo_project.read_project(document)
    parts = lists.project_images(project, "all", Finder()) if project else {}
    if project and project.parts and not parts and document.suffix != ".data":
        raise document.error("none of the images that train, val or test name were found")
    return [image for images in parts.values() for image in images] or _images_of(document.folder)
