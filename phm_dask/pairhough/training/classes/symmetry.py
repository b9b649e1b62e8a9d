"""Which rotations and flips leave a class looking the same."""

from typing import Literal

import numpy as np

from phm_dask.features.hog import Grid
from phm_dask.geometry.boxes import Boxes
from phm_dask.pairhough.categories import ROUND
from phm_dask.pairhough.training.classes.crops import Crops, grid_for, unit, unsigned
from phm_dask.pairhough.training.classes.matching import match_to_others

_ROTATIONS = 24
_FLIPS: dict[Literal["left-right", "top-bottom"], list[int]] = {
    "left-right": [-1, 1],
    "top-bottom": [1, -1],
}
_SAME = 0.93  # similarity at which two rotations cannot be told apart
_ROUND = 0.7  # similarity at every rotation
_PRINTED = 0.88  # the print on a dial brings it below this; the glints on a nut do not
_ALIKE = 0.6  # similarity from which a front may be only noise
_CLEAR = 2.7  # standard deviations by which a real front leads; noise alone gives 1 to 2.5
_MIRRORS = 0.85
_WINDOW = np.array([1, 1, 1.15, 1.15, 1])  # a box with a margin that shows its outline


def self_matches(crops: Crops, boxes: Boxes) -> np.ndarray:
    """Return how well each object matches the others, at even rotations from its box."""
    windows = _rotated_copies(boxes * _WINDOW, np.arange(0, 180, 360 / _ROTATIONS))
    descriptors = unit(crops.hog(windows, grid_for(boxes), turns=2))
    # An object's own background always matches best unrotated.
    return match_to_others(descriptors, 0) if len(crops) > 1 else descriptors @ descriptors[0, 0]


def self_similarity(matches: np.ndarray) -> np.ndarray:
    """Return the class's `self_matches` at each rotation, relative to no rotation."""
    return (matches.sum(axis=0) / max(matches[:, 0].sum(), 1e-6)).clip(-2, 2)


def symmetry_of(matches: np.ndarray, aspect: float, chosen: bool) -> int:
    """Return how many rotations look the same, or `ROUND`.

    Where headings were ``chosen`` for their match, noise alone makes a front. A real one stands
    out in nearly every object.
    """
    similarity, compact = self_similarity(matches), max(aspect, 1 / aspect) < 1.2
    leads = matches[:, :1] - matches
    clear = leads.mean(axis=0) > _CLEAR * leads.std(axis=0)
    printed = chosen and similarity.min() < _PRINTED and clear[2:-1].all()
    if compact and similarity.min() > _ROUND and not printed:
        return ROUND
    same = (similarity > _SAME) | (chosen & (similarity > _ALIKE) & ~clear)
    orders = (6, 4, 3, 2) if compact else (2,)
    return next((order for order in orders if same[_ROTATIONS // order]), 1)


def mirror_match(crops: Crops, squares: Boxes, offsets: np.ndarray) -> np.ndarray:
    """Return how symmetric the mean object is about the axis at each offset from its window's."""
    windows = _rotated_copies(squares, offsets)
    plain, flipped = (
        unit(unsigned(crops.hog(windows * [1, 1, 1, flip, 1], Grid(6, 6)).sum(axis=0)))
        for flip in (1, -1)
    )
    return np.einsum("tf,tf->t", plain, flipped)


def best_mirror(
    crops: Crops, boxes: Boxes, scenes: np.ndarray, forced: bool
) -> Literal["left-right", "top-bottom"] | None:
    """Return the flip whose results are as close to real objects as those are to each other."""

    def descriptors(flip: list[int]) -> np.ndarray:
        windows = boxes[:, None] * _WINDOW * [1, 1, *flip, 1]
        return unit(unsigned(crops.hog(windows, grid_for(boxes))))[:, 0]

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


def _rotated_copies(boxes: Boxes, degrees: np.ndarray) -> np.ndarray:
    return boxes[:, None] + degrees[:, None] * [0, 0, 0, 0, 1]
