"""Copy-paste augmentation: examples on other backgrounds, and touching or covering each other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.special import expit

from phm_dask.geometry.boxes import Boxes, centres, headings, padded, sizes
from phm_dask.geometry.overlap import intersections, share_outside
from phm_dask.pairhough.folds import NEVER_HELD_OUT
from phm_dask.pairhough.training.scenes.cropping import cut_out
from phm_dask.pairhough.training.scenes.scene import GroundTruth, Scene
from phm_dask.seeds import generator

MOST_CUTOUTS = 240
_MARGIN, _LARGEST = 0.35, 224  # of a cutout, as `padded` adds it; and its longer side
_COLOUR_BINS = 12  # in each band
_PASTED_AREA, _MOST_PASTED = 0.4, 12  # share of a scene, and objects
_BESIDE = 0.5  # share of the pasted objects that touch another
_ZOOM_SPREAD, _STRETCH_SPREAD = 0.15, 0.1  # of logarithms
_MOST_COVERED, _LEAST_SEEN = 0.55, 0.45  # shares of a box: under one other, and of an example
_SAMPLES = 16  # across a box, that tell what is covered


@dataclass(frozen=True, eq=False)
class Cutout:
    """An example at angle 0, in the middle of its picture."""

    picture: np.ndarray  # RGB and opacity
    zoom: float
    truth: GroundTruth


def cutouts_of(scene: Scene, shares: np.ndarray, seed: int) -> list[Cutout]:
    """Cut out each class's share of the whole examples."""
    rng, examples, cutouts = generator(seed, "cutouts", scene.index), scene.examples, []
    whole = share_outside(examples.boxes, scene.pixels.shape) < 0.02
    rgb = scene.image.rgb
    for row in np.flatnonzero(whole & (rng.random(len(examples)) < shares[examples.classes])):
        box = examples.boxes[[row]]
        window = padded(box, _MARGIN)
        zoom = min(_LARGEST / sizes(window)[0], 1)
        width, height = np.ceil(window[0, 2:4] * zoom).astype(int) + 2
        picture = cut_out(rgb, box, zoom, -box[0, 4], (height, width))[0]
        opacity = _matte(picture, box[0, 2:4] * zoom)
        cutouts.append(Cutout(np.dstack([picture, opacity]), zoom, examples[row]))
    return cutouts


