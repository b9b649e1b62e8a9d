"""Each object's heading, where labels are axis-aligned or hold only up to half or quarter turns."""

from dataclasses import dataclass

import numpy as np

from phm_dask.features.hog import Grid
from phm_dask.geometry.boxes import angle_error
from phm_dask.pairhough.categories import Headings
from phm_dask.pairhough.training.classes.crops import Crops, unit
from phm_dask.pairhough.training.classes.outline import Outline, fit_outline
from phm_dask.pairhough.training.classes.symmetry import grid_for, mirror_match

_MOST_STUDIED = 300  # objects that shape the template; the others are only matched to it
_SEEDS = 12
_STEP = 7.5  # degrees between the rotations that are tried
_ROTATIONS = np.arange(0, 360, _STEP)
_TRUSTED = 0.78  # share of objects that match the others best as labelled
_DECISIVE = 0.2  # share of axis-aligned boxes whose objects are clearly rotated


@dataclass(frozen=True, eq=False)
class Alignment:
    """Boxes in the crops, where a labelled box has angle 0."""

    headings: Headings
    sides: np.ndarray
    angles: np.ndarray
    roundness: float = 1.0


def as_labelled(crops: Crops, headings: Headings = "labelled") -> Alignment:
    return Alignment(headings, crops.sides, np.zeros(len(crops)))


def align(crops: Crops, axis_aligned: bool, forced: bool) -> Alignment:
    """Judge a class's labels by appearance, and mend them if need be. The crops are shuffled."""
    if len(crops) < 2:
        return as_labelled(crops)
    return _align_axis_aligned(crops, forced) if axis_aligned else _align_oriented(crops, forced)


def _align_oriented(crops: Crops, forced: bool) -> Alignment:
    """Try the four ways in which each labelled box could have been drawn."""
    sides = np.stack([crops.sides, crops.sides[:, ::-1]] * 2, axis=1)
    grid = grid_for(np.sort(crops.sides)[:, ::-1])
    descriptors = unit(crops.hog(1.15 * sides, 90.0 * np.arange(4), grid))
    elongation = np.log(sides[..., 0] / sides[..., 1])
    match = _match_to_others(descriptors, np.zeros(len(crops), np.int64))
    # Stretching a box over the grid hides its shape, so that counts apart.
    match -= 0.3 * np.maximum(np.abs(elongation - np.median(elongation[:, 0])) - 0.3, 0)
    axis_holds = np.mean(match[:, ::2].max(axis=1) > match[:, 1::2].max(axis=1))
    front_holds = np.mean(match[:, 0] > match[:, 2])
    doubt = 1 / len(crops)  # one stray object proves nothing
    if axis_holds + doubt < _TRUSTED or forced:
        headings: Headings = "quarter turns"
        penalty = 0.3 * np.maximum(-elongation - 0.3, 0)  # a long side becomes the width
    elif front_holds + doubt < _TRUSTED:
        headings, penalty = "half turns", np.tile([0.0, np.inf], (len(crops), 2))
    else:
        return as_labelled(crops)
    choice = _agree(descriptors, penalty)
    if np.mean(choice == 2) > np.mean(choice == 0):  # keep the meaning that most labels gave
        choice = (choice + 2) % 4
    return Alignment(headings, sides[np.arange(len(crops)), choice], 90.0 * choice)


def _align_axis_aligned(crops: Crops, forced: bool) -> Alignment:
    """Try every rotation: first in round windows, then in boxes of the shape that this reveals."""
    longer, shorter = crops.sides.max(axis=1), crops.sides.min(axis=1)
    is_long = bool(np.percentile(longer / shorter, 75) > 1.6)  # and may lie along the diagonal
    diameters = 1.05 * np.hypot(longer, shorter) if is_long else 1.1 * longer
    squares = np.column_stack([diameters, diameters])
    descriptors = crops.hog(squares[:, None], _ROTATIONS, Grid(7, 7)).reshape(
        len(crops), len(_ROTATIONS), 49, -1
    )
    in_circle = np.hypot(*np.mgrid[-3:4, -3:4]).ravel() < 3.7
    descriptors = _rotation_dependent(
        descriptors[:, :, in_circle].reshape(len(crops), len(_ROTATIONS), -1)
    )
    choice = _agree(descriptors, np.zeros(descriptors.shape[:2]))
    match, labelled = (
        _match_to_others(descriptors, choice),
        _match_to_others(descriptors, 0 * choice),
    )
    if not forced and not _clearly_rotated(match.max(axis=1), labelled[:, 0], _ROTATIONS[choice]):
        return as_labelled(crops)
    outline, angles = _outline(crops, squares, _peak_angles(match))
    outline, angles = _outline(crops, squares, _rematch(crops, outline, angles, is_long))
    return Alignment("discovered", *outline.fit_each(crops.sides, angles), outline.roundness)


