"""Bringing one class's objects into agreement with each other."""

import numpy as np

from phm_dask.features.hog import Grid
from phm_dask.geometry.boxes import Boxes, angle_error, centres, headings, padded
from phm_dask.pairhough.training.classes.crops import Crops, grid_for, unit

MARGIN = 0.2  # of windows that hug an object, so that they show its outline
MOST_STUDIED = 120  # objects that shape a first template; the others are only matched to it
_SEEDS = 12
_CLUSTER = 15  # degrees within which matching finds the same heading
# A step of each kind of move (see `_moved`): about a third of a HOG cell, where matches are smooth.
_STEPS = np.diag([0.05, 0.05, 0.06, 0.06, 4.0])
_OWN_ROUNDS = 3
_SHARED_ROUNDS = 7  # enough for boxes that are drawn half as large again
_MOST_SHARING = 40  # objects whose mean shows how their boxes are drawn
_STIFFNESS = 0.015  # the gain in match that a move of one step must bring; shadows bring less


def rotation_dependent(descriptors: np.ndarray) -> np.ndarray:
    """Keep, in place, what changes between the rotations of (n, rotations, features)."""
    descriptors -= descriptors.mean(axis=1, keepdims=True)
    return unit(descriptors)


def agree(descriptors: np.ndarray, penalty: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Choose a rotation in each of (n, rotations, features) descriptors, so that all match best.

    Templates grow from single objects, by taking in the best-matching 2, 3, 5, … of the sample.
    """
    some, costs = descriptors[sample], penalty[sample, :, None].astype(np.float32)
    count, flat = len(some), some.reshape(-1, some.shape[2])
    templates = some[np.arange(count), costs[..., 0].argmin(axis=1)][:_SEEDS]
    taken = np.minimum(np.ceil(1.6 ** np.arange(1, np.log(count) / np.log(1.6) + 3)), count)
    for size in taken.astype(int):
        match = (flat @ templates.T).reshape(count, -1, len(templates)) - costs
        choice, best = match.argmax(axis=1), match.max(axis=1)
        members = np.argsort(-best, axis=0, kind="stable")[:size]
        templates = unit(some[members, np.take_along_axis(choice, members, 0)].sum(axis=0))
    return (descriptors @ templates[best.mean(axis=0).argmax()] - penalty).argmax(axis=1)


def match_to_others(descriptors: np.ndarray, choice: np.ndarray | int) -> np.ndarray:
    """Return each descriptor's match to the mean of the other objects at their chosen rotations."""
    chosen = descriptors[np.arange(len(descriptors)), choice]
    return (descriptors @ unit(chosen.sum(axis=0) - chosen)[..., None])[..., 0]


def peak_angles(match: np.ndarray) -> np.ndarray:
    """Return the degrees of each row's highest match, between the even rotations that it holds."""
    top, count = match.argmax(axis=1), match.shape[1]
    before, peak, after = (match[np.arange(len(top)), (top + k) % count] for k in (-1, 0, 1))
    return 360 / count * (top + _vertex(before, peak, after))


def commonest(angles: np.ndarray, period: float) -> float:
    """Return the middle of the densest cluster of angles."""
    errors = angle_error(angles[:MOST_STUDIED], angles[:MOST_STUDIED, None], period)
    near = np.abs(errors) < _CLUSTER
    best = near.sum(axis=1).argmax()
    return float(angles[best] + np.median(errors[best, near[best]]))


def registered(crops: Crops, boxes: Boxes) -> Boxes:
    """Shift and rotate each box a little, so that its object matches the others best.

    The middle of an axis-aligned box wanders over a lopsided object as that rotates. The sides
    stay, since labels measure them better than appearance does.
    """
    moves, grid, steps = np.zeros_like(boxes), grid_for(padded(boxes, MARGIN)), _STEPS[[0, 1, 4]]
    for _ in range(_OWN_ROUNDS):
        tried = moves[:, None] + _around(steps)
        match = match_to_others(_descriptors(crops, boxes, tried, grid), len(steps))
        moves += _climb(match - _STIFFNESS * _effort(tried), steps)
    return _moved(boxes, moves - np.median(moves, axis=0))


def drawn_like(crops: Crops, boxes: Boxes, others: Crops, their_boxes: Boxes) -> Boxes:
    """Move and stretch all boxes alike, until they lie on their objects as the others do."""
    grid, move = grid_for(padded(their_boxes, MARGIN)), np.zeros((1, 5))
    template = unit(_descriptors(others, their_boxes, move, grid).sum(axis=(0, 1)))
    rows = crops.sample(_MOST_SHARING)
    some, stiffness = crops[rows], _STIFFNESS / min(len(rows), len(others))
    for _ in range(_SHARED_ROUNDS):
        tried = move + _around(_STEPS)
        match = unit(_descriptors(some, boxes[rows], tried, grid).sum(axis=0)) @ template
        move += _climb(match[None] - stiffness * _effort(tried), _STEPS)
    return _moved(boxes, move)


def _descriptors(crops: Crops, boxes: Boxes, moves: np.ndarray, grid: Grid) -> np.ndarray:
    """Describe each box after each of (k, 5) or (n, k, 5) moves."""
    moves = np.broadcast_to(moves, (len(boxes), *moves.shape[-2:]))
    windows = _moved(np.repeat(boxes, moves.shape[1], axis=0), moves.reshape(-1, 5))
    return unit(crops.hog(padded(windows, MARGIN).reshape(moves.shape), grid))


def _moved(boxes: Boxes, moves: np.ndarray) -> Boxes:
    """Shift boxes by shares of their own sides, stretch the sides by logs, and rotate them."""
    middles = centres(boxes) + (moves[:, :2] * boxes[:, 2:4]) @ [1, 1j] * headings(boxes)
    sides = boxes[:, 2:4] * np.exp(moves[:, 2:4])
    return np.column_stack([middles.real, middles.imag, sides, boxes[:, 4] + moves[:, 4]])


def _effort(moves: np.ndarray) -> np.ndarray:
    return ((moves / _STEPS.diagonal()) ** 2).sum(axis=-1)


def _around(steps: np.ndarray) -> np.ndarray:
    return np.vstack([-steps, np.zeros(5), steps])


def _climb(match: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Return the move towards the best match, from matches at the moves `_around` the steps."""
    return _vertex(*np.split(match, [len(steps), len(steps) + 1], axis=1)) @ steps


def _vertex(before: np.ndarray, middle: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return where a parabola through three even samples is highest, from -1 to 1."""
    return np.clip((after - before) / (2 * np.maximum(2 * middle - before - after, 1e-6)), -1, 1)
