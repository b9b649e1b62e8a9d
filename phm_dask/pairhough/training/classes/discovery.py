"""Oriented boxes for rotated objects that were labelled with axis-aligned ones."""

import numpy as np

from phm_dask.geometry.boxes import Boxes, angle_error, padded
from phm_dask.pairhough.training.classes.crops import Crops, centred, grid_for
from phm_dask.pairhough.training.classes.matching import (
    MARGIN,
    commonest,
    drawn_like,
    match_to_others,
    peak_angles,
    registered,
    rotation_dependent,
)
from phm_dask.pairhough.training.classes.outline import (
    MOST_SHAPES,
    Outline,
    fit_outline,
    fit_roundness,
)
from phm_dask.pairhough.training.classes.survey import Survey

_STEP = 7.5  # degrees between the rotations that are tried
_ROTATIONS = np.arange(0, 360, _STEP)
_LOOSE = 0.2  # log misfit of a box's shape that careless drawing and perspective cause
_MISFIT_COST = 0.4  # in match, for each unit beyond that
_AS_GOOD = 0.02  # difference in match that noise makes
_USUAL_ROUNDNESS = 1.5  # between a rectangle and an ellipse, until the angles are known


def discover(survey: Survey) -> tuple[Boxes, float]:
    """Return the boxes in the crops, and the class's roundness."""
    crops = survey.crops
    outline, angles = survey.outline(survey.angles)
    outline, angles = survey.outline(peak_angles(_rematch(crops, outline, angles)))
    return registered(crops, centred(*outline.fit_each(crops.sides, angles))), outline.roundness


def discover_among_oriented(
    crops: Crops, boxes: Boxes, oriented: np.ndarray, period: int, rotated: bool
) -> tuple[Boxes, np.ndarray, float]:
    """Redraw axis-aligned boxes as the oriented ones are drawn, whose angles hold up to ``period``.

    Unless the class is known to have ``rotated`` objects in such boxes, each must prove it.
    Return all the boxes, which of them proved to be axis-aligned, and the class's roundness.
    """
    survey = Survey.of(crops, boxes)
    if survey.finds_no_heading:
        return boxes, np.zeros(len(boxes), bool), 1.0
    upright = commonest((survey.angles - boxes[:, 4])[oriented], 360)
    outline = Outline(float(np.median((boxes[:, 2] / boxes[:, 3])[oriented])), _USUAL_ROUNDNESS)
    match = _rematch(crops, outline, survey.angles - upright)
    angles = peak_angles(match)
    angles -= commonest((angles - boxes[:, 4])[oriented], 360)
    # A box that fits its object as it is may well be an oriented one whose angle is 0.
    as_drawn = match[:, :: round(period / _STEP)]
    changed = ~oriented & (as_drawn.max(axis=1) < match.max(axis=1) - _AS_GOOD)
    if not (rotated or survey.look_rotated(np.flatnonzero(~oriented), upright)):
        changed &= survey.decisive & (np.abs(angle_error(angles, 0, period)) > _STEP)
    kept = crops.turned_boxes(as_drawn.argmax(axis=1) * period // 90)
    boxes = np.where(oriented[:, None], boxes, kept)
    if not changed.any():
        return boxes, changed, 1.0
    loose, angles = crops[changed], angles[changed]
    some = loose.sample(MOST_SHAPES)
    # The oriented boxes give the aspect, so roundness alone has to explain the bounds.
    fitted, _ = fit_outline(loose.bounds[some], angles[some], np.zeros(1), np.zeros(1), prior=False)
    outline = Outline(outline.aspect, fitted.roundness)
    boxes[changed] = centred(*outline.fit_each(loose.sides, angles))
    found = registered(crops, boxes)[changed]
    boxes[changed] = drawn_like(loose, found, crops[oriented], boxes[oriented])
    return boxes, changed, fit_roundness(loose.sides, boxes[changed])


def _rematch(crops: Crops, outline: Outline, angles: np.ndarray) -> np.ndarray:
    """Match at every rotation in windows that hug the object. Its box rules many angles out."""
    half = _ROTATIONS[: len(_ROTATIONS) // 2]
    sides, misfit = outline.solve(crops.sides[:, None], half)
    windows = padded(centred(sides, half).reshape(-1, 5), MARGIN).reshape(len(crops), -1, 5)
    descriptors = rotation_dependent(crops.hog(windows, grid_for(windows), turns=2))
    excess = np.maximum(np.abs(misfit) - _LOOSE, 0) * ~crops.cut[:, None]
    penalty = _MISFIT_COST * np.tile(excess, 2)
    choice = np.rint(angles / _STEP).astype(np.int64) % len(_ROTATIONS)
    for _ in range(4):
        match = match_to_others(descriptors, choice) - penalty
        choice = match.argmax(axis=1)
    return match
