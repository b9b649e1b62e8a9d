"""Co-occurring high-order features of two images, by the Hough transform (2.2 and algorithm 1).

Two patches z and z′ with one word vote for a pose r, their ratio of sizes and rotation rounded to
a bin, and for the translation z/√r − √r·z′. Swapping the images only negates a vote, so the counts
are symmetric, which they are not for the paper's z − r·z′. Rounding r first keeps its noise out of
the translation, so an object matches as well in a corner as in the middle.

A vote weighs the product of its patches' weights, and less if their colours differ. The features of
order n in a bin then add up to the nth elementary symmetric polynomial of its votes, which is
"N choose n" for N votes of weight 1.

``orders`` is a tuple with one item an order: a tuple's length is fixed when compiling, so the loops
over orders unroll.
"""

from typing import NamedTuple

import numpy as np

from phm_dask.compiled import inline, kernel
from phm_dask.highorder.patches import ANGLE, COLOUR, OCTAVE, WEIGHT, X, Y

u32, f64 = np.uint32, np.float64
Sets = tuple[np.ndarray, np.ndarray, np.ndarray]  # see `PatchSets.arrays`

_EMPTY = u32(0xFFFFFFFF)
_FIELD = 24  # bits of a bin's key for each of x and y
_AHEAD = 4  # matches that are written before it is known how many there are


class HoughSpace(NamedTuple):
    """How votes are binned. A single bin of scale or angle ignores that property."""

    roots: np.ndarray  # (scales, angles, 2) float32: √r / cell, with r = 1 in the middle
    per_octave: float
    per_radian: float
    cell: float
    colour: float  # multiplies differences in colour; with 0, patches need have none


class _Votes(NamedTuple):
    """Buffers for the votes between one image and each of several others in turn."""

    starts: np.ndarray  # where each word begins among the one image's patches
    own: np.ndarray  # the patch that voted in the one image
    other: np.ndarray  # and in the other
    keys: np.ndarray  # pose, y and x of the vote's bin
    weights: np.ndarray
    bins: np.ndarray  # a bin goes by the number of its first vote
    table: np.ndarray  # an open hash table from keys to bins
    sums: np.ndarray  # (orders, bins): the features of each order


@kernel
def count_features(
    rows: Sets, columns: Sets, space: HoughSpace, orders: tuple, triangle: bool
) -> np.ndarray:
    """Return (rows, columns, orders) kernels K_n. A ``triangle`` leaves 0 above the diagonal."""
    words, patches, offsets = rows
    counts = np.zeros((len(offsets) - 1, len(columns[2]) - 1, len(orders)))
    for i in range(len(offsets) - 1):
        first, last = offsets[i], offsets[i + 1]
        votes = _allocate(words[first:last], columns[2], len(orders))
        for j in range(i + 1 if triangle else counts.shape[1]):
            count = _transform(patches[first:last], columns, j, space, orders, votes)
            for n in range(len(orders)):
                counts[i, j, n] = _total(votes.sums[n], count)
    return counts


@kernel
def score_patches(
    words: np.ndarray,
    patches: np.ndarray,
    supports: Sets,
    space: HoughSpace,
    orders: tuple,
    factors: np.ndarray,
    coefficients: np.ndarray,
) -> np.ndarray:
    """Algorithm 1. Share Σ_t coefficients[t] Σ_n factors[t, n] K_n^orders[n] among the patches.

    Return (labels, patches). Each feature gives an equal part to each of its n patches.
    """
    votes = _allocate(words, supports[2], len(orders))
    scores = np.zeros((coefficients.shape[1], len(words)))
    shares, slopes = np.empty(len(words)), np.empty(len(orders))
    for t in range(len(coefficients)):
        if not coefficients[t].any():
            continue
        count = _transform(patches, supports, t, space, orders, votes)
        for n in range(len(orders)):
            total = _total(votes.sums[n], count)
            slopes[n] = factors[t, n] * total ** (orders[n] - 1) / (n + 1) if total > 0 else 0.0
        shares[:] = 0
        for v in range(count):
            share, including = 0.0, votes.weights[v]  # the features of order 1 that hold this vote
            for n in range(len(orders)):
                share += slopes[n] * including
                including = votes.weights[v] * (votes.sums[n, votes.bins[v]] - including)
            shares[votes.own[v]] += share
        for label in range(len(scores)):
            for i in range(len(shares)):
                scores[label, i] += coefficients[t, label] * shares[i]
    return scores


@kernel
def occupied_bins(
    words: np.ndarray, patches: np.ndarray, others: Sets, space: HoughSpace, orders: tuple
) -> np.ndarray:
    """List the bins that hold a feature of the highest order.

    A row is the other image's number, the bin's features, and the real and imaginary parts of r
    and t. These move a place z′ in the other image to r·z′ + t in this one.
    """
    votes = _allocate(words, others[2], len(orders))
    features, roots = votes.sums[len(orders) - 1], space.roots.reshape(-1, 2)
    found, size = np.empty((4096, 6)), 0
    row_of = np.empty(len(votes.bins), np.int64)
    for j in range(len(others[2]) - 1):
        count = _transform(patches, others, j, space, orders, votes)
        if size + count > len(found):
            found = np.concatenate((found, np.empty((size + count, 6))))
        theirs = others[1][others[2][j] :]
        for v in range(count):
            first = votes.bins[v]
            if features[first] == 0:
                continue
            if first == v:
                pose = votes.keys[v] >> 2 * _FIELD
                r = (complex(roots[pose, 0], roots[pose, 1]) * space.cell) ** 2
                found[size, 0], found[size, 1] = j, features[first]
                found[size, 2], found[size, 3] = r.real, r.imag
                found[size, 4] = found[size, 5] = 0
                row_of[first] = size
                size += 1
            row, a, b = row_of[first], votes.own[v], votes.other[v]
            r = complex(found[row, 2], found[row, 3])
            t = complex(patches[a, X], patches[a, Y]) - r * complex(theirs[b, X], theirs[b, Y])
            part = votes.weights[v] / votes.sums[0, first]
            found[row, 4] += part * t.real
            found[row, 5] += part * t.imag
    return found[:size]


