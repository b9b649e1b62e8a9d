"""Files that are decoded whole: by Pillow, or by another library where Pillow would lose depth."""

import io
import re
import warnings
from functools import cached_property
from typing import IO

import cv2
import numpy as np
import PIL.Image
from PIL import ExifTags
lazy import imagecodecs
lazy import pillow_heif

from phm_dask.files.bands import MAX_PIXELS, to_bytes
from phm_dask.files.levels import Bands

HEIF_SUFFIXES = frozenset({".heic", ".heif", ".hif"})

# Pillow would try every decoder that it has, and some of them start other programs.
_FORMATS = ("JPEG", "PNG", "PPM", "BMP", "GIF", "WEBP", "TIFF", "JPEG2000", "AVIF")
_DEEP_PNG_COLOUR = ("RGB;16B", "RGBA;16B", "LA;16B")
_PNG_METADATA = (b"eXIf", b"Raw profile type exif", b"XML:com.adobe.xmp")
_PNG_TAIL = 2**18  # bytes that are searched for metadata after the pixels; EXIF is at most 64 KiB
_JPEG2000_DEPTH = re.compile(rb"\xff\x4f\xff\x51.{38}(.)", re.DOTALL)  # Ssiz, in the SIZ segment

# Pillow's own limit is below the size of ordinary aerial scenes, and can only be set globally.
if PIL.Image.MAX_IMAGE_PIXELS is not None:
    PIL.Image.MAX_IMAGE_PIXELS = max(PIL.Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)


class PillowFile:
    """One page of an open image file, of which only the header has been read."""

    def __init__(self, file: IO[bytes], name: str, page: int = 0) -> None:
        self._file, self._name = file, name
        head = self._bytes(0, 64)
        formats = _heif_formats() if head[4:8] == b"ftyp" and b"avi" not in head else _FORMATS
        file.seek(0)
        try:
            self._image = image = PIL.Image.open(file, formats=formats)
        except PIL.Image.UnidentifiedImageError:
            raise OSError("it is damaged, or not an image in a supported format") from None
        except PIL.Image.DecompressionBombError:
            raise OSError(f"it has far more pixels than the limit of {MAX_PIXELS:,}") from None
        if page:
            image.seek(page)
        self.stored_shape = image.height, image.width
        self._layout = image.tile[0].args if image.tile else None  # which decoding forgets

    @property
    def orientation(self) -> int:
        """The EXIF orientation that is still to be applied to what `decode` gives."""
        return 1 if self._image.format == "TIFF" else self.stored_orientation  # Pillow applies it

    @cached_property
    def stored_orientation(self) -> int:
        image = self._image
        if image.format == "PNG" and "exif" not in image.info:
            tail = self._bytes(max(self._file.seek(0, io.SEEK_END) - _PNG_TAIL, 0))
            if any(marker in tail for marker in _PNG_METADATA):
                image.load()  # Pillow finds what follows the pixels only by decoding them
        exif = PIL.Image.Image.getexif(image)  # PNG's own would always decode
        return next((n for n in range(1, 9) if n == exif.get(ExifTags.Base.Orientation)), 1)

    def decode(self, bands: Bands, colour: bool) -> np.ndarray:
        """Return (height, width, bands) bytes. Without ``colour``, a JPEG decodes only its luma."""
        if not bands:
            self._image.draft("RGB" if colour else "L", None)
        deep = self._deep_samples()
        return to_bytes(samples_of(self._image) if deep is None else deep, bands, self._name)

    def _deep_samples(self) -> np.ndarray | None:
        """Pillow keeps only the high byte of 16-bit colour, which leaves 12-bit data 16 levels."""
        kind, layout = self._image.format, self._layout
        if kind == "PNG" and layout in _DEEP_PNG_COLOUR:
            return imagecodecs.png_decode(self._bytes())
        if kind == "JPEG2000" and self._image.mode in ("RGB", "RGBA", "LA"):
            depth = _JPEG2000_DEPTH.search(data := self._bytes())
            return imagecodecs.jpeg2k_decode(data) if depth and ord(depth[1]) >= 8 else None
        if kind == "PPM" and isinstance(layout, tuple) and (white := layout[-1]) > 255:
            samples = cv2.imdecode(np.frombuffer(self._bytes(), np.uint8), cv2.IMREAD_UNCHANGED)
            if samples is None:
                raise OSError("the file is cut short")
            return np.atleast_3d(samples)[..., ::-1] * np.float32(65535 / white)  # from BGR
        return None

    def _bytes(self, start: int = 0, count: int = -1) -> bytes:
        self._file.seek(start)
        return self._file.read(count)


def samples_of(image: PIL.Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):
        return np.asarray(image)
    if image.has_transparency_data:
        return np.asarray(image.convert("RGBA"))
    return np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))


def encode(pixels: np.ndarray, suffix: str) -> bytes:
    """Encode in memory, because Pillow does not notice when a write to a file falls short."""
    kind = (
        _heif_formats()[0] if suffix in HEIF_SUFFIXES else PIL.Image.registered_extensions()[suffix]
    )
    encoded = io.BytesIO()
    PIL.Image.fromarray(pixels).save(encoded, kind, **({"quality": 92} if kind == "JPEG" else {}))
    return encoded.getvalue()


def _heif_formats() -> tuple[str, ...]:
    """Load the plugin on first use. It applies a HEIF file's rotation, and scales 10 bits to 8."""
    pillow_heif.register_heif_opener()
    return ("HEIF",)
