"""A fixed camera's backdrop. Every two images match best on it, so it would pass for the object."""

from collections.abc import Sequence

import numpy as np

from phm_dask.highorder.patches import COLOUR, Patches

_CELL = 8  # pixels within which a patch counts as being in the same place
_SHARE, _MIN_IMAGES = 0.1, 3  # of the images without the class; chance gives far fewer
_BASE = 8209  # more than there are words, so that different patches seldom share a key


def static_patches(negatives: Sequence[Patches]) -> np.ndarray:
    """Return the keys of patches that recur in one place in images without the class."""
    seen = np.concatenate([np.unique(_keys(patches)) for patches in negatives])
    keys, images = np.unique(seen, return_counts=True)
    return keys[images >= max(_SHARE * len(negatives), _MIN_IMAGES)]


def is_static(patches: Patches, static: np.ndarray) -> np.ndarray:
    return np.isin(_keys(patches), static)


def _keys(patches: Patches) -> np.ndarray:
    columns = np.column_stack(
        [patches.words, patches.rows[:, :2] / _CELL, patches.rows[:, COLOUR:]]
    )
    return np.rint(columns).astype(np.int64) @ _BASE ** np.arange(columns.shape[1])
