"""A Gram matrix as a blockwise Dask array."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed

from phm_dask.graphs.patches import Sources, patch_block
from phm_dask.highorder.high_order_kernel import HighOrderKernel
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
        cls, images: Sources, encoder: Delayed, settings: Settings, mirror: bool = False
    ) -> Self:
        size = _block_size(len(images))
        starts = range(0, len(images), size)
        parts = [
            patch_block(images[start : start + size], encoder, settings, mirror) for start in starts
        ]
        return cls(parts, size, len(images))

    @classmethod
    def of_patches(cls, images: Sequence[Delayed]) -> Self:
        """Pack each image's `Patches`."""
        size = _block_size(len(images))
        starts = range(0, len(images), size)
        return cls([delayed(PatchSets.of)(images[i : i + size]) for i in starts], size, len(images))

    def as_array(self) -> da.Array:
        """Return an array with one element an image, whose chunks are the `PatchSets`."""
        lengths = np.diff([*range(0, self.images, self.size), self.images]).tolist()
        chunks = zip(self.parts, lengths, strict=True)
        return da.concatenate([da.from_delayed(part, (n,), object) for part, n in chunks])

    def select(self, images: np.ndarray) -> Delayed:
        """Return the `PatchSets` of these images, given in rising order."""
        block, row = np.divmod(images, self.size)
        picked = [
            delayed(PatchSets.select)(self.parts[b], row[block == b]) for b in np.unique(block)
        ]
        return delayed(PatchSets.concatenate)(picked)


def gram_array(
    rows: Blocks, columns: Blocks | None, settings: WeakSettings, by_order: bool = False
) -> da.Array:
    """Return (rows, columns) float32 kernels, or (orders, rows, columns) ``by_order``.

    Without ``columns`` the matrix is symmetric, and blocks above the diagonal are transposes.
    """
    down = rows.as_array()
    across = columns.as_array() if columns else down
    gram = da.blockwise(
        partial(_block, settings=settings, by_order=by_order),
        "nij" if by_order else "ij",
        *(down, "i", across, "j"),
        new_axes={"n": settings.order} if by_order else None,
        meta=np.empty((0,) * (2 + by_order), np.float32),
    )
    if columns:
        return gram
    # Dask computes only the blocks that are used.
    lower, upper, side = gram.blocks, da.swapaxes(gram, -1, -2).blocks, range(len(rows.parts))
    return da.block([[(lower if j <= i else upper)[..., i, j] for j in side] for i in side])


def _block_size(images: int) -> int:
    return min(max(math.ceil(images / _BLOCKS), _SMALLEST_BLOCK), _LARGEST_BLOCK)


def _block(
    rows: PatchSets, columns: PatchSets, settings: WeakSettings, by_order: bool
) -> np.ndarray:
    kernel = HighOrderKernel(settings)
    kernels = kernel.by_order(rows, None if columns is rows else columns)
    combined = np.moveaxis(kernels, -1, 0) if by_order else (kernels * kernel.mix).sum(axis=-1)
    return combined.astype(np.float32)
