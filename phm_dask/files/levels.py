"""From samples of any type and any number of bands to 8-bit grey or colour."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from phm_dask.errors import PhmError

Bands = Sequence[int] | None  # counted from 1, as in GDAL
Window = tuple[slice, slice]  # rows and columns

_BLOCKS, _BLOCK_SIDE = 8, 128  # a scene's levels come from a grid of 8×8 blocks of 128 px
_STRIP = 2**16  # samples converted at a time, which stay in the cache
_FAINT = 0.25  # data that spans less than this share of its bit depth is stretched
_TAIL = 0.01  # the percentage at each end that may be clipped


@dataclass(frozen=True)
class Levels:
    """The values that become black and white, and the one that stands in for no data."""

    black: float
    white: float
    fill: float

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        gain = 255 / (self.white - self.black)
        result = np.empty(pixels.shape, np.uint8)
        step = 1 + _STRIP // max(1, pixels[:1].size)
        for top in range(0, len(pixels), step):
            values = _as_floats(pixels[top : top + step])
            np.copyto(values, self.fill, where=~np.isfinite(values))
            np.clip(values, self.black, self.white, out=values)
            values -= self.black
            values *= gain
            result[top : top + step] = np.rint(values, out=values)
        return result


def _as_floats(pixels: np.ndarray) -> np.ndarray:
    """Return a fresh float32 array, in which masked samples are NaN."""
    with np.errstate(over="ignore"):
        magnitudes = np.abs(pixels) if np.iscomplexobj(pixels) else pixels
        return np.ma.filled(magnitudes.astype(np.float32, order="C"), np.nan)


def measure_levels(read: Callable[[Window], np.ndarray], shape: Sequence[int]) -> Levels:
    """Choose levels from a fixed sample, so that every window of a scene gets those of the whole.

    An 8-bit picture stored in another type gets its own values back. Other data is scaled by the
    bit depth that it fills, or stretched when it is too faint for that.
    """
    blocks = [read((rows, columns)) for rows in _spans(shape[0]) for columns in _spans(shape[1])]
    values = np.concatenate([_without_hot_pixels(block) for block in blocks])
    values = values[np.isfinite(values)]
    if not values.size:
        return Levels(0.0, 1.0, 0.0)
    inner = _without_sentinels(values)
    low, fill, high = map(float, np.percentile(inner, [_TAIL, 50, 100 - _TAIL]))
    if low >= -0.1 * high:
        for white in (1.0, 255.0, 4080.0, 65280.0, 65535.0):
            if high <= white and _holds_bytes(inner, white, high - low):
                return Levels(0.0, white, fill)
        # Filters and resampling overshoot white a little.
        depths = (1.0, *(2.0**bits - 1 for bits in range(8, 33)))
        white = next((depth for depth in depths if high <= 1.05 * depth), np.inf)
        if high - low >= _FAINT * white:
            return Levels(0.0, white, fill)
    return Levels(low, high if high > low else low + max(1.0, abs(low)), fill)


def _holds_bytes(values: np.ndarray, white: float, spread: float) -> bool:
    """Tell whether values lie on the 256 steps from 0 to ``white``, and on more than one."""
    lit = values[values > 0]
    steps = lit[:: 1 + lit.size // 4096] * np.float64(255 / white)
    on_a_step = np.abs(steps - np.rint(steps)) < 0.07  # what rounding to float16 or 12 bits leaves
    return not 0 < spread < 0.9 * white / 255 and on_a_step.sum() >= 0.99 * steps.size


def _spans(length: int) -> list[slice]:
    if length <= _BLOCKS * _BLOCK_SIDE:
        return [slice(0, length)]
    starts = np.linspace(0, length - _BLOCK_SIDE, _BLOCKS).astype(int).tolist()
    return [slice(start, start + _BLOCK_SIDE) for start in starts]


def _without_hot_pixels(block: np.ndarray) -> np.ndarray:
    """Return each 3×3 cell's median: lone pixels and lines vanish, but small objects stay."""
    medians = []
    for band in map(_as_floats, np.moveaxis(block, 2, 0)):
        np.copyto(band, -np.inf, where=~np.isfinite(band))
        medians.append(cv2.medianBlur(band, 3)[::3, ::3].ravel())
    return np.concatenate(medians)


def _without_sentinels(values: np.ndarray) -> np.ndarray:
    """Drop an extreme far from everything else, such as an undeclared no-data value of −9999."""
    inner = values[(values > values.min()) & (values < values.max())]
    if not inner.size or inner.min() == inner.max():
        return values
    low, high = np.float64(inner.min()), np.float64(inner.max())
    return values[(values >= 2 * low - high) & (values <= 2 * high - low)]


def band_indices(count: int, bands: Bands, name: str) -> list[int]:
    """Return the chosen bands counted from 0; by default the first three, or the first."""
    if not bands:
        return [0, 1, 2] if count >= 3 else [0]
    for band in bands:
        if not 1 <= band <= count:
            raise PhmError(f"{name} has no band {band}; its bands are 1 to {count}")
    return [band - 1 for band in bands]


def to_grey(picture: np.ndarray) -> np.ndarray:
    """Mix (h, w, bands) bytes: three bands as red, green and blue, other numbers evenly."""
    if picture.shape[2] == 1:
        return np.ascontiguousarray(picture[..., 0])
    if picture.shape[2] == 3:
        return cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    return np.ascontiguousarray(picture.mean(axis=2, dtype=np.float32) + 0.5, dtype=np.uint8)
