"""Images from files and arrays, whole or by window, in 8 bits and after EXIF rotation."""

import base64
import io
import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import IO

import cv2
import numpy as np
import PIL.Image
from PIL import ImageOps

from phm_dask.data.image import Image, NamedArray, Source
from phm_dask.errors import PhmError
from phm_dask.files import frames, output, paths
from phm_dask.files.bands import MAX_PIXELS, bands_last, check_size, mix_bands, to_bytes
from phm_dask.files.decoding import HEIF_SUFFIXES, PillowFile, encode, samples_of
from phm_dask.files.levels import Bands, Levels, Window
lazy from phm_dask.files.tiffs import TiffScene
lazy from phm_dask.files.videos import read_frame, remembered_index

ImageSource = paths.PathLike | np.ndarray | NamedArray | PIL.Image.Image

IMAGE_SUFFIXES = HEIF_SUFFIXES | (
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif"}
    | {".pgm", ".ppm", ".pbm", ".pnm", ".jp2", ".avif"}
)
MAX_SCENE_PIXELS = 2**38  # of a TIFF that is read by window: 524,288 squared

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_FIRST_SIDEWAYS = 5  # EXIF orientations from here on swap the sides
_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}  # cv2.flip's code for each, after that swap
_MEASURING = [threading.Lock() for _ in range(64)]  # one thread measures a scene, and others wait


@dataclass(frozen=True)
class Scene:
    """A TIFF that stays on disk. It carries its levels, so no worker has to measure them again."""

    path: str
    bands: Bands
    levels: Levels | None

    def read(self, window: Window, colour: bool = True) -> Image:
        with _opened_scene(self.path) as tiff:
            return _read_window(tiff, self, window, colour)


def open_scene(path: str, bands: Bands = None) -> Scene:
    """Measure a TIFF that `reads_by_window`. Deep data takes one pass over the file."""
    with _opened_scene(path) as tiff:
        return Scene(path, bands, tiff.levels(bands))


def is_image(path: str) -> bool:
    return paths.suffix(path) in IMAGE_SUFFIXES


def read_image(
    source: ImageSource, bands: Bands = None, *, colour: bool = True, window: Window | None = None
) -> Image:
    """Decode an image, or a window of it, which is cheap where `reads_by_window` says so.

    ``bands`` are counted from 1: three are red, green and blue, and other numbers are mixed evenly
    into grey. Without ``colour`` the image is grey, which a JPEG gives sooner.
    """
    if not isinstance(source, str | os.PathLike):
        return Image(mix_bands(_from_array(source, bands)[window or ()], colour))
    path, number = frames.split_frame(paths.absolute(source))
    if number is not None:
        frame = NamedArray(paths.redact(path), read_frame(path, number))
        return read_image(frame, bands, colour=colour, window=window)
    with _opened(path) as file:
        if window and not isinstance(file, PillowFile) and file.reads_by_window:
            system, inner = paths.filesystem(path)
            with _MEASURING[hash(path) % len(_MEASURING)]:
                scene = _remembered_scene(path, tuple(bands or ()), system.ukey(inner))
            return _read_window(file, scene, window, colour)
        check_size(file.stored_shape, paths.redact(path), MAX_PIXELS)
        orientation = file.orientation
        pixels = mix_bands(file.decode(bands, colour), colour)
        return Image(_oriented(pixels, orientation)[window or ()])


@lru_cache(maxsize=64)
def _remembered_scene(path: str, bands: tuple[int, ...], version: str) -> Scene:
    """Measure once for all the windows of one ``version`` of a file."""
    return open_scene(path, bands)


def _read_window(tiff: TiffScene, scene: Scene, window: Window, colour: bool) -> Image:
    sides = (
        len(range(*span)) for span in map(slice.indices, window, tiff.stored_shape, strict=False)
    )
    check_size(tuple(sides), paths.redact(scene.path), MAX_PIXELS)
    return Image(mix_bands(tiff.decode_window(window, scene.bands, scene.levels), colour))


def read_grey(source: ImageSource, bands: Bands = None) -> np.ndarray:
    """Return a C-contiguous 2-D uint8 array. It may be the caller's own, so do not write to it."""
    return read_image(source, bands, colour=False).grey


