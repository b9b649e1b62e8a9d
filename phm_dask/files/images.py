"""Images from files and arrays, whole or by window, always upright and in 8 bits."""

import base64
import io
import json
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import PIL.Image
from PIL import ExifTags, ImageOps
from PIL.PngImagePlugin import PngImageFile

from phm_dask.data.image import Image, NamedArray, Source
from phm_dask.errors import PhmError
from phm_dask.files import output, paths
from phm_dask.files.levels import (
    Bands,
    Levels,
    Window,
    band_indices,
    measure_levels,
    to_grey,
)

if TYPE_CHECKING:
    from phm_dask.files.tiffs import TiffScene

ImageSource = paths.PathLike | np.ndarray | NamedArray | PIL.Image.Image

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif"}
    | {".pgm", ".ppm", ".pbm", ".pnm", ".jp2", ".avif", ".heic", ".heif", ".hif"}
)
MAX_PIXELS = 2**30  # decoded at once: 32,768 squared
MAX_SCENE_PIXELS = 2**38  # of a TIFF that is read by window: 524,288 squared

# Pillow would try every decoder that it has, and some of them start other programs.
_DECODERS = ("JPEG", "PNG", "PPM", "BMP", "GIF", "WEBP", "TIFF", "JPEG2000", "AVIF")
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_MAX_BANDS_FIRST = 16  # an array with a first axis this short, and a longer last, is (bands, h, w)
_DEEP_COLOUR = ("RGB;16B", "RGBA;16B", "LA;16B")
_MAX_WEB_DOWNLOAD = 2**26  # a larger TIFF needs a server that offers parts of files
_WHOLE = (slice(None), slice(None))

# Pillow's own limit is below the size of ordinary aerial scenes, and can only be set globally.
if PIL.Image.MAX_IMAGE_PIXELS is not None:
    PIL.Image.MAX_IMAGE_PIXELS = max(PIL.Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)


def is_image(path: str) -> bool:
    return paths.suffix(path) in IMAGE_SUFFIXES


def read_image(
    source: ImageSource, bands: Bands = None, *, colour: bool = True, window: Window = _WHOLE
) -> Image:
    """Decode an image, or a window of it, which is cheap where `reads_by_window` says so.

    ``bands`` are counted from 1: three are red, green and blue, and other numbers are mixed evenly
    into grey. Without ``colour`` the image is grey, which a JPEG gives sooner.
    """
    picture = _read(source, bands, "RGB" if colour else "L", window)
    return Image(picture if colour and picture.shape[2] == 3 else to_grey(picture))


def read_grey(source: ImageSource, bands: Bands = None) -> np.ndarray:
    """Return a C-contiguous 2-D uint8 array. It may be the caller's own, so do not write to it."""
    return read_image(source, bands, colour=False).grey


def read_rgb(source: ImageSource, bands: Bands = None) -> np.ndarray:
    """Return a fresh (height, width, 3) uint8 array, which the caller may draw on."""
    return read_image(source, bands).rgb.copy()


def reads_by_window(path: Source) -> bool:
    """Tell whether a window costs less than the whole image."""
    if isinstance(path, NamedArray):
        return False
    with _opened(path, header_only=True) as image:
        return (
            not isinstance(image, PIL.Image.Image)
            and not image.stack_shape
            and image.has_cheap_windows
        )


def image_shape(path: paths.PathLike | NamedArray) -> tuple[int, int]:
    """Return the height and width after EXIF rotation, from the header alone."""
    if isinstance(path, NamedArray):
        return _bands_last(path.pixels).shape[:2]
    with _opened(paths.absolute(path), header_only=True) as image:
        if not isinstance(image, PIL.Image.Image):
            stack = image.stack_shape
            return _bands_last(np.broadcast_to(0, stack)).shape[:2] if stack else image.shape
        sideways = _orientation(image) >= 5 and image.format != "TIFF"  # whose size is upright
        return image.size if sideways else image.size[::-1]


def exif_orientation(path: str) -> int:
    """Return how the stored pixels are turned, as EXIF numbers it from 1 (upright) to 8."""
    with _opened(path, header_only=True) as image:
        return _orientation(image) if isinstance(image, PIL.Image.Image) else 1


def _orientation(image: PIL.Image.Image) -> int:
    value = PIL.Image.Image.getexif(image).get(ExifTags.Base.Orientation)  # PNG's own would decode
    return next((known for known in range(1, 9) if known == value), 1)


def write_picture(path: paths.PathLike, rgb: np.ndarray) -> None:
    """Write a grey or colour uint8 array, in the format that the extension names."""
    path = paths.absolute(path)
    kind = PIL.Image.registered_extensions().get(paths.suffix(path))
    if kind not in _DECODERS:
        raise PhmError(f"cannot write {paths.redact(path)}: name a picture, such as .png or .jpg")
    with output.new_file(path) as file, paths.naming(path, "write"):
        PIL.Image.fromarray(rgb).save(file, kind, **({"quality": 92} if kind == "JPEG" else {}))


@contextmanager
def _opened(path: str, header_only: bool = False) -> Iterator["PIL.Image.Image | TiffScene"]:
    """Read the header and check the size. Errors in the block name the file as well."""
    with paths.naming(path), _stream(path, header_only) as file:
        is_tiff = file.read(4) in _TIFF_SIGNATURES
        file.seek(0)
        if is_tiff:
            from phm_dask.files.tiffs import TiffScene

            scene = TiffScene(file)
            limit = MAX_SCENE_PIXELS if scene.has_cheap_windows else MAX_PIXELS
            _check_size(scene.shape, limit, path)
            if scene.holds_samples:
                yield scene
                return
        try:
            image = PIL.Image.open(file, formats=_DECODERS)
        except PIL.Image.UnidentifiedImageError:
            raise OSError("it is damaged, or not an image in a supported format") from None
        except PIL.Image.DecompressionBombError:
            raise OSError(f"it has far more pixels than the limit of {MAX_PIXELS:,}") from None
        _check_size(image.size[::-1], MAX_PIXELS, path)
        yield image


