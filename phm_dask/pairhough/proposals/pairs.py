"""Key point pairs, normalised to the discretised 6-tuple of section 3.2.2."""

import math
from dataclasses import dataclass

import numpy as np

from phm_dask.columns import Columns
from phm_dask.compiled import inline, kernel
from phm_dask.settings.detector import PairSettings

NEAREST = 0.75  # the least R / σ; each scale bin is one octave above the last
ANGLE_BINS = 8


@dataclass(frozen=True, eq=False)
class Points(Columns):
    """Key points that have a word. Places and directions are complex numbers."""

    places: np.ndarray  # complex64
    scales: np.ndarray  # float32 σ
    directions: np.ndarray  # complex64 of length 1
    words: np.ndarray  # int32
    weights: np.ndarray  # float32: the word's weight in eq. 6


@dataclass(frozen=True, eq=False)
class Pairs(Columns):
    """Each pair's key, and the map from its model space to the image: z ↦ middle + z · half."""

    keys: np.ndarray  # int64
    middles: np.ndarray  # complex64
    halves: np.ndarray  # complex64: from the middle to the first point, so |half| is R
    weights: np.ndarray  # float32: w1 · w2


def make_pairs(points: Points, settings: PairSettings) -> Pairs:
    """Pair each point with those at a distance that suits both their scales."""
    if settings.single or len(points) == 0:
        halves = points.directions * points.scales
        return Pairs(points.words.astype(np.int64), points.places, halves, points.weights)
    # A grid of cells, in reading order, finds the neighbours.
    side = NEAREST * 2**settings.reach * 2 * float(points.scales.min())
    column = (np.maximum(points.places.real, 0) / side).astype(np.int64)
    row = (np.maximum(points.places.imag, 0) / side).astype(np.int64)
    shape = int(row.max()) + 1, int(column.max()) + 1
    cells = row * shape[1] + column
    order = np.argsort(cells, kind="stable")
    starts = np.searchsorted(cells[order], np.arange(shape[0] * shape[1] + 1))
    p = points[order]
    limits = settings.reach, min(settings.partners, len(points)), settings.nearest_first
    first, second = _neighbours(p.places, p.scales, starts, shape[0], shape[1], side, *limits)
    return Pairs(
        *_normalise(
            first, second, p.places, p.scales, p.directions, p.words, p.weights, settings.reach
        )
    )


@kernel
def _neighbours(
    places: np.ndarray,
    scales: np.ndarray,
    starts: np.ndarray,
    rows: int,
    columns: int,
    side: float,
    reach: int,
    partners: int,
    nearest_first: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """List each pair once, from its finer point, which limits the distance."""
    first, second = np.empty((2, len(places) * partners), np.int32)
    near, distances = np.empty(len(places) + 1, np.int32), np.empty(len(places) + 1, np.float32)
    count = 0
    for i in range(len(places)):
        x, y, radius = places[i].real, places[i].imag, 2 * NEAREST * 2**reach * scales[i]
        left, right = max(int((x - radius) / side), 0), min(int((x + radius) / side), columns - 1)
        top, bottom = max(int((y - radius) / side), 0), min(int((y + radius) / side), rows - 1)
        found = 0
        for row in range(top, bottom + 1):
            for j in range(starts[row * columns + left], starts[row * columns + right + 1]):
                squared = (places[j].real - x) ** 2 + (places[j].imag - y) ** 2
                coarser = (scales[j] > scales[i]) | ((scales[j] == scales[i]) & (j > i))
                suits = (squared < radius**2) & (squared >= (2 * NEAREST * scales[j]) ** 2)
                near[found], distances[found] = j, squared
                found += coarser & suits  # no branch to mispredict
        limit = np.float32(np.inf)
        if nearest_first and found > partners:
            limit = _kth_smallest(distances[:found], partners)
        end = count + partners
        for k in range(found):
            if distances[k] <= limit and count < end:
                first[count], second[count] = i, near[k]
                count += 1
    return first[:count], second[:count]


@inline
def _kth_smallest(values: np.ndarray, k: int) -> np.float32:
    """Bisect the bits of positive floats: counting vectorises, and sorting does not."""
    bits = values.view(np.int32)
    low, high = np.int32(0), np.int32(0x7F800000)
    while low < high:
        middle, count = np.int32(low + (high - low) // 2), 0
        for i in range(len(bits)):
            count += bits[i] <= middle
        low, high = (low, middle) if count >= k else (np.int32(middle + 1), high)
        low = high if count == k else low
    return np.int32(high).view(np.float32)


@kernel
def _normalise(
    first: np.ndarray,
    second: np.ndarray,
    places: np.ndarray,
    scales: np.ndarray,
    directions: np.ndarray,
    words: np.ndarray,
    weights: np.ndarray,
    reach: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Order each pair by word; with equal words, both orders count."""
    room = 2 * len(first)
    keys, products = np.empty(room, np.int64), np.empty(room, np.float32)
    middles, halves = np.empty(room, np.complex64), np.empty(room, np.complex64)
    count = 0
    for n in range(len(first)):
        i, j = first[n], second[n]
        i, j = (i, j) if words[i] <= words[j] else (j, i)
        for _ in range(2 if words[i] == words[j] else 1):
            half = (places[i] - places[j]) * np.float32(0.5)
            length = math.sqrt(half.real**2 + half.imag**2)
            key = words[j] * (words[j] + 1) // 2 + words[i]
            key = key * reach + _octave(length / scales[i], reach)
            key = key * reach + _octave(length / scales[j], reach)
            key = key * ANGLE_BINS + _octant(directions[i] * half.conjugate())
            keys[count] = key * ANGLE_BINS + _octant(directions[j] * half.conjugate())
            middles[count], halves[count] = places[j] + half, half
            products[count] = weights[i] * weights[j]
            count += 1
            i, j = j, i
    return keys[:count], middles[:count], halves[:count], products[:count]


@inline
def _octave(ratio: float, reach: int) -> int:
    octave = 0
    for k in range(1, reach):
        octave += ratio >= NEAREST * (1 << k)
    return octave


@inline
def _octant(direction: complex) -> int:
    """Number the eighths of the circle. Bins centre on the pair's axis, where edges often lie."""
    turned = direction * complex(0.9238795, 0.3826834)
    return 4 * (turned.imag < 0) + 2 * (turned.real < 0) + (abs(turned.imag) > abs(turned.real))
