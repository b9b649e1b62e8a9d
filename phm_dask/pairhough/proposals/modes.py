"""Maxima of the votes' density: grid seeding (5.5.2) and mean shift (eq. 11 to 15).

The balloon estimator has one more term than in the paper, for the angle. With that term's weight
at zero and the votes folded into four spaces, it is the paper's.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from phm_dask.compiled import inline, kernel

VOTE = ("x", "y", "size", "cos", "sin", "weight", "space")  # columns of votes, and of modes
X, Y, SIZE, COS, SIN, WEIGHT, SPACE = range(len(VOTE))
ANGLE_BANDWIDTH = 30.0  # degrees
FOLDED_SPACES = 4
_INDEX_CELL = 0.5  # sides of cells, as shares of the size
_SEED_CELL = 0.25
_STEPS = 5


@dataclass(frozen=True, eq=False)
class VoteSpace:
    """Votes sorted into hashed cells of space, place and half an octave of size."""

    votes: np.ndarray
    starts: np.ndarray
    folded: bool

    @classmethod
    def of(cls, votes: np.ndarray, folded: bool) -> Self:
        votes = _fold(votes) if folded else votes
        return cls(*_sort_into_cells(votes, 1 << max(len(votes).bit_length() - 1, 4)), folded)

    def modes(
        self, bandwidth: float, power: float, most: int, least: float, sure: float = math.inf
    ) -> np.ndarray:
        """Return maxima of density ``least`` or more, best first: ``most``, plus sure ones.

        They are rows like the votes', with the density as weight and the view as space.
        """
        room = 2 << len(self.votes).bit_length()
        seeds, masses = _seed_cells(self.votes, room, not self.folded)
        masses = masses / self.votes[seeds, SIZE] ** np.float32(2 * power)
        # A peak's mass spreads over several cells.
        seeds = seeds[_best(masses, 2 * most, least / 3, sure)]
        modes = self._climb(self.votes[seeds], seeds, bandwidth, power, _STEPS)
        if self.folded:
            modes[:, SPACE] //= FOLDED_SPACES
        return modes[_best(modes[:, WEIGHT], most, least, sure)]

    def density(self, places: np.ndarray, bandwidth: float, power: float) -> np.ndarray:
        """Return the density at rows like the votes'."""
        places = _fold(places) if self.folded else places.copy()
        return self._climb(places, np.full(len(places), -1), bandwidth, power, 1)[:, WEIGHT]

    def _climb(
        self, places: np.ndarray, seeds: np.ndarray, bandwidth: float, power: float, steps: int
    ) -> np.ndarray:
        angle_weight = 0.0 if self.folded else math.radians(ANGLE_BANDWIDTH) ** -2
        _balloon_mean_shift(
            self.votes, self.starts, places, seeds, bandwidth, power, angle_weight, steps
        )
        return places


@kernel
def as_votes(boxes: np.ndarray, views: np.ndarray) -> np.ndarray:
    """Return rows like the votes', without weight."""
    votes = np.zeros((len(boxes), len(VOTE)), np.float32)
    for n in range(len(boxes)):
        angle = math.radians(boxes[n, 4])
        votes[n, X], votes[n, Y], votes[n, SPACE] = boxes[n, 0], boxes[n, 1], views[n]
        votes[n, SIZE] = max(boxes[n, 2], boxes[n, 3])
        votes[n, COS], votes[n, SIN] = math.cos(angle), math.sin(angle)
    return votes


def _best(values: np.ndarray, most: int, least: float, sure: float) -> np.ndarray:
    """Return the indices of the highest values. Sure ones take room of their own."""
    worthy = np.flatnonzero(values > least)
    room = most + min(int((values > sure).sum()), 10 * most)
    return worthy[np.argsort(-values[worthy], kind="stable")[:room]]


def _fold(votes: np.ndarray) -> np.ndarray:
    """Give each view the four spaces of section 3.3.2, in which opposite headings are the same."""
    eighth = np.rint(np.arctan2(votes[:, SIN], votes[:, COS]) * 4 / np.pi) % 8
    folded = votes.copy()
    folded[eighth >= FOLDED_SPACES, COS : SIN + 1] *= -1
    folded[:, SPACE] = votes[:, SPACE] * FOLDED_SPACES + eighth % FOLDED_SPACES
    return folded


@inline
def _level(size: float) -> tuple[int, float]:
    """Return the number of the size's half-octave, and the least size in it."""
    octave = (np.float32(size).view(np.int32) >> 23) - 127
    base = np.int32((octave + 127) << 23).view(np.float32)
    upper = size >= base * math.sqrt(2)
    return int(2 * octave + upper), float(base) * (math.sqrt(2) if upper else 1.0)


@inline
def _hash(space: int, level: int, column: int, row: int) -> int:
    mixed = (((space * 64 + level) << 40) + (row << 20) + column) * 0x2545F4914F6CDD1D
    return (mixed ^ (mixed >> 29)) * 0x5851F42D4C957F2D >> 20


@inline
def _cell(vote: np.ndarray, space: int, side: float) -> int:
    level, base = _level(vote[SIZE])
    per_pixel = 1 / (side * base)
    return _hash(space, level, math.floor(vote[X] * per_pixel), math.floor(vote[Y] * per_pixel))


@kernel
def _sort_into_cells(votes: np.ndarray, buckets: int) -> tuple[np.ndarray, np.ndarray]:
    bucket, starts = np.empty(len(votes), np.int32), np.zeros(buckets + 2, np.int32)
    for v in range(len(votes)):
        bucket[v] = _cell(votes[v], int(votes[v, SPACE]), _INDEX_CELL) & (buckets - 1)
        starts[bucket[v] + 2] += 1
    for b in range(buckets):
        starts[b + 2] += starts[b + 1]
    ordered = np.empty(votes.shape, np.float32)
    for v in range(len(votes)):
        place = starts[bucket[v] + 1]
        starts[bucket[v] + 1] += 1
        for k in range(7):
            ordered[place, k] = votes[v, k]
    return ordered, starts[:-1]


