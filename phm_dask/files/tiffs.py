"""Windows of TIFF scenes, which decode only the tiles or strips that they touch."""

from typing import IO

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from phm_dask.files.levels import Window

_MAX_SEGMENT_PIXELS = 2**26  # a larger compressed strip is no cheaper to read than the whole


class TiffScene:
    """The first image of a TIFF file. Overviews and further pages are left alone."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.tiff = tifffile.TiffFile(file, name="scene.tif")
        self.page = page = self.tiff.pages.first
        self.shape = (page.imagelength, page.imagewidth)
        self.band_count = page.samplesperpixel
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
            and page.predictor == 1
        )

    @property
    def holds_samples(self) -> bool:
        """Whether the numbers are upright measurements, not palette entries, inks or the like."""
        photometric, compression = self.page.photometric, self.page.compression
        return self.page.tags.valueof("Orientation", 1) == 1 and (
            photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
            or (photometric == PHOTOMETRIC.YCBCR and compression == COMPRESSION.JPEG)
        )

    @property
    def has_cheap_windows(self) -> bool:
        return self._raw or self._segment[0] * self._segment[1] <= _MAX_SEGMENT_PIXELS

    @property
    def stack_shape(self) -> tuple[int, ...] | None:
        """The shape of a 3-D array that tifffile saved as one page a plane; otherwise None."""
        if not self.tiff.is_shaped or self.band_count > 1:
            return None
        shape = self.tiff.series[0].shape
        return shape if len(shape) == 3 and min(shape) > 1 else None

    def read(self, window: Window, bands: list[int]) -> np.ndarray:
        """Return (rows, columns, bands) samples, masked where the file declares no data."""
        (top, bottom, _), (left, right, _) = map(slice.indices, window, self.shape)
        height, width = self._segment
        down, across = -(-self.shape[0] // height), -(-self.shape[1] // width)
        shape = (max(bottom - top, 0), max(right - left, 0), len(bands))
        pixels = np.full(shape, self.page.nodata, self.dtype)
        planes = [(b, slice(i, i + 1), [0]) for i, b in enumerate(bands)]
        for plane, targets, sources in planes if self._planar else [(0, slice(None), bands)]:
            for y in range(top // height * height, bottom, height):
                y0, y1 = max(top, y), min(bottom, y + height)
                for x in range(left // width * width, right, width):
                    x0, x1 = max(left, x), min(right, x + width)
                    index = (plane * down + y // height) * across + x // width
                    if self.page.databytecounts[index]:  # a sparse file leaves empty tiles out
                        part = self._rows(index, y0 - y, y1 - y)[:, x0 - x : x1 - x, sources]
                        pixels[y0 - top : y1 - top, x0 - left : x1 - left, targets] = part
        if "GDAL_NODATA" in self.page.tags and self.dtype != np.uint8:
            return np.ma.masked_equal(pixels, self.page.nodata, copy=False)
        return pixels

    def _rows(self, index: int, first: int, last: int) -> np.ndarray:
        """Decode some rows of one tile or strip."""
        offset = self.page.dataoffsets[index]
        if not self._raw:
            data = self._bytes(offset, self.page.databytecounts[index])
            segment = self.page.decode(data, index, jpegtables=self.page.jpegtables)[0]
            return np.asarray(segment)[0, first:last]
        samples = 1 if self._planar else self.band_count
        row_bytes = self._segment[1] * samples * self.dtype.itemsize
        data = self._bytes(offset + first * row_bytes, (last - first) * row_bytes)
        stored = self.dtype.newbyteorder(self.tiff.byteorder)
        return np.frombuffer(data, stored).reshape(last - first, -1, samples)

    def _bytes(self, offset: int, count: int) -> bytes:
        self.file.seek(offset)
        data = self.file.read(count)
        if len(data) < count:
            raise OSError("the file is cut short")
        return data
