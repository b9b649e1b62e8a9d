"""Whole scenes as another camera, or another framing, would show them."""

from dataclasses import replace

import cv2
import numpy as np

from phm_dask.features.colour import random_cameras
from phm_dask.features.pyramid import resized
from phm_dask.geometry.boxes import axis_aligned_sides, scaled
from phm_dask.pairhough.training.scenes.scene import Scene

_ZOOM_SPREAD, _ZOOMS = 0.22, (0.6, 1.35)  # of the logarithm, and its limits
_GAMMA_SPREAD, _HAZE = 0.2, 0.45
_FAR_COLOURS = 0.05  # share of the scenes
_CUT_EXAMPLES, _CUT_SCENES = 0.06, 0.4  # shares: the aim, and the most


def under_other_conditions(scene: Scene, rng: np.random.Generator) -> Scene:
    """Change the framing, distance, tone, haze and white balance as a user's next images may."""
    scene = sometimes_cut(scene, rng)
    zoom = float(np.clip(np.exp(rng.normal(-0.05, _ZOOM_SPREAD)), *_ZOOMS))
    pixels = resized(scene.pixels, zoom)
    if pixels.ndim == 3:
        pixels = cv2.transform(pixels, random_cameras(1, rng, _FAR_COLOURS)[0])
    tones = np.linspace(0, 1, 256) ** np.exp(rng.normal(0, _GAMMA_SPREAD))
    haze = _HAZE * rng.random()
    pixels = cv2.LUT(
        pixels, np.rint(255 * (tones * (1 - haze) + haze * rng.random())).astype(np.uint8)
    )
    return replace(
        scene, pixels=pixels, truth=replace(scene.truth, boxes=scaled(scene.truth.boxes, zoom))
    )


def sometimes_cut(scene: Scene, rng: np.random.Generator) -> Scene:
    """Cut so few scenes that most examples stay whole, even where each scene has only one."""
    chance = min(_CUT_EXAMPLES * len(scene.examples), _CUT_SCENES)
    return cut_by_border(scene, rng) if rng.random() < chance else scene


def cut_by_border(scene: Scene, rng: np.random.Generator) -> Scene:
    """Move the right or lower border in, through the outermost example of some class."""
    examples, axis = scene.examples, int(rng.integers(2))
    if not len(examples):
        return scene
    own = examples.boxes[examples.classes == rng.choice(np.unique(examples.classes))]
    box = own[[own[:, axis].argmax()]]
    border = int(box[0, axis] + rng.uniform(0.05, 0.4) * axis_aligned_sides(box)[0, axis]) + 1
    truth, inside = scene.truth, scene.truth.boxes[:, axis] < border
    truth = replace(truth, examples=truth.examples & inside, required=truth.required & inside)
    pixels = scene.pixels[:border] if axis else scene.pixels[:, :border]
    return replace(scene, pixels=np.ascontiguousarray(pixels), truth=truth)
