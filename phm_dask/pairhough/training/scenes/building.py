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
    image = resized(read(plan.image, plan.window).grey, shrink)
    if plan.margin:
        pieces = [resized(read(path, np.s_[:, :]).grey, shrink) for path in plan.backdrops]
        height, width = np.add(image.shape, 2 * plan.margin)
        crop, image = image, collage((height, width), pieces, rng)
        paste(image, crop, plan.margin, plan.margin, rng)
    return Scene(index, image, plan.truth, synthetic=plan.margin > 0)
