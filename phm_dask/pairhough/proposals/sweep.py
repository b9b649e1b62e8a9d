"""Proposals from sliding the templates over every place, size and rotation.

This is for classes whose key points do not repeat well enough to vote, such as people. It costs
several times as much as voting, so training enables it only for the views that need it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from phm_dask.compiled import inline, kernel
from phm_dask.features.hog import CHANNELS, Grid, describe_image, quarter_turn
from phm_dask.features.pyramid import Pyramid
from phm_dask.geometry.boxes import axis_aligned_sides
from phm_dask.pairhough.categories import Views
from phm_dask.pairhough.proposals.source import Proposals, Search
from phm_dask.pairhough.templates import HogTemplate, cells_along
from phm_dask.pairhough.working_image import WorkingImage

_SCALES_PER_OCTAVE = 3
_LEAST_SCORE = -0.9  # just inside the SVM's margin
_PIXELS_PER_PROPOSAL = 400
_STRETCH = 512  # places scored together, whose inputs stay in the nearer caches
_RIM = 1.5  # cells beyond the image's edge that a window may cover
_FINEST_CELL, _CHEAP_CELL = 2.5, 6.0  # pixels


@dataclass(frozen=True, eq=False)
class Sweep:
    templates: Sequence[HogTemplate]  # one for each view
    views: Views
    swept: np.ndarray  # the views to search for

    def search(
        self, image: WorkingImage, size_ranges: np.ndarray, folds: Sequence[int]
    ) -> Iterator[Search]:
        for fold in folds:
            found = _sweep(image.pyramid, self.templates, self.views, self.swept, size_ranges, fold)
            yield Search(found, {})


def _sweep(
    pyramid: Pyramid,
    templates: Sequence[HogTemplate],
    views: Views,
    swept: np.ndarray,
    size_ranges: np.ndarray,
    fold: int,
) -> Proposals:
    """Return the best local maxima of the ``swept`` views' templates."""
    shape = pyramid[0].shape
    along = np.array([cells_along(templates[view].grid) for view in swept])
    # Fine cells are dear, so they are visited only down to sizes that training has seen.
    finest = np.clip(0.8 * views.small[swept] / along, _FINEST_CELL, _CHEAP_CELL)
    finest = np.maximum(finest, size_ranges[swept, 0] / along)
    coarsest = np.minimum(size_ranges[swept, 1], 1.2 * max(shape)) / along
    filters = [_quarter_turns(templates[view], fold) for view in swept]
    rotations = max(4, math.ceil(along.max() / 2.5))  # the template's tip moves by about two cells
    found = [np.empty((0, 6))]
    steps = _SCALES_PER_OCTAVE * np.log2([finest, coarsest])
    for step in range(round(steps[0].min()), round(steps[1].max()) + 1):
        cell = 2 ** (step / _SCALES_PER_OCTAVE)
        active = np.flatnonzero((np.rint(steps[0]) <= step) & (step <= np.rint(steps[1])))
        for angle in np.arange(rotations if len(active) else 0) * 90 / rotations:
            planes = _dense_hog(pyramid, cell, angle, templates[0].grid.samples)
            peaks = [_peaks(planes, *pair) for i in active for pair in filters[i]]
            x, y, score, half_turns = np.concatenate(peaks).T
            place = (x + 1j * y) * cell * np.exp(1j * np.radians(angle)) + complex(*shape[::-1]) / 2
            source, quarter = np.divmod(np.repeat(np.arange(len(peaks)), list(map(len, peaks))), 2)
            size, rotation = along[active[source]] * cell, angle + 90 * quarter + 180 * half_turns
            columns = place.real, place.imag, size, rotation, swept[active[source]], score
            found.append(np.column_stack(columns))
    rows = np.concatenate(found)
    rows = rows[((rows[:, :2] > 0) & (rows[:, :2] < shape[::-1])).all(axis=1)]
    rows = rows[np.argsort(-rows[:, 5], kind="stable")]
    # Views share the room evenly, since their scores are not comparable.
    most = int((200 + shape[0] * shape[1] / _PIXELS_PER_PROPOSAL) / len(swept) ** 0.6)
    rows = np.concatenate([rows[rows[:, 4] == view][:most] for view in swept])
    view = rows[:, 4].astype(np.int64)
    return Proposals(views.boxes(view, rows[:, :2], rows[:, 2], rows[:, 3]), view, rows[:, 5])


