"""Each object's heading, where labels are axis-aligned or hold only up to half or quarter turns."""

from dataclasses import dataclass, replace

import numpy as np

from phm_dask.geometry.boxes import Boxes, angle_error
from phm_dask.pairhough.categories import Headings
from phm_dask.pairhough.training.classes.crops import Crops, centred, grid_for, unit
from phm_dask.pairhough.training.classes.discovery import discover, discover_among_oriented
from phm_dask.pairhough.training.classes.matching import MOST_STUDIED, agree, match_to_others
from phm_dask.pairhough.training.classes.survey import Survey

LEAST_COMPARED = 5  # objects, below which their appearance cannot overrule given headings
LEAST_PROOF = 10  # objects, below which labels may agree with the appearance by chance
_TRUSTED = 0.78  # share of objects that match the others best as labelled
_MOST_ANCHORS = 60  # oriented boxes that show the others their convention


@dataclass(frozen=True, eq=False)
class Alignment:
    """Boxes in the crops, where a labelled box has angle 0."""

    headings: Headings
    boxes: Boxes
    roundness: float = 1.0
    given: Headings = "labelled"  # what became of the angles of oriented boxes


def is_oriented(boxes: Boxes) -> np.ndarray:
    """Tell which boxes were surely drawn at an angle. The others may be axis-aligned ones."""
    return np.abs(angle_error(boxes[:, 4], 0, 90)) >= 0.5


def align(crops: Crops, oriented: np.ndarray, forced: bool) -> Alignment:
    """Judge a class's labels by appearance, and mend them if need be. The crops are shuffled."""
    if len(crops) < 2:
        return Alignment("labelled", crops.boxes)
    rotated = forced
    if oriented.mean() < 0.5:
        loose = crops[~oriented]
        survey = Survey.of(loose, loose.boxes)
        if survey.finds_no_heading:
            return Alignment("round", crops.boxes, given="round")
        rotated = forced or survey.finds_rotated()
        if not rotated and (len(loose) >= LEAST_PROOF or not oriented.any()):
            return Alignment("labelled", crops.boxes)
        if not oriented.any():
            return Alignment("discovered", *discover(survey))
    return _align_with_oriented(crops, oriented, forced, rotated)


def _align_with_oriented(
    crops: Crops, oriented: np.ndarray, forced: bool, rotated: bool
) -> Alignment:
    """Align the oriented boxes with each other, and then any others with them."""
    boxes, given = crops.boxes, _align_oriented(crops[oriented], forced)
    boxes[oriented] = given.boxes
    if oriented.all():
        return given
    rows = np.flatnonzero(~oriented | (np.cumsum(oriented) <= _MOST_ANCHORS))
    period = {"half turns": 180, "quarter turns": 90}.get(given.headings, 360)
    found, changed, roundness = discover_among_oriented(
        crops[rows], boxes[rows], oriented[rows], period, rotated
    )
    boxes[rows] = found
    if changed.any():
        return Alignment("discovered", boxes, roundness, given.headings)
    return replace(given, boxes=boxes)


def _align_oriented(crops: Crops, forced: bool) -> Alignment:
    """Try the four ways in which each labelled box could have been drawn."""
    if len(crops) < (2 if forced else LEAST_COMPARED):
        return Alignment("labelled", crops.boxes)
    sides = np.stack([crops.sides, crops.sides[:, ::-1]], axis=1)
    grid = grid_for(centred(np.sort(crops.sides)[:, ::-1], np.zeros(1)))
    descriptors = unit(crops.hog(centred(1.15 * sides, np.array([0.0, 90.0])), grid, turns=2))
    elongation = np.tile(np.log(sides[..., 0] / sides[..., 1]), 2)
    match = match_to_others(descriptors, 0)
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
        return Alignment("labelled", crops.boxes)
    choice = agree(descriptors, penalty, crops.sample(MOST_STUDIED))
    if np.mean(choice == 2) > np.mean(choice == 0):  # keep the meaning that most labels gave
        choice = (choice + 2) % 4
    return Alignment(headings, crops.turned_boxes(choice), given=headings)
