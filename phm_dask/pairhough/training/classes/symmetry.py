"""Which rotations and flips leave a class looking the same."""

from typing import Literal

import numpy as np

from phm_dask.features.hog import Grid
from phm_dask.pairhough.categories import ROUND
from phm_dask.pairhough.training.classes.crops import Crops, unit

_ROTATIONS = 24
_FLIPS: dict[Literal["left-right", "top-bottom"], list[int]] = {
    "left-right": [-1, 1],
    "top-bottom": [1, -1],
}
_SAME = 0.93  # similarity at which two rotations cannot be told apart
_ROUND = 0.7  # similarity at every rotation
_MIRRORS = 0.85


def grid_for(sides: np.ndarray) -> Grid:
    return Grid.fitting(float(np.median(sides[..., 0] / sides[..., 1])), 48)


def self_similarity(crops: Crops, sides: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Return how well the objects match each other at each rotation, relative to no rotation."""
    rotations = angles[:, None] + np.arange(_ROTATIONS) * 360 / _ROTATIONS
    descriptors = unit(crops.hog(1.15 * sides[:, None], rotations, grid_for(sides)))
    matches = descriptors.sum(axis=0) @ descriptors[:, 0].sum(axis=0)
    if len(crops) > 1:  # an object's own background always matches best unrotated
        matches -= np.einsum("ntf,nf->t", descriptors, descriptors[:, 0])
    return (matches / max(matches[0], 1e-6)).clip(-2, 2)


def symmetry_of(similarity: np.ndarray, aspect: float) -> int:
    """Return how many rotations look the same, or `ROUND`."""
    compact = max(aspect, 1 / aspect) < 1.2
    if compact and similarity.min() > _ROUND:
        return ROUND
    orders = (6, 4, 3, 2) if compact else (2,)
    return next((order for order in orders if similarity[_ROTATIONS // order] > _SAME), 1)


def best_mirror(
    crops: Crops, sides: np.ndarray, angles: np.ndarray, scenes: np.ndarray, forced: bool
) -> Literal["left-right", "top-bottom"] | None:
    """Return the flip whose results are as close to real objects as those are to each other."""

    def descriptors(flip: list[int]) -> np.ndarray:
        windows = 1.15 * sides[:, None] * flip
        return unit(crops.hog(windows, angles[:, None], grid_for(sides), signed=False))[:, 0]

    plain = descriptors([1, 1])
    # Objects of one image share their light, so those of other images are the fairer test.
    groups = scenes if np.ptp(scenes) else np.arange(len(scenes))
    others = (groups[:, None] != groups) | (len(groups) == 1)

    def closeness(flip: list[int]) -> float:
        return float(np.where(others, descriptors(flip) @ plain.T, -1).max(axis=1).mean())

    scores = {name: closeness(flip) for name, flip in _FLIPS.items()}
    best = max(scores, key=scores.__getitem__)
    # Shadows spoil even a true symmetry, which still fits far better than the other flip.
    real = closeness([1, 1])
    needed = min(_MIRRORS * real, (real + min(scores.values())) / 2)
    return best if forced or scores[best] > needed else None


def mirror_match(
    crops: Crops, sides: np.ndarray, angles: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Return, for each offset from the angles, how symmetric the mean object is about that axis."""
    rotations, grid = angles[:, None] + offsets, Grid(6, 6)
    plain, flipped = (
        unit(crops.hog(sides[:, None] * flip, rotations, grid, signed=False).sum(axis=0))
        for flip in ([1, 1], [1, -1])
    )
    return np.einsum("tf,tf->t", plain, flipped)