@kernel
def _seed_cells(votes: np.ndarray, room: int, by_angle: bool) -> tuple[np.ndarray, np.ndarray]:
    """Sum the votes in the occupied cells of a grid. Return a vote in each, and the sums."""
    slots = np.zeros(room, np.int32)  # an open hash table of cell numbers, counted from 1
    cells, seeds = np.empty(len(votes), np.int64), np.empty(len(votes), np.int64)
    masses = np.zeros(len(votes), np.float32)
    count = 0
    for v in range(len(votes)):
        cos, sin = votes[v, COS], votes[v, SIN]
        octant = by_angle * (4 * (sin < 0) + 2 * (cos < 0) + (abs(sin) > abs(cos)))
        cell = _cell(votes[v], int(votes[v, SPACE]) * 8 + octant, _SEED_CELL)
        slot = cell & (room - 1)
        while slots[slot] and cells[slots[slot] - 1] != cell:
            slot = (slot + 1) & (room - 1)
        if not slots[slot]:
            cells[count], seeds[count] = cell, v
            count += 1
            slots[slot] = count
        masses[slots[slot] - 1] += votes[v, WEIGHT]
    return seeds[:count], masses[:count]


@inline
def _inside_bandwidth(
    votes: np.ndarray,
    starts: np.ndarray,
    place: np.ndarray,
    bandwidth: float,
    angle_weight: float,
    near: np.ndarray,
    distances: np.ndarray,
    visited: np.ndarray,
) -> int:
    """List the votes inside the kernel at ``place``, with their squared distances in its units."""
    x, y, size, cos, sin = place[X], place[Y], place[SIZE], place[COS], place[SIN]
    radius = bandwidth * size
    per_area, per_chord = np.float32(1 / radius**2), np.float32(angle_weight)
    level, base = _level(size - radius)
    count = cells = 0
    while base < size + radius:
        side = _INDEX_CELL * base
        for row in range(math.floor((y - radius) / side), math.floor((y + radius) / side) + 1):
            for col in range(math.floor((x - radius) / side), math.floor((x + radius) / side) + 1):
                bucket = _hash(int(place[SPACE]), level, col, row) & (len(starts) - 2)
                repeated = False  # two cells can share a bucket
                for earlier in range(cells):
                    repeated |= visited[earlier] == bucket
                visited[cells] = bucket
                cells += 1
                end = starts[bucket + (not repeated)]
                for v in range(np.uint64(starts[bucket]), np.uint64(end)):
                    dx, dy, ds = votes[v, X] - x, votes[v, Y] - y, votes[v, SIZE] - size
                    dc, dn = votes[v, COS] - cos, votes[v, SIN] - sin
                    distance = (dx * dx + dy * dy + ds * ds) * per_area
                    distance += (dc * dc + dn * dn) * per_chord
                    near[count], distances[count] = v, distance
                    count += (distance < 1) & (votes[v, SPACE] == place[SPACE])
        level, base = level + 1, base * math.sqrt(2)
    return count


@kernel
def _balloon_mean_shift(
    votes: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    seeds: np.ndarray,
    bandwidth: float,
    power: float,
    angle_weight: float,
    steps: int,
) -> None:
    """Move places uphill, and write their densities as weights.

    A place that started from a seed vote claims the votes where it ends. It gets no density if
    they mostly belong to an earlier one, so that each mode is reported once.
    """
    claimed = np.zeros(len(votes), np.bool_)
    near, distances = np.empty(len(votes) + 1, np.uint32), np.empty(len(votes) + 1, np.float32)
    visited = np.empty(256, np.int64)  # ample for a bandwidth up to 0.5
    for n in range(len(places)):
        place = places[n]
        place[WEIGHT] = 0
        if seeds[n] >= 0 and claimed[seeds[n]]:
            continue
        count = 0
        for _ in range(steps):
            count = _inside_bandwidth(
                votes, starts, place, bandwidth, angle_weight, near, distances, visited
            )
            mass = density = taken = x = y = size = cos = sin = spread = 0.0
            for i in range(count):
                v, weight = near[i], votes[near[i], WEIGHT]
                share = weight * (1 - distances[i])  # eq. 12
                mass, density, taken = mass + weight, density + share, taken + share * claimed[v]
                dx, dy = votes[v, X] - place[X], votes[v, Y] - place[Y]
                ds = votes[v, SIZE] - place[SIZE]
                x, y, size = x + weight * dx, y + weight * dy, size + weight * ds
                spread += weight * (dx * dx + dy * dy + ds * ds)
                cos, sin = cos + share * votes[v, COS], sin + share * votes[v, SIN]
            if density <= 0 or taken > 0.6 * density:
                place[WEIGHT] = 0
                break
            place[WEIGHT] = density / place[SIZE] ** (2 * power)  # eq. 11
            size += spread / place[SIZE] - power * bandwidth**2 * place[SIZE] * density  # eq. 15
            moved = (x * x + y * y + size * size) / (mass * bandwidth * place[SIZE]) ** 2
            place[X], place[Y] = place[X] + x / mass, place[Y] + y / mass
            place[SIZE] += size / mass
            length = math.sqrt(cos * cos + sin * sin) + 1e-30  # the circular mean (4.1.2)
            place[COS], place[SIN] = cos / length, sin / length
            if moved < 0.005:
                break
        if seeds[n] >= 0 and place[WEIGHT] > 0:
            for i in range(count):
                claimed[near[i]] = True
