"""Proposals from sliding the templates over every place, size and turn.

This is for classes whose key points do not repeat well enough to vote, such as people. It costs
several times as much as voting, so training enables it only for the views that need it.
"""

import math
from collections.abc import Sequence

import numpy as np

from phm_dask.compiled import kernel
from phm_dask.features.pyramid import Pyramid
from phm_dask.geometry.boxes import envelope_sides
from phm_dask.pairhough.categories import Proposals, Views
from phm_dask.pairhough.hog import CHANNELS, Grid, describe, quarter_turn
from phm_dask.pairhough.templates import Template, cells_along

_SCALES_PER_OCTAVE = 3
_LEAST_SCORE = -1.2  # just outside the SVM's margin
_PIXELS_PER_PROPOSAL = 400
_RIM = 1.5  # cells beyond the image's edge that a window may cover
_FINEST_CELL, _CHEAP_CELL = 2.5, 6.0  # pixels


def sweep(
    pyramid: Pyramid,
    templates: Sequence[Template],
    views: Views,
    swept: np.ndarray,
    size_ranges: np.ndarray,
    fold: int,
) -> Proposals:
    """Return the best local maxima of the ``swept`` views' templates, best first."""
    shape = pyramid[0].shape
    along = np.array([cells_along(templates[view].grid) for view in swept])
    # Fine cells are dear, so they are visited only down to sizes that training has seen.
    finest = np.clip(0.8 * views.small[swept] / along, _FINEST_CELL, _CHEAP_CELL)
    finest = np.maximum(finest, size_ranges[swept, 0] / along)
    coarsest = np.minimum(size_ranges[swept, 1], 1.2 * max(shape)) / along
    filters = [_quarter_turns(templates[view], fold) for view in swept]
    turns = max(4, math.ceil(along.max() / 2.5))  # the template's tip moves by about two cells
    found = [np.empty((0, 6))]
    steps = _SCALES_PER_OCTAVE * np.log2([finest, coarsest])
    for step in range(round(steps[0].min()), round(steps[1].max()) + 1):
        cell = 2 ** (step / _SCALES_PER_OCTAVE)
        active = np.flatnonzero((np.rint(steps[0]) <= step) & (step <= np.rint(steps[1])))
        for angle in np.arange(turns if len(active) else 0) * 90 / turns:
            planes = _dense_hog(pyramid, cell, angle)
            peaks = [
                (_peaks(planes, weights, bias), (along[i] * cell, angle + 90 * quarter, swept[i]))
                for i in active
                for quarter, (weights, bias) in enumerate(filters[i])
            ]
            offset, score = np.concatenate([p for p, _ in peaks]).T
            place = offset * cell * np.exp(1j * np.radians(angle)) + complex(*shape[::-1]) / 2
            kinds = np.repeat([kind for _, kind in peaks], [len(p) for p, _ in peaks], axis=0)
            found.append(np.column_stack([place.real, place.imag, kinds, score.real]))
    rows = np.concatenate(found)
    rows = rows[((rows[:, :2] > 0) & (rows[:, :2] < shape[::-1])).all(axis=1)]
    most = 200 + shape[0] * shape[1] // _PIXELS_PER_PROPOSAL
    rows = rows[np.argsort(-rows[:, 5], kind="stable")[:most]]
    view = rows[:, 4].astype(np.int64)
    return Proposals(views.boxes(view, rows[:, :2], rows[:, 2], rows[:, 3]), view, rows[:, 5])


def _quarter_turns(template: Template, fold: int) -> list[tuple[np.ndarray, np.float32]]:
    """Quarter turns only permute a template, so the image need be turned by less than 90°."""
    weights, bias = template.svm(fold)
    turns = [weights]
    for _ in range(3):
        turns.append(np.ascontiguousarray(quarter_turn(turns[-1])))
    return [(turn, np.float32(bias)) for turn in turns]


def _dense_hog(pyramid: Pyramid, cell: float, angle: float) -> np.ndarray:
    """Return (CHANNELS, rows, columns) over a turned window that holds the whole image."""
    height, width = pyramid[0].shape
    whole = np.array([[width / 2, height / 2, width, height, angle]])
    columns, rows = np.ceil(envelope_sides(whole)[0] / cell + 2 * _RIM).astype(int)
    whole[0, 2:4] = columns * cell, rows * cell
    cells = describe(pyramid, whole, Grid(int(rows), int(columns)))[0]
    return np.ascontiguousarray(cells.transpose(2, 0, 1), np.float32)


@kernel
def _peaks(planes: np.ndarray, weights: np.ndarray, bias: np.float32) -> np.ndarray:
    """Return complex rows of (offset in cells from the planes' centre, score) at local maxima."""
    _, height, width = planes.shape
    rows, columns = height - weights.shape[0] + 1, width - weights.shape[1] + 1
    if rows < 1 or columns < 1:
        return np.empty((0, 2), np.complex128)
    flat, plane = planes.reshape(-1), np.uint64(height * width)
    scores = np.empty((rows - 1) * width + columns, np.float32)
    for start in range(0, len(scores), 256):  # a stretch whose inputs stay in the nearest cache
        stretch = scores[start : start + 256]
        for i in range(len(stretch)):
            stretch[i] = bias
        for dy in range(weights.shape[0]):
            for dx in range(weights.shape[1]):
                _add_cell(flat[start + dy * width + dx :], plane, weights[dy, dx], stretch)
    peaks = np.empty((rows * columns, 2), np.complex128)
    count = 0
    for y in range(rows):
        for x in range(columns):
            score = scores[y * width + x]
            if score > _LEAST_SCORE and _is_highest(scores, width, rows, columns, y, x):
                peaks[count, 0] = complex(x - (columns - 1) / 2, y - (rows - 1) / 2)
                peaks[count, 1] = score
                count += 1
    return peaks[:count]


@kernel
def _add_cell(flat: np.ndarray, plane: np.uint64, weights: np.ndarray, scores: np.ndarray) -> None:
    for channel in range(0, CHANNELS, 5):  # five at a time spares loads and stores of the scores
        a, b, c, d, e = weights[channel : channel + 5]
        at = np.uint64(channel) * plane
        for i in range(np.uint64(len(scores))):
            j = at + i
            scores[i] += (
                a * flat[j]
                + b * flat[j + plane]
                + c * flat[j + plane + plane]
                + d * flat[j + plane + plane + plane]
                + e * flat[j + plane + plane + plane + plane]
            )


@kernel
def _is_highest(scores: np.ndarray, width: int, rows: int, columns: int, y: int, x: int) -> bool:
    for row in range(max(y - 1, 0), min(y + 2, rows)):
        for column in range(max(x - 1, 0), min(x + 2, columns)):
            if scores[row * width + column] > scores[y * width + x]:
                return False
    return True