def _stream(path: str, header_only: bool) -> IO[bytes]:
    """Fetch an ordinary remote image in one request. Web servers may not offer parts at all."""
    if paths.suffix(path) == ".json":  # LabelMe can embed the image
        return io.BytesIO(base64.b64decode(json.loads(paths.read_bytes(path))["imageData"]))
    is_tiff = paths.suffix(path) in (".tif", ".tiff")
    if paths.is_web(path):
        whole = not is_tiff or (paths.info(path)["size"] or 0) <= _MAX_WEB_DOWNLOAD
    else:
        whole = paths.is_url(path) and not is_tiff and not header_only
    return io.BytesIO(paths.read_bytes(path)) if whole else paths.open_binary(path)


def _check_size(shape: tuple[int, ...], limit: int, name: str) -> None:
    if shape[0] * shape[1] > limit:
        raise PhmError(
            f"{paths.redact(name)} has {shape[1]:,} × {shape[0]:,} pixels, "
            f"more than the limit of {limit:,}"
        )


def _read(source: ImageSource, bands: Bands, mode: str, window: Window) -> np.ndarray:
    """Return (height, width, bands) bytes. In ``mode`` "L", a JPEG skips its colour."""
    if isinstance(source, PIL.Image.Image):
        return _from_array(_samples(ImageOps.exif_transpose(source)), bands, "the image")[window]
    if isinstance(source, NamedArray):
        return _from_array(source.pixels, bands, source.name)[window]
    if not isinstance(source, str | os.PathLike):
        return _from_array(source, bands, "the array")[window]
    path = paths.absolute(source)
    with _opened(path) as image:
        if not isinstance(image, PIL.Image.Image):
            if image.stack_shape:
                return _from_array(image.tiff.asarray(), bands, paths.redact(path))[window]
            return _from_scene(image, path, window, bands)
        if not bands:
            image.draft(mode, None)
        if isinstance(image, PngImageFile) and image.tile[0].args in _DEEP_COLOUR:
            return _from_array(_deep_png(path), bands, paths.redact(path))[window]
        ImageOps.exif_transpose(image, in_place=True)
        return _from_array(_samples(image), bands, paths.redact(path))[window]


def _deep_png(path: str) -> np.ndarray:
    """Pillow keeps only the high byte of 16-bit colour, which leaves 12-bit data 16 levels."""
    import imagecodecs

    return imagecodecs.png_decode(paths.read_bytes(path))


def _samples(image: PIL.Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):
        return np.asarray(image)
    if image.has_transparency_data:
        return np.asarray(image.convert("RGBA"))
    return np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))


def _bands_last(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 2:
        return pixels[..., None]
    bands_first = pixels.shape[2] > 4 and len(pixels) <= min(_MAX_BANDS_FIRST, pixels.shape[2] - 1)
    return np.moveaxis(pixels, 0, 2) if bands_first else pixels


def _from_array(source: Any, bands: Bands, name: str) -> np.ndarray:
    pixels = source if np.ma.isMaskedArray(source) else np.asarray(source)
    if pixels.ndim not in (2, 3) or pixels.dtype.kind not in "buifc" or not pixels.size:
        raise PhmError(
            f"{name} is not an image: it has shape {pixels.shape} and type {pixels.dtype}, "
            "but an image is (height, width) or (height, width, bands) numbers"
        )
    pixels = _bands_last(pixels)
    _check_size(pixels.shape, MAX_PIXELS, name)
    count = pixels.shape[2]
    indices = band_indices(count, bands, name)
    picture = pixels if indices == list(range(count)) else pixels.take(indices, axis=2)
    if picture.dtype == np.uint8:
        picture = np.asarray(picture)
    else:
        picture = measure_levels(picture.__getitem__, picture.shape).apply(picture)
    return _on_white(picture, pixels[..., -1]) if count in (2, 4) and not bands else picture


def _on_white(picture: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Show a cut-out as viewers do. With nothing cut out, the band is no outline and is ignored."""
    if alpha.min() != 0 or alpha.max() == 0:
        return picture
    opacity = np.asarray(alpha[..., None], np.float32) / np.float32(alpha.max())
    return (255.5 - (255 - picture) * opacity).astype(np.uint8)


def _from_scene(scene: "TiffScene", path: str, window: Window, bands: Bands) -> np.ndarray:
    sides = [len(range(*span.indices(n))) for span, n in zip(window, scene.shape, strict=True)]
    _check_size(tuple(sides), MAX_PIXELS, path)
    indices = band_indices(scene.band_count, bands, paths.redact(path))
    pixels = scene.read(window, indices)
    if pixels.dtype == np.uint8:
        return pixels
    system, inner = paths.filesystem(path)
    return _scene_levels(path, tuple(indices), system.ukey(inner)).apply(pixels)


@lru_cache(maxsize=64)
def _scene_levels(path: str, indices: tuple[int, ...], version: str) -> Levels:
    """Measure once for all the windows of one ``version`` of a file."""
    from phm_dask.files.tiffs import TiffScene

    with paths.open_binary(path) as file:
        scene = TiffScene(file)
        return measure_levels(lambda window: scene.read(window, list(indices)), scene.shape)
