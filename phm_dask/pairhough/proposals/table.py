"""The voting models of all keys (section 3.3.1), and the casting of their votes (eq. 7 to 10)."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phm_dask.columns import Columns
from phm_dask.compiled import inline, kernel
from phm_dask.geometry.boxes import Boxes, centres, headings, sizes
from phm_dask.pairhough.folds import ALL_FOLDS
from phm_dask.pairhough.proposals.modes import VOTE
from phm_dask.pairhough.proposals.pairs import Pairs

UNIT = 64  # a row's integers count this many to one R
ROW = ("centre_x", "centre_y", "axis_x", "axis_y", "view", "fold")


def vote_rows(pairs: Pairs, box: Boxes, view: int, fold: int) -> np.ndarray:
    """Map one object into the model space of each pair. Its axis holds both size and heading."""
    centre = (centres(box) - pairs.middles) / pairs.halves
    axis = sizes(box) * headings(box) / pairs.halves
    geometry = UNIT * np.column_stack([centre.real, centre.imag, axis.real, axis.imag])
    rows = np.empty((len(pairs), len(ROW)), np.int16)
    rows[:, :4], rows[:, 4:] = np.rint(geometry).clip(-32767, 32767), (view, fold)
    return rows


@dataclass(frozen=True, eq=False)
class KeyedRows(Columns):
    """Vote rows beside their keys."""

    keys: np.ndarray
    rows: np.ndarray


@dataclass(frozen=True, eq=False)
class VotingTable:
    """The rows of ``keys[i]`` are ``rows[offsets[i] : offsets[i + 1]]``."""

    keys: np.ndarray  # int64, sorted
    offsets: np.ndarray  # int32
    rows: np.ndarray  # (votes, len(ROW)) int16

    @classmethod
    def of(cls, votes: KeyedRows) -> VotingTable:
        """Index rows that are sorted by key."""
        starts = np.flatnonzero(np.diff(votes.keys, prepend=-1))
        return cls(votes.keys[starts], np.append(starts, len(votes)).astype(np.int32), votes.rows)

    def cast(
        self, pairs: Pairs, size_ranges: np.ndarray, gains: np.ndarray, fold: int = ALL_FOLDS
    ) -> np.ndarray:
        """Return float32 rows of `VOTE`, whose space is the view.

        Each view has a range of sizes and a gain on its weights. Rows of ``fold`` are left out.
        """
        found, starts, ends = _look_up(pairs.keys, self._directory, self.offsets)
        hits = pairs[found]
        votes = np.empty((int((ends - starts).sum()), len(VOTE)), np.float32)
        count = _cast(
            *(hits.middles, hits.halves, hits.weights, starts, ends, self.rows),
            *(size_ranges.astype(np.float32), gains.astype(np.float32), fold, votes),
        )
        return votes[:count]

    @cached_property
    def _directory(self) -> np.ndarray:
        """For each block of 64 possible keys, a bit for each that exists and the first's index."""
        blocks = self.keys >> 6
        starts = np.flatnonzero(np.diff(blocks, prepend=-1))
        bits = np.uint64(1) << (self.keys & 63).astype(np.uint64)
        directory = np.zeros((blocks.max(initial=0) + 1, 2), np.uint64)
        directory[blocks[starts], 0] = np.bitwise_or.reduceat(bits, starts)
        directory[blocks[starts], 1] = starts
        return directory


@inline
def _count_bits(word: np.uint64) -> np.uint64:
    count = np.uint64(0)
    while word:  # the compiler turns this into one instruction
        word &= word - np.uint64(1)
        count += np.uint64(1)
    return count


@kernel
def _look_up(
    keys: np.ndarray, directory: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the pairs whose key has rows, and where those start and end."""
    found, index = np.empty(len(keys) + 1, np.int64), np.empty(len(keys) + 1, np.uint64)
    count = 0
    for n in range(len(keys)):
        block, bit = keys[n] >> 6, np.uint64(1) << np.uint64(keys[n] & 63)
        if block < len(directory):
            present = directory[block, 0]
            found[count] = n
            index[count] = directory[block, 1] + _count_bits(present & (bit - np.uint64(1)))
            count += (present & bit) != 0
    starts, ends = np.empty(count, np.int64), np.empty(count, np.int64)
    for n in range(count):
        starts[n], ends[n] = offsets[index[n]], offsets[index[n] + np.uint64(1)]
    return found[:count], starts, ends


@kernel
def _cast(
    middles: np.ndarray,
    halves: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    rows: np.ndarray,
    size_ranges: np.ndarray,
    gains: np.ndarray,
    fold: int,
    votes: np.ndarray,
) -> int:
    """Complex multiplication by the half-vector rotates and scales a row with no trigonometry."""
    count = 0
    for n in range(len(starts)):
        appearances = 0
        for r in range(starts[n], ends[n]):
            appearances += rows[r, 5] != fold
        weight = weights[n] / max(appearances, 1)  # eq. 6
        half = halves[n] * np.float32(1 / UNIT)
        for r in range(starts[n], ends[n]):
            view = rows[r, 4]
            axis = complex(rows[r, 2], rows[r, 3]) * half
            size = math.sqrt(axis.real**2 + axis.imag**2)
            centre = middles[n] + complex(rows[r, 0], rows[r, 1]) * half
            votes[count, 0], votes[count, 1], votes[count, 2] = centre.real, centre.imag, size
            votes[count, 3], votes[count, 4] = axis.real / size, axis.imag / size
            votes[count, 5], votes[count, 6] = weight * gains[view], view
            wanted = (size_ranges[view, 0] <= size) & (size <= size_ranges[view, 1])
            count += wanted & (rows[r, 5] != fold)
    return count