def _clearly_rotated(aligned: np.ndarray, labelled: np.ndarray, angles: np.ndarray) -> bool:
    """Free rotation always fits a little better, so it must fit much better, for many objects."""
    common = (np.abs(angle_error(angles[:, None], angles[:_MOST_STUDIED], 180)) < 20).mean(axis=0)
    stray = np.abs(angle_error(angles, angles[common.argmax()], 180)) > 25
    decisive = stray & (aligned > 0.3) & (aligned > 2 * labelled)
    by_chance = 0.6 / np.sqrt(len(angles))  # the gain that few objects get from noise alone
    overall = stray.mean() > 0.35 and aligned.mean() > 1.6 * labelled.mean() + by_chance
    return bool(decisive.mean() > _DECISIVE or overall)


def _outline(crops: Crops, squares: np.ndarray, angles: np.ndarray) -> tuple[Outline, np.ndarray]:
    """Return the class's outline, and the angles of its long axis or its axis of symmetry."""
    some, offsets = slice(_MOST_STUDIED // 4), np.arange(0, 180, 2.0)
    symmetry = mirror_match(crops[some], squares[some], angles[some], offsets)
    bounds = crops.sides / crops.zooms[:, None]
    outline, offset = fit_outline(bounds[some], angles[some], offsets, 2 * symmetry)
    if outline.aspect < 0.75:
        outline, offset = Outline(1 / outline.aspect, outline.roundness), offset + 90
    return outline, angles + offset


def _rematch(crops: Crops, outline: Outline, angles: np.ndarray, is_long: bool) -> np.ndarray:
    """Match in windows that hug the object. A long one's label also rules most angles out."""
    sides, misfit = outline.solve(crops.sides[:, None], np.tile(_ROTATIONS, (len(crops), 1)))
    sides += 0.3 * np.sqrt(sides.prod(axis=2, keepdims=True))
    descriptors = _rotation_dependent(crops.hog(sides, _ROTATIONS, grid_for(sides)))
    penalty = 0.5 * np.maximum(np.abs(misfit) - 0.15, 0) * is_long
    choice = np.rint(angles / _STEP).astype(np.int64) % len(_ROTATIONS)
    for _ in range(4):
        match = _match_to_others(descriptors, choice) - penalty
        choice = match.argmax(axis=1)
    return _peak_angles(match)


def _rotation_dependent(descriptors: np.ndarray) -> np.ndarray:
    descriptors -= descriptors.mean(axis=1, keepdims=True)
    return unit(descriptors)


def _agree(descriptors: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    """Choose a rotation in each of (n, rotations, features) descriptors, so that all match best.

    Templates grow from single objects, by taking in the best-matching 2, 3, 5, … of the others.
    """
    some, costs = descriptors[:_MOST_STUDIED], penalty[:_MOST_STUDIED, :, None].astype(np.float32)
    count, flat = len(some), some.reshape(-1, some.shape[2])
    templates = some[np.arange(count), costs[..., 0].argmin(axis=1)][:_SEEDS]
    taken = np.minimum(np.ceil(1.6 ** np.arange(1, np.log(count) / np.log(1.6) + 3)), count)
    for size in taken.astype(int):
        match = (flat @ templates.T).reshape(count, -1, len(templates)) - costs
        choice, best = match.argmax(axis=1), match.max(axis=1)
        members = np.argsort(-best, axis=0, kind="stable")[:size]
        templates = unit(some[members, np.take_along_axis(choice, members, 0)].sum(axis=0))
    return (descriptors @ templates[best.mean(axis=0).argmax()] - penalty).argmax(axis=1)


def _match_to_others(descriptors: np.ndarray, choice: np.ndarray) -> np.ndarray:
    """Return each descriptor's match to the mean of the other objects at their chosen rotations."""
    chosen = descriptors[np.arange(len(descriptors)), choice]
    return np.einsum("ntf,nf->nt", descriptors, unit(chosen.sum(axis=0) - chosen))


def _peak_angles(match: np.ndarray) -> np.ndarray:
    """Return the degrees of each row's highest match, between the rotations that were tried."""
    top = match.argmax(axis=1)
    before, peak, after = (
        match[np.arange(len(top)), (top + k) % match.shape[1]] for k in (-1, 0, 1)
    )
    return _STEP * (top + (after - before) / (2 * (2 * peak - before - after) + 1e-9))
