"""Making the pixels of a planned scene."""

from collections.abc import Callable

import numpy as np

from phm_dask.data.image import Image, Source
from phm_dask.features.pyramid import resized
from phm_dask.pairhough.training.scenes.backdrops import clutter, collage, paste
from phm_dask.pairhough.training.scenes.plan import CLUTTER_SHAPE, ScenePlan
from phm_dask.pairhough.training.scenes.scene import Scene
from phm_dask.seeds import generator

Reader = Callable[[Source, tuple[slice, slice]], Image]  # of a window


def build_scene(index: int, plan: ScenePlan, read: Reader, shrink: float, seed: int) -> Scene:
    rng = generator(seed, "scene", index)
    if plan.image is None:
        return Scene(index, clutter(CLUTTER_SHAPE, rng), plan.truth, synthetic=True)
    image = _grey_if_colourless(resized(read(plan.image, plan.window).pixels, shrink))
    if plan.margin:
        backdrops = (read(path, np.s_[:, :]) for path in plan.backdrops)
        pieces = [resized(each.grey if image.ndim == 2 else each.rgb, shrink) for each in backdrops]
        height, width = np.add(image.shape[:2], 2 * plan.margin)
        crop, image = image, collage((height, width, *image.shape[2:]), pieces, rng)
        paste(image, crop, plan.margin, plan.margin, rng)
    return Scene(index, image.copy(), plan.truth, synthetic=plan.margin > 0)  # not a view


def _grey_if_colourless(pixels: np.ndarray) -> np.ndarray:
    """Many grey images are stored with three equal bands."""
    return pixels if pixels.ndim == 2 or np.ptp(pixels[::4, ::4], axis=2).any() else pixels[..., 0]
