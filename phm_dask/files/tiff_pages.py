"""Windows of one page of a TIFF file, which decode only the tiles or strips that they touch."""

import logging
from typing import IO

import imagecodecs
import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from phm_dask.files.levels import Window

_MAX_SEGMENT_PIXELS = 2**26  # a larger compressed strip is no cheaper to read than the whole

# tifffile complains of common no-data values, such as float32's lowest, which are parsed here.
logging.getLogger("tifffile").addFilter(lambda record: "GDAL_NODATA" not in record.getMessage())


class PageReader:
    """Reads a page's samples as they are stored."""

    def __init__(self, file: IO[bytes], page: tifffile.TiffPage) -> None:
        self._file, self._page = file, page
        self.shape = (page.imagelength, page.imagewidth)
        self.dtype = np.dtype(page.dtype)
        self._planar = page.planarconfig == tifffile.PLANARCONFIG.SEPARATE
        self._segment = (
            (page.tilelength, page.tilewidth)
            if page.is_tiled
            else (min(page.rowsperstrip, page.imagelength), page.imagewidth)
        )
        self._raw = (
            page.compression == COMPRESSION.NONE
            and page.bitspersample == 8 * self.dtype.itemsize
            and page.predictor == page.fillorder == 1
        )
        self._no_data = _no_data(page.tags.valueof("GDAL_NODATA"), self.dtype)

    @property
    def chunk(self) -> tuple[int, int]:
        """The least height and width that a read takes from the file."""
        return (1, self._segment[1]) if self._raw else self._segment

    @property
    def has_cheap_windows(self) -> bool:
        return self.chunk[0] * self.chunk[1] <= _MAX_SEGMENT_PIXELS

    def read(self, window: Window, bands: list[int]) -> np.ndarray:
        """Return (rows, columns, bands) samples, masked where the file declares no data."""
        (top, bottom, _), (left, right, _) = map(slice.indices, window, self.shape, strict=False)
        height, width = self._segment
        down, across = -(-self.shape[0] // height), -(-self.shape[1] // width)
        shape = (max(bottom - top, 0), max(right - left, 0), len(bands))
        pixels = np.full(shape, self._no_data or 0, self.dtype)
        planes = [(b, slice(i, i + 1), [0]) for i, b in enumerate(bands)]
        for plane, targets, sources in planes if self._planar else [(0, slice(None), bands)]:
            for y in range(top // height * height, bottom, height):
                y0, y1 = max(top, y), min(bottom, y + height)
                for x in range(left // width * width, right, width):
                    x0, x1 = max(left, x), min(right, x + width)
                    index = (plane * down + y // height) * across + x // width
                    if self._page.databytecounts[index]:  # a sparse file leaves empty tiles out
                        part = self._rows(index, y0 - y, y1 - y)[:, x0 - x : x1 - x, sources]
                        pixels[y0 - top : y1 - top, x0 - left : x1 - left, targets] = part
        if self._no_data is None or self.dtype == np.uint8:
            return pixels
        return np.ma.masked_array(pixels, pixels == self._no_data)

    def _rows(self, index: int, first: int, last: int) -> np.ndarray:
        """Decode some rows of one tile or strip."""
        page, offset = self._page, self._page.dataoffsets[index]
        if self._raw:
            samples = 1 if self._planar else page.samplesperpixel
            row_bytes = self._segment[1] * samples * self.dtype.itemsize
            data = self._bytes(offset + first * row_bytes, (last - first) * row_bytes)
            stored = self.dtype.newbyteorder(page.parent.byteorder)
            return np.frombuffer(data, stored).reshape(last - first, -1, samples)
        data = self._bytes(offset, page.databytecounts[index])
        if page.compression == COMPRESSION.JPEG:  # tifffile takes plain bands for RGB or YCbCr
            if self._planar:
                return imagecodecs.jpeg_decode(data, tables=page.jpegtables)[first:last, :, None]
            if (
                page.photometric == PHOTOMETRIC.MINISBLACK
                and page.samplesperpixel == 3
                and not page.is_jfif
            ):
                return imagecodecs.jpeg_decode(
                    data, tables=page.jpegtables, colorspace="RGB", outcolorspace="RGB"
                )[first:last]
        return np.asarray(page.decode(data, index, jpegtables=page.jpegtables)[0])[0, first:last]

    def _bytes(self, offset: int, count: int) -> bytes:
        self._file.seek(offset)
        data = self._file.read(count)
        if len(data) < count:
            raise OSError("the file is cut short")
        return data


def _no_data(text: str | None, dtype: np.dtype) -> np.generic | None:
    """Parse GDAL's no-data value. One that no sample can have is none."""
    try:
        value = float(str(text).replace(",", "."))
    except ValueError:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        stored = np.float64(value).astype(dtype)
    return stored if dtype.kind in "fc" or stored == value else None
