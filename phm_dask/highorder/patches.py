"""An image as a set of patches, each a word with a place, a size and an angle (section 2)."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from phm_dask.columns import Columns
from phm_dask.features.keypoints import Keypoints
from phm_dask.settings.weak import WeakSettings

X, Y, OCTAVE, ANGLE, WEIGHT, COLOUR = range(6)
_MAX_PER_WORD = 16  # so two images cast at most this many votes a patch, however repetitive


@dataclass(frozen=True, eq=False)
class Patches(Columns):
    """The patches of one image, sorted by word."""

    words: np.ndarray  # int32
    rows: np.ndarray  # float32: x, y, log2 of σ, angle in radians, weight, and 3 or 0 of colour

    @classmethod
    def of(
        cls,
        points: Keypoints,
        words: np.ndarray,
        settings: WeakSettings,
        crowd: float = 1.0,
        colours: np.ndarray | None = None,
    ) -> Self:
        """Weigh each of a word's n patches by n^-burst, and thin out the commonest words.

        A scene as large as ``crowd`` ordinary images may hold that many times more of each word.
        """
        order = np.argsort(words, kind="stable")
        words = words[order].astype(np.int32)
        count = np.bincount(words)[words]
        rank = np.arange(len(words)) - np.searchsorted(words, words)
        spared = np.minimum(count, int(_MAX_PER_WORD * crowd))
        weights = (1 + (count - 1) / crowd) ** -settings.burst
        if settings.compensate:
            weights = weights * count / spared
        columns = [points.xy[order], np.log2(points.scale[order]), points.angle[order], weights]
        if colours is not None:
            columns.append(colours[order])
        return cls(words, np.column_stack(columns).astype(np.float32))[
            rank * spared % count < spared  # evenly spaced among the word's patches
        ]

    @property
    def places(self) -> np.ndarray:
        """The centres as complex numbers."""
        return self.rows[:, X] + 1j * self.rows[:, Y]


@dataclass(frozen=True, eq=False)
class PatchSets:
    """The patches of several images end to end, so that one kernel call can visit them all."""

    words: np.ndarray
    rows: np.ndarray
    offsets: np.ndarray  # (images + 1,) int64

    @classmethod
    def of(cls, images: Sequence[Patches]) -> Self:
        """Pack one or more images."""
        joined = Patches.concatenate(images)
        return cls(joined.words, joined.rows, np.cumsum([0, *map(len, images)]))

    @classmethod
    def concatenate(cls, parts: Iterable[Self]) -> Self:
        return cls.of([image for part in parts for image in part])

    def select(self, images: Iterable[int]) -> Self:
        return self.of([self[image] for image in images])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, image: int) -> Patches:
        span = slice(self.offsets[image], self.offsets[image + 1])
        return Patches(self.words[span], self.rows[span])

    def __iter__(self) -> Iterator[Patches]:
        return (self[image] for image in range(len(self)))

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The form that compiled code takes."""
        return self.words, self.rows, self.offsets
