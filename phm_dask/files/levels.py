"""From samples of any type to 8 bits, by levels that are measured once for a whole scene."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

Bands = Sequence[int] | None  # counted from 1, as in GDAL
Window = tuple[slice, slice]  # rows and columns
Reader = Callable[[Window], np.ndarray]  # gives (rows, columns, bands) samples
_Place = tuple[int, int]  # the first row and column of a block

_BLOCK_SIDE = 128
_GRID = 8  # blocks along each side that stand for the bulk of a scene
_EXTREMES = 8  # blocks at each end of the range that stand for what lies off the grid
_GLINT_SHARE = 0.01  # so little of a block, about 13 px square, does not make it an extreme
_LEAST_CHUNK = (_BLOCK_SIDE, 16 * _BLOCK_SIDE)  # read at once, so that reads are few
_STRIP = 2**16  # samples converted at a time, which stay in the cache
_FAINT = 0.25  # data that spans less than this share of its bit depth is stretched
_TAIL = 0.01  # the percentage at each end that may be clipped
_MAX_MAGNITUDE = 1e30  # beyond lie only no-data values, such as float32's lowest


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
            np.copyto(values, self.fill, where=~_is_data(values))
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


def _is_data(values: np.ndarray) -> np.ndarray:
    return np.abs(values) < _MAX_MAGNITUDE  # false for NaN


def measure_levels(read: Reader, shape: Sequence[int], chunk: Sequence[int] = (1, 1)) -> Levels:
    """Choose levels in one pass over a scene, in pieces no smaller than its stored ``chunk``.

    An 8-bit picture stored in another type gets its own values back. Other data is scaled by the
    bit depth that it fills, or stretched when it is too faint for that.
    """
    values = _sample(read, shape, chunk)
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


def _sample(read: Reader, shape: Sequence[int], chunk: Sequence[int]) -> np.ndarray:
    """Return the values of a grid of blocks, and of the darkest and brightest blocks anywhere.

    A grid alone would miss an island in the sea. The result does not depend on ``chunk``.
    """
    grid = set(product(_grid_starts(shape[0]), _grid_starts(shape[1])))
    chosen: dict[_Place, np.ndarray] = {}
    darkest, brightest = _Leaders(), _Leaders()
    for place, block in _blocks(read, shape, chunk):
        values = _without_hot_pixels(block)
        if place in grid:
            chosen[place] = values
        elif values.size:
            ordered, glint = np.sort(values), int(_GLINT_SHARE * values.size)
            darkest.offer(-float(ordered[glint]), place, values)
            brightest.offer(float(ordered[-1 - glint]), place, values)
    chosen.update([*darkest.blocks.values(), *brightest.blocks.values()])
    return np.concatenate([chosen[place] for place in sorted(chosen)])


class _Leaders:
    """The blocks of highest score. Each score has one, so no-data cannot crowd out the rest."""

    def __init__(self) -> None:
        self.blocks: dict[float, tuple[_Place, np.ndarray]] = {}

    def offer(self, score: float, place: _Place, values: np.ndarray) -> None:
        if score not in self.blocks or place < self.blocks[score][0]:
            self.blocks[score] = place, values
        if len(self.blocks) > _EXTREMES:
            del self.blocks[min(self.blocks)]


def _grid_starts(length: int) -> list[int]:
    return (
        (np.linspace(0, (length - 1) // _BLOCK_SIDE, _GRID).round() * _BLOCK_SIDE)
        .astype(int)
        .tolist()
    )


def _blocks(
    read: Reader, shape: Sequence[int], chunk: Sequence[int]
) -> Iterator[tuple[_Place, np.ndarray]]:
    side = _BLOCK_SIDE
    height, width = (-(-np.maximum(chunk, _LEAST_CHUNK) // side) * side).tolist()
    for top, left in product(range(0, shape[0], height), range(0, shape[1], width)):
        pixels = read((slice(top, top + height), slice(left, left + width)))
        for y, x in product(range(0, pixels.shape[0], side), range(0, pixels.shape[1], side)):
            yield (top + y, left + x), pixels[y : y + side, x : x + side]


def _without_hot_pixels(block: np.ndarray) -> np.ndarray:
    """Return each 3×3 cell's median: lone pixels and lines vanish, but small objects stay."""
    bands = _as_floats(block.transpose(2, 0, 1))
    np.copyto(bands, -np.inf, where=~_is_data(bands))
    centres = tuple(slice(1, -1, 3) if side > 2 else slice(1) for side in block.shape[:2])
    medians = np.concatenate([cv2.medianBlur(band, 3)[centres].ravel() for band in bands])
    return medians[medians > -np.inf]


def _without_sentinels(values: np.ndarray) -> np.ndarray:
    """Drop an extreme far from everything else, such as an undeclared no-data value of −9999."""
    inner = values[(values > values.min()) & (values < values.max())]
    if not inner.size or inner.min() == inner.max():
        return values
    low, high = np.float64(inner.min()), np.float64(inner.max())
    return values[(values >= 2 * low - high) & (values <= 2 * high - low)]
