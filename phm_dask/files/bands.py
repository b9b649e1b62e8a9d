"""From arrays with any number of bands, in either order of axes, to grey or RGB bytes."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from phm_dask.errors import PhmError
from phm_dask.files.levels import Bands, measure_levels

MAX_PIXELS = 2**30  # decoded at once: 32,768 squared
MAX_BANDS = 16  # an axis this short may hold bands; a longer one holds rows or columns


def check_size(shape: tuple[int, ...], name: str, limit: int = MAX_PIXELS) -> None:
    if shape[0] * shape[1] > limit:
        raise PhmError(
            f"{name} has {shape[1]:,} × {shape[0]:,} pixels, more than the limit of {limit:,}"
        )


def bands_last(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 2:
        return pixels[..., None]
    bands_first = pixels.shape[2] > 4 and len(pixels) <= min(MAX_BANDS, pixels.shape[2] - 1)
    return np.moveaxis(pixels, 0, 2) if bands_first else pixels


def band_indices(count: int, bands: Bands, name: str) -> list[int]:
    """Return the chosen bands counted from 0; by default the first three, or the first."""
    if not bands:
        return [0, 1, 2] if count >= 3 else [0]
    for band in bands:
        if not 1 <= band <= count:
            raise PhmError(f"{name} has no band {band}; its bands are 1 to {count}")
    return [band - 1 for band in bands]


def to_bytes(source: ArrayLike, bands: Bands, name: str) -> np.ndarray:
    """Return the chosen bands as (height, width, bands) uint8, without a copy where they are so."""
    pixels = source if isinstance(source, np.ma.MaskedArray) else np.asarray(source)
    if pixels.ndim not in (2, 3) or pixels.dtype.kind not in "buifc" or not pixels.size:
        raise PhmError(
            f"{name} is not an image: it has shape {pixels.shape} and type {pixels.dtype}, "
            "but an image is (height, width) or (height, width, bands) numbers"
        )
    pixels = bands_last(pixels)
    check_size(pixels.shape, name)
    count = pixels.shape[2]
    indices = band_indices(count, bands, name)
    picture = pixels if indices == list(range(count)) else pixels.take(indices, axis=2)
    if picture.dtype == np.uint8:
        picture = np.asarray(picture)
    else:
        picture = measure_levels(picture.__getitem__, picture.shape).apply(picture)
    is_cut_out = count in (2, 4) and not bands and _is_outline(pixels[..., -1])
    return _on_white(picture, pixels[..., -1]) if is_cut_out else picture


def _is_outline(band: np.ndarray) -> bool:
    """Tell an alpha band that cuts something out from a full one, and from deep infrared data."""
    if band.min() != 0 or (opaque := band.max()) == 0:
        return False
    return band.dtype == np.uint8 or bool(np.mean(band[band != 0] == opaque) >= 0.5)


def _on_white(picture: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Show a cut-out as viewers do."""
    opacity = np.asarray(alpha[..., None], np.float32) / np.float32(alpha.max())
    return (255.5 - (255 - picture) * opacity).astype(np.uint8)


def mix_bands(picture: np.ndarray, colour: bool) -> np.ndarray:
    """Keep three bands as RGB or mix them into luma; mix any other number evenly into grey."""
    if picture.shape[2] == 1:
        return np.ascontiguousarray(picture[..., 0])
    if picture.shape[2] == 3:
        return picture if colour else cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    return np.ascontiguousarray(picture.mean(axis=2, dtype=np.float32) + 0.5, dtype=np.uint8)