@kernel
def _allocate(words: np.ndarray, offsets: np.ndarray, order: int) -> _Votes:
    starts = np.zeros(words[-1] + 3 if len(words) else 2, u32)  # the last word stands for absent
    for word in words:
        starts[word + 1] += 1
    room = np.int64(starts.max()) * np.diff(offsets).max() + _AHEAD
    return _Votes(
        np.cumsum(starts).astype(u32),
        np.empty(room, u32),
        np.empty(room, u32),
        np.empty(room, np.int64),
        np.empty(room),
        np.empty(room, u32),
        np.empty(16 * room, u32),
        np.empty((order, room)),
    )


@inline
def _transform(
    patches: np.ndarray, others: Sets, j: int, space: HoughSpace, orders: tuple, votes: _Votes
) -> int:
    """Fill ``votes`` for other image j, and return their number."""
    words, rows, offsets = others
    count = _match(votes.starts, words[offsets[j] : offsets[j + 1]], votes.own, votes.other)
    _vote(patches, rows[offsets[j] :], space, votes, count)
    _find_bins(votes.keys, count, votes.table, votes.bins)
    _add_up(votes.bins, votes.weights, count, orders, votes.sums)
    return count


@inline
def _match(starts: np.ndarray, words: np.ndarray, own: np.ndarray, other: np.ndarray) -> int:
    """List the pairs with one word. Writing ahead avoids a branch that cannot be predicted."""
    count, absent = 0, len(starts) - 2
    for j in range(len(words)):
        word = min(words[j], absent)
        first = starts[u32(word)]
        matches = int(starts[u32(word + 1)] - first)
        for k in range(_AHEAD):
            own[u32(count + k)], other[u32(count + k)] = first + k, j
        for k in range(_AHEAD, matches):
            own[u32(count + k)], other[u32(count + k)] = first + k, j
        count += matches
    return count


@inline
def _vote(a: np.ndarray, b: np.ndarray, space: HoughSpace, votes: _Votes, count: int) -> None:
    """Products of float32 are exact in float64, so ties round alike whichever image comes first."""
    scales, angles = space.roots.shape[:2]
    roots, most, middle = space.roots.reshape(-1), scales // 2, scales * angles // 2
    own, other, keys, weights = votes.own, votes.other, votes.keys, votes.weights
    for v in range(np.uint64(count)):
        i, j = own[v], other[v]
        scale = round((a[i, OCTAVE] - b[j, OCTAVE]) * space.per_octave)
        pose = min(max(scale, -most), most) * angles
        if angles > 1:
            steps = np.rint((a[i, ANGLE] - b[j, ANGLE]) * space.per_radian)
            pose += round(steps - angles * np.rint(steps / angles))
        root, inverse = u32(2 * (middle + pose)), u32(2 * (middle - pose))
        x = a[i, X] * f64(roots[inverse]) - b[j, X] * f64(roots[root])
        y = a[i, Y] * f64(roots[inverse]) - b[j, Y] * f64(roots[root])
        if angles > 1:
            sin, inverse_sin = f64(roots[root + u32(1)]), f64(roots[inverse + u32(1)])
            x -= a[i, Y] * inverse_sin - b[j, Y] * sin
            y += a[i, X] * inverse_sin - b[j, X] * sin
        row = ((middle + pose) << _FIELD) + round(y) + 2 ** (_FIELD - 1)
        keys[v] = (row << _FIELD) + round(x)
        weights[v] = a[i, WEIGHT] * f64(b[j, WEIGHT])
    if space.colour > 0:
        for v in range(np.uint64(count)):
            distance = 0.0
            for band in range(COLOUR, COLOUR + 3):
                distance += (f64(a[own[v], band]) - b[other[v], band]) ** 2
            weights[v] /= 1 + space.colour**2 * distance


@inline
def _find_bins(keys: np.ndarray, count: int, table: np.ndarray, bins: np.ndarray) -> None:
    """Hashing makes the work depend on the votes alone, not on how large the images are."""
    bits = 1
    while 1 << bits < 8 * count:
        bits += 1
    table[: 1 << bits] = _EMPTY
    shift, mask = np.uint64(64 - bits), np.uint64((1 << bits) - 1)
    for v in range(np.uint64(count)):
        slot = np.uint64(keys[v]) * np.uint64(0x9E3779B97F4A7C15) >> shift
        while keys[min(table[slot], u32(v))] != keys[v]:  # an empty slot compares v with itself
            slot = (slot + np.uint64(1)) & mask
        table[slot] = bins[v] = min(table[slot], u32(v))


@inline
def _add_up(
    bins: np.ndarray, weights: np.ndarray, count: int, orders: tuple, sums: np.ndarray
) -> None:
    """A new vote makes a feature of order n + 1 out of each one of order n in its bin."""
    for n in range(len(orders)):
        for v in range(np.uint64(count)):
            sums[n, v] = 0
    for v in range(np.uint64(count)):
        at, weight, lower = bins[v], weights[v], 1.0
        for n in range(len(orders)):
            before = sums[n, at]
            sums[n, at] = before + weight * lower
            lower = before


@inline
def _total(values: np.ndarray, count: int) -> float:
    total = 0.0
    for v in range(np.uint64(count)):
        total += values[v]
    return total
