"""A window on the object in each image of a class, from patch scores alone.

One image's scores are patchy, and favour the most distinctive part. So each image takes the window
that the others carry onto it, which aligns them all. Their scores then add up in one frame, where
the whole object shows, and clutter averages away.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from phm_dask.geometry.boxes import Boxes, as_boxes, centres, headings, padded, sizes
from phm_dask.highorder.consensus import agreed_windows, carried, strongest
from phm_dask.highorder.kernel import Kernel, Matches
from phm_dask.highorder.patches import WEIGHT, Patches, PatchSets
from phm_dask.highorder.subwindows import Found, binned, by_integral_images, window_box
from phm_dask.highorder.views import View

_ROUNDS = 3
_MATCHES = 1000  # kept for each image
_CELLS = 48  # across the grids in which windows are searched
_FRAME = 2.0  # windows across the common frame
_FAINT = 0.22  # share of the greatest pooled evidence at which the object ends
_FILL = 0.06  # share of a window's outermost row or column that is object
# Evidence fades towards an outline, yet patches centred a little outside it still see the object.
_MARGIN, _OVERHANG = 0.1, 8.0  # share of the window, and pixels
_TILTS = (0, -8, 8, -16, 16, -24, 24, -32, 32, -40, 40)  # degrees


def learn_windows(views: Sequence[View], scores: Sequence[np.ndarray], kernel: Kernel) -> Boxes:
    """Return one window for each view, given the scores of its patches."""
    turning = kernel.settings.invariance == "rotation"
    # With turning, one window seeds all the others, so it must not be a mere part, such as a wheel.
    power = 0.2 if turning else 0.5
    windows = as_boxes([_densest(v, own, power) for v, own in zip(views, scores, strict=True)])
    telling = PatchSets.of([_telling(v.patches, s) for v, s in zip(views, scores, strict=True)])
    matches = [_best_matches(index, telling, kernel) for index in range(len(views))]
    if turning:
        windows = _spread_from_one(windows, matches, kernel)
    for _ in range(_ROUNDS):
        windows = as_boxes([_voted(i, own, windows, kernel) for i, own in enumerate(matches)])
        windows = _fitted_to_object(windows, views, scores, _TILTS if turning else _TILTS[:1])
    windows = padded(windows, _MARGIN)
    windows[:, 2:4] -= np.minimum(_OVERHANG, windows[:, 2:4] / 4)
    return windows


def _densest(view: View, scores: np.ndarray, power: float) -> np.ndarray:
    """Dividing by a power of the area picks one object, rather than a window around several."""
    height, width = view.grey.shape
    cell = max(height, width) / _CELLS
    shape = (int(np.ceil(height / cell)), int(np.ceil(width / cell)))
    sums, _ = binned(view.patches.places / cell, _tamed(scores), shape)
    allowed = np.ones((shape[0] + 1, shape[1] + 1), bool)
    allowed[: min(4, shape[0])] = allowed[:, : min(4, shape[1])] = False
    found = by_integral_images(sums, np.ones(shape, np.int64), allowed, power)
    return window_box(found if found[0] else (0.0, 0, 0, *shape), cell)


def _tamed(scores: np.ndarray, power: float = 0.5) -> np.ndarray:
    """Let no patch and no image outweigh the others."""
    roots = np.sign(scores) * np.abs(scores) ** power
    return roots / (np.abs(roots).sum() or 1)


def _telling(patches: Patches, scores: np.ndarray) -> Patches:
    """Keep the patches that speak for the class, weighed by how much and by how rare."""
    kept = patches[scores > 0]
    kept.rows[:, WEIGHT] *= np.sqrt(_tamed(scores[scores > 0]) * len(kept)) * kept.rows[:, WEIGHT]
    return kept


def _best_matches(index: int, images: PatchSets, kernel: Kernel) -> Matches:
    matches = kernel.matches(images[index], images)
    matches = matches[matches.others != index]
    return matches[strongest(matches.features, _MATCHES)]


def _voted(image: int, matches: Matches, windows: Boxes, kernel: Kernel) -> np.ndarray:
    weights = matches.features ** (2 / kernel.settings.order)
    found, _ = agreed_windows(carried(matches, windows), weights, 8)
    return found[0] if len(found) else windows[image]


def _spread_from_one(windows: Boxes, matches: Sequence[Matches], kernel: Kernel) -> Boxes:
    """Upright windows disagree on turned objects. So start from one, and add the best matched."""
    links = np.zeros((len(windows), len(windows)))
    for own, row in zip(matches, links, strict=True):
        np.maximum.at(row, own.others, own.features ** (1 / kernel.settings.order))
    windows, placed = windows.copy(), np.arange(len(windows)) == links.sum(axis=0).argmax()
    while not placed.all():
        image = int(np.argmax(np.where(placed, -1, links @ placed)))
        usable = matches[image][placed[matches[image].others]]
        windows[image], placed[image] = _voted(image, usable, windows, kernel), True
    return windows


def _fitted_to_object(
    windows: Boxes, views: Sequence[View], scores: Sequence[np.ndarray], tilts: Sequence[float]
) -> Boxes:
    """Move all windows alike, onto the tightest rectangle around their pooled evidence."""
    units = np.sqrt(windows[:, 2] * windows[:, 3])
    cell = _FRAME * float(np.median(sizes(windows) / units)) / _CELLS
    frames = zip(views, centres(windows), units * headings(windows), strict=True)
    places = np.concatenate([(view.patches.places - at) / unit for view, at, unit in frames]) / cell
    evidence = np.concatenate([_tamed(own, 0.25) for own in scores])
    # Repeated words, such as those along a horizon, say little about where the object ends.
    evidence *= np.concatenate([view.patches.rows[:, WEIGHT] for view in views]) ** 2
    middle, turns = _CELLS * (0.5 + 0.5j), np.exp(1j * np.radians(tilts))
    outlines = [_outline(places / turn + middle, evidence) for turn in turns]
    if not all(found[0] for found in outlines):
        return windows
    boxes = np.array([window_box(found, cell) for found in outlines])
    best = int(np.argmin(boxes[:, 2] * boxes[:, 3]))
    box = boxes[best]
    shift = (complex(*box[:2]) - middle * cell) * turns[best]
    moved = centres(windows) + shift * units * headings(windows)
    columns = [moved.real, moved.imag, units[:, None] * box[2:4], windows[:, 4] + tilts[best]]
    return as_boxes(np.column_stack(columns))


def _outline(places: np.ndarray, evidence: np.ndarray) -> Found:
    """Find the rectangle of cells whose every side runs along enough of the object."""
    sums, counts = binned(places, evidence, (_CELLS, _CELLS))
    smooth = cv2.GaussianBlur(sums, (0, 0), 0.7)
    is_object = smooth > _FAINT * smooth.max()
    return by_integral_images(is_object - _FILL, counts, np.ones((_CELLS + 1,) * 2, bool), 0.0)