def _quarter_turns(template: HogTemplate, fold: int) -> list[tuple[np.ndarray, np.float32]]:
    """Return the template at 0° and 180°, and at 90° and 270°, with its bias.

    Quarter turns only permute a template, so the image need be rotated by less than 90°.
    """
    weights, bias = template.svm(fold)
    rotations = [weights]
    for _ in range(3):
        rotations.append(quarter_turn(rotations[-1]))
    return [
        (np.ascontiguousarray(np.stack(rotations[k::2], axis=2)), np.float32(bias)) for k in (0, 1)
    ]


def _dense_hog(pyramid: Pyramid, cell: float, angle: float, samples: int) -> np.ndarray:
    """Return (CHANNELS, rows, columns) over a rotated window that holds the whole image."""
    height, width = pyramid[0].shape
    whole = np.array([[width / 2, height / 2, width, height, angle]])
    columns, rows = np.ceil(axis_aligned_sides(whole)[0] / cell + 2 * _RIM).astype(int)
    whole[0, 2:4] = columns * cell, rows * cell
    cells = describe_image(pyramid, whole, Grid(int(rows), int(columns), samples))
    return np.ascontiguousarray(cells.transpose(2, 0, 1), np.float32)


@kernel
def _peaks(planes: np.ndarray, weights: np.ndarray, bias: np.float32) -> np.ndarray:
    """Slide two templates of one shape, which share every load of the planes.

    Return rows of (x, y, score, template) at local maxima, in cells from the planes' centre.
    """
    _, height, width = planes.shape
    rows, columns = height - weights.shape[0] + 1, width - weights.shape[1] + 1
    if rows < 1 or columns < 1:
        return np.empty((0, 4))
    flat, plane = planes.reshape(-1), np.uint64(height * width)
    scores = np.full((2, rows * width), bias, np.float32)
    length = (rows - 1) * width + columns
    for start in range(0, length, _STRETCH):
        end = min(start + _STRETCH, length)
        for dy in range(weights.shape[0]):
            for dx in range(weights.shape[1]):
                cells = flat[start + dy * width + dx :]
                _add_cell(cells, plane, weights[dy, dx], scores[0, start:end], scores[1, start:end])
    peaks = np.empty((2 * rows * columns, 4))
    count = 0
    for k in range(2):
        for y in range(rows):
            for x in range(columns):
                score = scores[k, y * width + x]
                if score > _LEAST_SCORE and _is_highest(scores[k], width, rows, columns, y, x):
                    peaks[count, 0], peaks[count, 1] = x - (columns - 1) / 2, y - (rows - 1) / 2
                    peaks[count, 2], peaks[count, 3] = score, k
                    count += 1
    return peaks[:count]


@inline
def _add_cell(
    cells: np.ndarray, plane: np.uint64, weights: np.ndarray, one: np.ndarray, other: np.ndarray
) -> None:
    for c in range(0, CHANNELS, 5):  # five channels at a time spare loads and stores of the scores
        u, v = weights[0, c:], weights[1, c:]
        u0, u1, u2, u3, u4 = u[0], u[1], u[2], u[3], u[4]
        v0, v1, v2, v3, v4 = v[0], v[1], v[2], v[3], v[4]
        for i in range(np.uint64(len(one))):
            at = np.uint64(c) * plane + i
            x0, x1, x2 = cells[at], cells[at + plane], cells[at + plane + plane]
            x3, x4 = cells[at + np.uint64(3) * plane], cells[at + np.uint64(4) * plane]
            one[i] += u0 * x0 + u1 * x1 + u2 * x2 + u3 * x3 + u4 * x4
            other[i] += v0 * x0 + v1 * x1 + v2 * x2 + v3 * x3 + v4 * x4


@inline
def _is_highest(scores: np.ndarray, width: int, rows: int, columns: int, y: int, x: int) -> bool:
    for row in range(max(y - 1, 0), min(y + 2, rows)):
        for column in range(max(x - 1, 0), min(x + 2, columns)):
            if scores[row * width + column] > scores[y * width + x]:
                return False
    return True
