"""A Gram matrix as a blockwise Dask array."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed

from phm_dask.files.images import ImageSource
from phm_dask.graphs.patches import patch_block
from phm_dask.highorder.kernel import Kernel
from phm_dask.highorder.patches import PatchSets
from phm_dask.settings import Settings
from phm_dask.settings.weak import WeakSettings

_BLOCKS = 8  # along a side, as far as these sizes allow
_SMALLEST_BLOCK, _LARGEST_BLOCK = 16, 512


@dataclass(frozen=True)
class Blocks:
    """The patches of a collection, in blocks of ``size`` images."""

    parts: Sequence[Delayed]
    size: int
    images: int

    @classmethod
    def of(
        cls,
        images: Sequence[ImageSource],
        encoder: Delayed,
        settings: Settings,
        mirror: bool = False,
    ) -> Self:
        size = min(max(math.ceil(len(images) / _BLOCKS), _SMALLEST_BLOCK), _LARGEST_BLOCK)
        starts = range(0, len(images), size)
        parts = [
            patch_block(images[start : start + size], encoder, settings, mirror) for start in starts
        ]
        return cls(parts, size, len(images))

    def length(self, block: int) -> int:
        return min(self.size, self.images - block * self.size)

    def select(self, images: np.ndarray) -> Delayed:
        """Return the `PatchSets` of these images, given in rising order."""
        block, row = np.divmod(images, self.size)
        picked = [delayed(_pick)(self.parts[b], row[block == b]) for b in np.unique(block)]
        return delayed(PatchSets.concatenate)(picked)


def gram_array(
    rows: Blocks, columns: Blocks | None, settings: WeakSettings, by_order: bool = False
) -> da.Array:
    """Return (rows, columns) float32 kernels, or (orders, rows, columns) ``by_order``.

    Without ``columns`` the matrix is symmetric, and blocks above the diagonal are transposes.
    """
    across, leading = columns or rows, (settings.order,) if by_order else ()
    grid: dict[tuple[int, int], da.Array] = {}
    for i, part in enumerate(rows.parts):
        for j, other in enumerate(across.parts if columns else rows.parts[: i + 1]):
            block = delayed(_block)(part, None if other is part else other, settings, by_order)
            shape = (*leading, rows.length(i), across.length(j))
            grid[i, j] = da.from_delayed(block, shape, np.float32)
            if columns is None and j < i:
                grid[j, i] = da.swapaxes(grid[i, j], -1, -2)
    return da.block(
        [[grid[i, j] for j in range(len(across.parts))] for i in range(len(rows.parts))]
    )


def _block(
    rows: PatchSets, columns: PatchSets | None, settings: WeakSettings, by_order: bool
) -> np.ndarray:
    kernel = Kernel(settings)
    kernels = kernel.by_order(rows, columns)
    combined = np.moveaxis(kernels, -1, 0) if by_order else (kernels * kernel.mix).sum(axis=-1)
    return combined.astype(np.float32)


def _pick(block: PatchSets, rows: np.ndarray) -> PatchSets:
    return PatchSets.of([block[row] for row in rows])
