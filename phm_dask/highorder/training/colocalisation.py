"""Co-localisation: a window on the object in each image of a class, from patch scores alone.

One image's scores are patchy, and favour the most distinctive part. So each image takes the window
that the others transfer onto it, which aligns them all. Their scores then add up in one frame,
where the whole object shows, and clutter averages away.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from phm_dask.geometry.boxes import Boxes, as_boxes, centres, headings, padded, rotated, sizes
from phm_dask.highorder.encoding import EncodedImage
from phm_dask.highorder.high_order_kernel import HighOrderKernel, HoughBins
from phm_dask.highorder.localisation.subwindows import Found, binned, by_integral_images, window_box
from phm_dask.highorder.localisation.window_votes import top_k, transferred_windows, window_modes
from phm_dask.highorder.patches import ANGLE, WEIGHT, Patches, PatchSets

_ROUNDS = 3  # of aligning and fitting, after which the windows hardly move
_BINS, _MODES = 1000, 8  # Hough bins kept for each image, and modes sought among them
_CELLS, _MIN_CELLS = 48, 4  # across the grids in which windows are searched, and across a window
# Dividing by a power of the area picks one object, rather than a window around several. Under
# rotation one window seeds all the others, so it must not be a mere part, such as a wheel.
_AREA_POWER, _SEED_AREA_POWER = 0.5, 0.1
_POOLED_POWER = 0.25  # of scores that are pooled, so that an object's faint parts count too
_COLOUR_POWER = 0.1  # in its place, as the outline's patches are part background in colour
_FRAME, _BLUR = 2.0, 0.7  # windows across the common frame, and cells by which it is smoothed
_FAINT = 0.22  # share of the greatest pooled evidence at which the object ends
_FILL = 0.06  # share of a window's outermost row or column that is object
# Evidence fades towards an outline, yet patches centred a little outside it still see the object.
_MARGIN, _OVERHANG = 0.1, 8.0  # share of the window, and pixels
# Key points, and words that rotate, say so little that just a part, such as a wheel, scores well.
_WEAK_PATCH = 0.5  # share of their weight in matching that the other patches then keep
_NEGATIVE = 0.6  # and under rotation, share of their negative scores that is pooled


def colocalise(
    images: Sequence[EncodedImage], scores: Sequence[np.ndarray], kernel: HighOrderKernel
) -> Boxes:
    """Return one window for each image, given the scores of its patches."""
    power = _SEED_AREA_POWER if kernel.rotates else _AREA_POWER
    scored = list(zip(images, scores, strict=True))
    windows = as_boxes([_densest(image, own, power) for image, own in scored])
    patches = PatchSets.of([_for_matching(image.patches, own, kernel) for image, own in scored])
    bins = [_best_bins(index, patches, kernel) for index in range(len(images))]
    if kernel.rotates:
        windows = _grown_from_seed(windows, bins, kernel)
    for _ in range(_ROUNDS):
        windows = as_boxes([_voted(i, own, windows, kernel) for i, own in enumerate(bins)])
        windows = _fitted_to_object(windows, images, scores, kernel)
    windows = padded(windows, _MARGIN)
    windows[:, 2:4] -= np.minimum(_OVERHANG, windows[:, 2:4] / 4)
    return windows


def _densest(image: EncodedImage, scores: np.ndarray, power: float) -> np.ndarray:
    height, width = image.grey.shape
    cell = max(height, width) / _CELLS
    shape = (int(np.ceil(height / cell)), int(np.ceil(width / cell)))
    sums, _ = binned(image.patches.places / cell, _compressed(scores), shape)
    allowed = np.zeros((shape[0] + 1, shape[1] + 1), bool)
    allowed[min(_MIN_CELLS, shape[0]) :, min(_MIN_CELLS, shape[1]) :] = True
    found = by_integral_images(sums, np.ones(shape, np.int64), allowed, power)
    return window_box(found if found[0] else (0.0, 0, 0, *shape), cell)


def _compressed(scores: np.ndarray, power: float = 0.5) -> np.ndarray:
    """Let no patch and no image outweigh the others."""
    roots = np.sign(scores) * np.abs(scores) ** power
    return roots / (np.abs(roots).sum() or 1)


def _for_matching(patches: Patches, scores: np.ndarray, kernel: HighOrderKernel) -> Patches:
    """Weigh the patches by how much they speak for the class, and by how rare they are."""
    if kernel.rotates or kernel.settings.patches == "keypoints":
        strength = np.where(scores > 0, 1, _WEAK_PATCH)
    else:
        strength = np.sqrt(_compressed(np.maximum(scores, 0)) * (scores > 0).sum())
    kept = patches[strength > 0]
    kept.rows[:, WEIGHT] *= strength[strength > 0] * kept.rows[:, WEIGHT]
    return kept


def _best_bins(index: int, images: PatchSets, kernel: HighOrderKernel) -> HoughBins:
    bins = kernel.hough_bins(images[index], images)
    bins = bins[bins.others != index]
    return bins[top_k(bins.features, _BINS)]


def _voted(image: int, bins: HoughBins, windows: Boxes, kernel: HighOrderKernel) -> np.ndarray:
    weights = bins.features ** (2 / kernel.settings.order)
    found, _ = window_modes(transferred_windows(bins, windows), weights, _MODES)
    return found[0] if len(found) else windows[image]


def _grown_from_seed(windows: Boxes, bins: Sequence[HoughBins], kernel: HighOrderKernel) -> Boxes:
    """Axis-aligned windows disagree on rotated objects. So start from one, and add the nearest."""
    links = np.zeros((len(windows), len(windows)))
    for own, row in zip(bins, links, strict=True):
        np.maximum.at(row, own.others, own.features ** (1 / kernel.settings.order))
    windows, placed = windows.copy(), np.arange(len(windows)) == links.sum(axis=0).argmax()
    while not placed.all():
        image = int(np.argmax(np.where(placed, -1, links @ placed)))
        usable = bins[image][placed[bins[image].others]]
        windows[image], placed[image] = _voted(image, usable, windows, kernel), True
    return windows


def _fitted_to_object(
    windows: Boxes,
    images: Sequence[EncodedImage],
    scores: Sequence[np.ndarray],
    kernel: HighOrderKernel,
) -> Boxes:
    """Move all windows alike, onto the tightest rectangle around their pooled evidence."""
    patches = Patches.concatenate([image.patches for image in images])
    owners = np.repeat(np.arange(len(images)), [len(own) for own in scores])
    power = _COLOUR_POWER if kernel.settings.colour else _POOLED_POWER
    evidence = np.concatenate([_compressed(own, power) for own in scores])
    # Repeated words, such as those along a horizon, say little about where the object ends.
    evidence *= patches.rows[:, WEIGHT] ** 2
    if kernel.rotates:
        evidence[evidence < 0] *= _NEGATIVE
        # Most of an object's edges run along or across it: take their mean angle modulo 90°.
        edges = np.exp(4j * (patches.rows[:, ANGLE] - np.radians(windows[owners, 4])))
        windows = rotated(windows, np.angle(np.maximum(evidence, 0) @ edges, deg=True) / 4)
    units = np.sqrt(windows[:, 2] * windows[:, 3])
    frames, middle = units * headings(windows), _CELLS * (0.5 + 0.5j)
    cell = _FRAME * float(np.median(sizes(windows) / units)) / _CELLS
    places = (patches.places - centres(windows)[owners]) / frames[owners]
    found = _outline(places / cell + middle, evidence)
    if not found[0]:
        return windows
    box = window_box(found, cell)
    moved = centres(windows) + (complex(*box[:2]) - middle * cell) * frames
    sides = units[:, None] * box[2:4]
    return as_boxes(np.column_stack([moved.real, moved.imag, sides, windows[:, 4]]))


def _outline(places: np.ndarray, evidence: np.ndarray) -> Found:
    """Find the rectangle of cells whose every side runs along enough of the object."""
    sums, counts = binned(places, evidence, (_CELLS, _CELLS))
    smooth = cv2.GaussianBlur(sums, (0, 0), _BLUR)
    is_object = smooth > _FAINT * smooth.max()
    return by_integral_images(is_object - _FILL, counts, np.ones((_CELLS + 1,) * 2, bool), 0.0)