def _matte(picture: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Near the box's outline, a pixel is opaque if its colour is commoner inside than around."""
    height, width = picture.shape[:2]
    x, y = (
        (np.arange(n) + 0.5 - n / 2) / side * 2
        for n, side in zip((width, height), sides, strict=True)
    )
    radius = (np.abs(x) ** 4 + np.abs(y[:, None]) ** 4) ** 0.25
    low, spread = picture.min(axis=(0, 1)), np.ptp(picture).item() + 1
    colours = ((picture - low) / spread * _COLOUR_BINS).astype(int) @ _COLOUR_BINS ** np.arange(3)
    inside, around = (
        (np.bincount(colours[part], minlength=_COLOUR_BINS**3) + 0.1) / (part.sum() + 1)
        for part in (radius < 0.85, radius > 1.1)
    )
    odds = np.log(inside / around).clip(-3, 3)[colours] + 5 * (0.75 - radius)
    odds = cv2.GaussianBlur(odds, (0, 0), 0.5 + 0.03 * sides.min())
    edge = np.clip((1.2 - radius) * 8, 0, 1)
    return (255 * expit(2.5 * odds) * edge).astype(np.uint8)


def with_pasted(scene: Scene, cutouts: Sequence[Cutout], rng: np.random.Generator) -> Scene:
    """Paste examples of the scene's own folds, so that held-out objects stay unseen."""
    folds = [*scene.folds, NEVER_HELD_OUT]
    own = [each for each in cutouts if each.truth.folds[0] in folds]
    if not own:
        return scene
    pixels, truth = scene.pixels.copy(), scene.truth
    room, owners = (
        _PASTED_AREA * pixels.shape[0] * pixels.shape[1],
        np.zeros(pixels.shape[:2], np.uint8),
    )
    for _ in range(_MOST_PASTED):
        cutout = own[rng.integers(len(own))]
        box = _place(cutout.truth.boxes, truth, pixels.shape, rng)
        covered = intersections(box, truth.boxes)[0] / truth.boxes[:, 2:4].prod(axis=1)
        if (covered > _MOST_COVERED).any() or share_outside(box, pixels.shape)[0] > 0.1:
            continue
        truth = GroundTruth.concatenate([truth, replace(cutout.truth, boxes=box)])
        window, opaque = _paste(pixels, cutout, box)
        owners[window][opaque] = len(truth) - len(scene.truth)
        if (room := room - box[0, 2] * box[0, 3]) < 0:
            break
    layers = np.maximum(np.arange(len(truth)) + 1 - len(scene.truth), 0)
    return replace(scene, pixels=pixels, truth=_visible_parts(truth, layers, owners))


def _visible_parts(truth: GroundTruth, layers: np.ndarray, owners: np.ndarray) -> GroundTruth:
    """Shorten boxes whose ends lie under a later layer, as people label what they see."""
    steps, boxes = (np.arange(_SAMPLES) + 0.5) / _SAMPLES - 0.5, truth.boxes.copy()
    local = boxes[:, 2, None, None] * steps + 1j * boxes[:, 3, None, None] * steps[:, None]
    places = centres(boxes)[:, None, None] + local * headings(boxes)[:, None, None]
    y, x = (
        p.astype(int).clip(0, n - 1)
        for p, n in zip((places.imag, places.real), owners.shape, strict=True)
    )
    seen = owners[y, x] <= layers[:, None, None]
    middle = slice(_SAMPLES // 4, -_SAMPLES // 4)
    for side, shown in enumerate((seen[:, middle].any(axis=1), seen[:, :, middle].any(axis=2))):
        before, after = shown.argmax(axis=1) / _SAMPLES, shown[:, ::-1].argmax(axis=1) / _SAMPLES
        shift = (before - after) / 2 * boxes[:, 2 + side] * headings(boxes) * 1j**side
        boxes[:, :2] += np.column_stack([shift.real, shift.imag])
        boxes[:, 2 + side] *= 1 - before - after
    enough = seen.mean(axis=(1, 2)) > _LEAST_SEEN
    return replace(
        truth, boxes=boxes, examples=truth.examples & enough, required=truth.required & enough
    )


def _place(
    box: Boxes, others: GroundTruth, shape: tuple[int, ...], rng: np.random.Generator
) -> Boxes:
    stretch = rng.normal(0, _STRETCH_SPREAD) * np.array([0.5, -0.5])
    sides = box[0, 2:4] * np.exp(rng.normal(0, _ZOOM_SPREAD) + stretch)
    if not len(others) or rng.random() > _BESIDE:
        return np.array([[*rng.uniform(0, shape[1::-1]), *sides, rng.uniform(0, 360)]])
    other = others.boxes[[rng.integers(len(others))]]
    angle = other[0, 4] + 180 * rng.integers(2) + rng.normal(0, rng.choice([4, 40]))
    reach = (other[0, 2:4] + sides) / 2
    direction = rng.normal(size=2) / np.sqrt(reach)  # sides touch more often than ends
    offset = direction / np.abs(direction).max() * reach * rng.uniform(0.5, 1.1)
    centre = (centres(other) + offset @ [1, 1j] * headings(other))[0]
    return np.array([[centre.real, centre.imag, *sides, angle % 360]])


def _paste(
    pixels: np.ndarray, cutout: Cutout, box: Boxes
) -> tuple[tuple[slice, slice], np.ndarray]:
    """Return the window that changed, and where the cutout is opaque in it."""
    steps = headings(box) * box[0, 2:4] / cutout.truth.boxes[0, 2:4] / cutout.zoom * [1, 1j]
    matrix, half = np.array([steps.real, steps.imag]), np.array(cutout.picture.shape[1::-1]) / 2
    reach = np.abs(matrix) @ half
    left, top = first = np.maximum(box[0, :2] - reach, 0).astype(int)
    right, bottom = (box[0, :2] + reach + 1).astype(int)
    under = pixels[top:bottom, left:right]
    shift = box[0, :2] - first - 0.5 - matrix @ (half - 0.5)
    over = cv2.warpAffine(cutout.picture, np.column_stack([matrix, shift]), under.shape[1::-1])
    colours = cv2.cvtColor(over, cv2.COLOR_RGBA2RGB if under.ndim == 3 else cv2.COLOR_RGBA2GRAY)
    opacity = over[..., 3] * np.float32(1 / 255)
    under[:] = cv2.blendLinear(colours, under, opacity, 1 - opacity)
    return np.s_[top:bottom, left:right], opacity > 0.5
