"""The zoom and the contrast threshold at which the objects have enough key points."""

from collections.abc import Sequence

import numpy as np

from phm_dask.features.extraction import extract
from phm_dask.pairhough.categories import Category
from phm_dask.pairhough.proposals.voter import grey_spread
from phm_dask.pairhough.training.scenes.plan import Plan, ample_extent
from phm_dask.pairhough.training.scenes.scene import Scene, covered
from phm_dask.pairhough.training.voting.augmentations import FAINTEST, pictures_of
from phm_dask.pairhough.training.voting.texture import has_few_examples
from phm_dask.seeds import generator
from phm_dask.settings.features import FeatureSettings

_SMALL_EXTENT = 60  # pixels, as the root of the area, that zoom gives a class's small objects
_ZOOMS, _CHEAP_PIXELS = (0.5, 0.7, 1.0, 1.4, 2.0), 160_000  # whose key points take about 2 ms
_ENOUGH_FOR_DENSE, _MOST_PIXELS = 24, 800_000  # a class with fewer examples gets more, up to this
_ENOUGH_POINTS = 16  # on a faint object
_HIGHEST_CONTRAST, _FOR_TEXTURE = 5.0, 3.0  # few examples need their fainter points too
_MEASURED = 100  # objects of a class whose contrast is measured


def choose_zoom(plan: Plan, dense: bool) -> float:
    """Return the zoom of the images that key points are found in.

    Where dense votes find the small objects, key points get only as many pixels as are cheap. Dense
    votes need more examples than pairs do, so a class with few may spend more. Without dense votes,
    small objects are enlarged until they have key points.
    """
    examples = plan.truth[plan.truth.examples]
    extents, counts = np.sqrt(examples.boxes[:, 2:4].prod(axis=1)), np.bincount(examples.classes)
    small = np.array([np.percentile(extents[examples.classes == c], 5) for c in range(len(counts))])
    if not dense:
        caution = 1 + 1.5 / np.sqrt(len(examples))  # the next object may be smaller than these few
        zoom = float(np.clip(caution * _SMALL_EXTENT / small.min(), 0.25, 2))
        return 1.0 if 0.92 < zoom < 1.15 else round(zoom, 2)  # resampling costs time and sharpness
    pixels = np.clip(_CHEAP_PIXELS * (_ENOUGH_FOR_DENSE / counts) ** 2, _CHEAP_PIXELS, _MOST_PIXELS)
    cheap = np.sqrt(pixels / np.median([scene.area for scene in plan.scenes if scene.image]))
    ample = np.array([ample_extent(count) for count in counts.tolist()])
    useful = np.maximum(_SMALL_EXTENT / small, np.minimum(ample / small, 1))
    wanted = np.minimum(cheap, useful).max()
    return min(_ZOOMS, key=lambda zoom: abs(np.log(zoom / wanted)))


def contrasts(
    scene: Scene,
    categories: Sequence[Category],
    features: FeatureSettings,
    zoom: float,
    seed: int,
) -> np.ndarray:
    """Return rows of (class, a threshold that leaves enough key points, the scene's spread)."""
    rng = generator(seed, "contrast", scene.index)
    shares = np.minimum(_MEASURED / np.array([category.count for category in categories]), 1)
    rows, spread = [], grey_spread(scene.working.grey)
    lenient = features.model_copy(update={"contrast": FAINTEST, "zoom": 1.0})
    for row, picture, box in pictures_of(scene, categories, shares, zoom, 0, rng):
        points = extract(picture, lenient)
        strengths = np.sort(points.strength[covered(box, points.xy, 0.1)])
        # An object with few points at any threshold keeps its stronger ones.
        enough = min(_ENOUGH_POINTS, len(strengths) * 2 // 3)
        threshold = strengths[-enough] if enough else FAINTEST
        rows.append((scene.examples.classes[row], threshold, spread))
    return np.reshape(rows, (-1, 3))


def choose_contrast(rows: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """Return the threshold, and the spread of greys below which an image needs a lower one."""
    faint = min(np.percentile(rows[rows[:, 0] == c, 1], 25) for c in set(rows[:, 0]))
    highest = _FOR_TEXTURE if has_few_examples(counts) else _HIGHEST_CONTRAST
    contrast = round(float(np.clip(faint, FAINTEST, highest)), 2)
    return contrast, float(np.percentile(rows[:, 2], 10))