def read_rgb(source: ImageSource, bands: Bands = None) -> np.ndarray:
    """Return a fresh (height, width, 3) uint8 array, which the caller may draw on."""
    return read_image(source, bands).rgb.copy()


def reads_by_window(path: Source) -> bool:
    """Tell whether a window costs less than the whole image."""
    if isinstance(path, NamedArray) or frames.is_frame(path):
        return False
    with _opened(path, header_only=True) as file:
        return not isinstance(file, PillowFile) and file.reads_by_window


def image_shape(path: paths.PathLike | NamedArray) -> tuple[int, int]:
    """Return the height and width after EXIF rotation, from the metadata alone."""
    if isinstance(path, NamedArray):
        return bands_last(path.pixels).shape[:2]
    path, number = frames.split_frame(paths.absolute(path))
    if number is not None:
        return remembered_index(path).shape
    with _opened(path, header_only=True) as file:
        height, width = file.stored_shape
        return (width, height) if file.orientation >= _FIRST_SIDEWAYS else (height, width)


def exif_orientation(path: str) -> int:
    """Return how the stored pixels are rotated, as EXIF numbers it from 1 (not at all) to 8."""
    if frames.is_frame(path):
        return 1
    with _opened(path, header_only=True) as file:
        return file.stored_orientation if isinstance(file, PillowFile) else file.orientation


def write_picture(path: paths.PathLike, rgb: np.ndarray) -> None:
    """Write a grey or colour uint8 array, in the format that the extension names."""
    path = paths.absolute(path)
    if not is_image(path):
        raise PhmError(f"cannot write {paths.redact(path)}: name a picture, such as .png or .jpg")
    with paths.naming(path, "write"):
        encoded = encode(rgb, paths.suffix(path))
    with output.new_file(path) as file:
        file.write(encoded)


def _from_array(source: np.ndarray | NamedArray | PIL.Image.Image, bands: Bands) -> np.ndarray:
    if isinstance(source, PIL.Image.Image):
        return to_bytes(samples_of(ImageOps.exif_transpose(source)), bands, "the image")
    if isinstance(source, NamedArray):
        return to_bytes(source.pixels, bands, source.name)
    return to_bytes(source, bands, "the array")


def _oriented(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation >= _FIRST_SIDEWAYS:
        pixels = cv2.transpose(pixels)
    return cv2.flip(pixels, _FLIPS[orientation]) if orientation in _FLIPS else pixels


@contextmanager
def _opened(path: str, header_only: bool = False) -> Iterator[PillowFile | TiffScene]:
    """Read the header and check the size. Errors in the block name the file as well."""
    name, page = paths.redact(path), 0
    if frames.is_video(path):
        raise PhmError(
            f"{name} is a video, but one image is needed: give it to detect, count or classify, "
            f"or name one frame, as {paths.name(name)}/{paths.name(frames.frame_name(name, 0))}"
        )
    with paths.naming(path), _stream(path, header_only) as file:
        if file.read(4) in _TIFF_SIGNATURES:
            file.seek(0)
            tiff = TiffScene(file, name)
            check_size(
                tiff.stored_shape, name, MAX_SCENE_PIXELS if tiff.reads_by_window else MAX_PIXELS
            )
            if tiff.holds_samples:
                yield tiff
                return
            page = tiff.page.index
        whole = PillowFile(file, name, page)
        check_size(whole.stored_shape, name)
        yield whole


@contextmanager
def _opened_scene(path: str) -> Iterator[TiffScene]:
    with _opened(path) as file:
        if isinstance(file, PillowFile):
            raise OSError("it was replaced while it was being read")
        yield file


def _stream(path: str, header_only: bool) -> IO[bytes]:
    """Fetch an ordinary remote image in one request. Web servers may not offer parts at all."""
    if paths.suffix(path) == ".json":  # LabelMe can embed the image
        return io.BytesIO(base64.b64decode(json.loads(paths.read_bytes(path))["imageData"]))
    is_tiff = paths.suffix(path) in (".tif", ".tiff")
    if paths.is_web(path):
        whole = not is_tiff or (paths.info(path)["size"] or 0) <= paths.MAX_WEB_DOWNLOAD
    else:
        whole = paths.is_url(path) and not is_tiff and not header_only
    return io.BytesIO(paths.read_bytes(path)) if whole else paths.open_binary(path)
