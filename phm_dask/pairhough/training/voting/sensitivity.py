"""The zoom and the contrast threshold at which the objects have enough key points."""

from collections.abc import Sequence

import numpy as np

from phm_dask.features.extraction import extract
from phm_dask.pairhough.categories import Category
from phm_dask.pairhough.proposals.voter import grey_spread
from phm_dask.pairhough.training.scenes.scene import GroundTruth, Scene, covered
from phm_dask.pairhough.training.voting.augmentations import FAINTEST, pictures_of
from phm_dask.seeds import generator
from phm_dask.settings.features import FeatureSettings

_SMALL_EXTENT = 60  # pixels, as the root of the area, that zoom gives a class's small objects
_ENOUGH_POINTS = 24  # on a faint object
_HIGHEST_CONTRAST = 5.0
_MEASURED = 100  # objects of a class whose contrast is measured


def choose_zoom(examples: GroundTruth) -> float:
    """Enlarge small objects until they have key points, and shrink large ones for speed."""
    extents = np.sqrt(examples.boxes[:, 2] * examples.boxes[:, 3])
    small = min(np.percentile(extents[examples.classes == c], 5) for c in set(examples.classes))
    # A few examples say little about how small the next object will be.
    caution = 1 + 1.5 / np.sqrt(len(examples))
    zoom = float(np.clip(caution * _SMALL_EXTENT / small, 0.25, 2))
    return 1.0 if 0.92 < zoom < 1.15 else round(zoom, 2)  # resampling costs time and sharpness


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
    rows, spread = [], grey_spread(scene.image.grey)
    lenient = features.model_copy(update={"contrast": FAINTEST, "zoom": 1.0})
    for row, picture, box in pictures_of(scene, categories, shares, zoom, 0, rng):
        points = extract(picture, lenient)
        strengths = np.sort(points.strength[covered(box, points.xy, 0.1)])
        # An object with few points at any threshold keeps its stronger ones.
        enough = min(_ENOUGH_POINTS, len(strengths) * 2 // 3)
        threshold = strengths[-enough] if enough else FAINTEST
        rows.append((scene.examples.classes[row], threshold, spread))
    return np.reshape(rows, (-1, 3))


def choose_contrast(rows: np.ndarray) -> tuple[float, float]:
    """Return the threshold, and the spread of greys below which an image needs a lower one."""
    faint = min(np.percentile(rows[rows[:, 0] == c, 1], 25) for c in set(rows[:, 0]))
    contrast = round(float(np.clip(faint, FAINTEST, _HIGHEST_CONTRAST)), 2)
    return contrast, float(np.percentile(rows[:, 2], 10))
