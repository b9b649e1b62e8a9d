"""Which page of a TIFF file is the image, and what its samples mean."""

from collections.abc import Iterator
from typing import IO

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from phm_dask.files.bands import MAX_BANDS, band_indices, to_bytes
from phm_dask.files.levels import Bands, Levels, Reader, Window, measure_levels
from phm_dask.files.tiff_pages import PageReader

_FAX = (2, 3, 4)  # the CCITT compressions, which versions of tifffile name differently


class TiffScene:
    """The first full image of a TIFF file. Thumbnails, overviews and masks are left alone."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self._name = file, name
        self._tiff = tiff = tifffile.TiffFile(file, name="scene.tif")
        full = (page for page in _pages(tiff) if not (page.is_reduced or page.is_mask))
        self.page = page = next(full, tiff.pages.first)
        self._reader = PageReader(file, page)
        self.orientation = next(
            (n for n in range(1, 9) if n == page.tags.valueof("Orientation")), 1
        )
        # tifffile saves a 3-D array as one page for each step of its first axis.
        is_array = tiff.is_shaped and page.samplesperpixel == 1 and page is tiff.pages.first
        shape = tiff.series[0].shape if is_array else ()
        stack = shape if len(shape) == 3 and min(shape) > 1 else (1, *self._reader.shape)
        self._page_count = stack[0]
        self._pages_are_rows = stack[2] <= MAX_BANDS and stack[2] < stack[0]
        self.stored_shape = (stack[0], stack[1]) if self._pages_are_rows else self._reader.shape

    @property
    def holds_samples(self) -> bool:
        """Whether the numbers are measurements, not palette entries, inks, a fax or the like."""
        page = self.page
        if page.photometric == PHOTOMETRIC.YCBCR:  # which only the JPEG decoder converts
            return page.compression == COMPRESSION.JPEG and page.planarconfig == 1
        plain = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
        return page.photometric in plain and page.compression not in _FAX

    @property
    def reads_by_window(self) -> bool:
        return self._reader.has_cheap_windows and self.orientation == 1 and not self._pages_are_rows

    def levels(self, bands: Bands) -> Levels | None:
        """Measure the levels of the whole scene. Bytes need none, so they are not read."""
        if self._reader.dtype == np.uint8:
            return None
        return measure_levels(self._reader_of(bands), self.stored_shape, self._reader.chunk)

    def decode(self, bands: Bands, colour: bool) -> np.ndarray:
        """Return (height, width, bands) bytes."""
        if self._pages_are_rows:
            return to_bytes(self._tiff.asarray(), bands, self._name)
        samples = self._reader_of(bands)(np.s_[:, :])
        is_deep = samples.dtype != np.uint8
        return self._shown(
            samples, measure_levels(samples.__getitem__, samples.shape) if is_deep else None
        )

    def decode_window(self, window: Window, bands: Bands, levels: Levels | None) -> np.ndarray:
        """Return that part of what `decode` gives, given what `levels` gave."""
        return self._shown(self._reader_of(bands)(window), levels)

    def _shown(self, samples: np.ndarray, levels: Levels | None) -> np.ndarray:
        bits = self.page.bitspersample
        if levels is None and bits in range(1, 8):
            levels = Levels(0, 2**bits - 1, 0)
        picture = levels.apply(samples) if levels else samples
        return 255 - picture if self.page.photometric == PHOTOMETRIC.MINISWHITE else picture

    def _reader_of(self, bands: Bands) -> Reader:
        """The pages of a stack may be times or depths, so they are bands only when chosen."""
        if not bands or self._page_count == 1:
            indices = band_indices(self.page.samplesperpixel, bands, self._name)
            return lambda window: self._reader.read(window, indices)
        chosen = band_indices(self._page_count, bands, self._name)
        pages = [PageReader(self._file, self._tiff.pages[index].aspage()) for index in chosen]
        return lambda window: _stacked([page.read(window, [0]) for page in pages])


def _stacked(planes: list[np.ndarray]) -> np.ndarray:
    return np.ma.dstack(planes) if np.ma.isMaskedArray(planes[0]) else np.dstack(planes)


def _pages(tiff: tifffile.TiffFile) -> Iterator[tifffile.TiffPage]:
    """Yield each page and then its sub-pages, where cameras and scanners put the full image."""
    for page in tiff.pages:
        yield page.aspage()
        yield from (below.aspage() for below in page.pages or ())
