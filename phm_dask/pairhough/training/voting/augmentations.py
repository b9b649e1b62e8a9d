"""Key points of rotated, rescaled, distorted and mirrored copies of the examples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from phm_dask.features.extraction import brightened, extract
from phm_dask.features.keypoints import Keypoints
from phm_dask.geometry.boxes import Boxes, axis_aligned_sides, padded, rotated, sizes
from phm_dask.pairhough.categories import Category
from phm_dask.pairhough.training.scenes.cropping import cut_out
from phm_dask.pairhough.training.scenes.distortion import distort
from phm_dask.pairhough.training.scenes.plan import ample_extent, share_out
from phm_dask.pairhough.training.scenes.scene import Scene, covered, mirrored, symmetric_rotations
from phm_dask.seeds import generator
from phm_dask.settings.features import FeatureSettings

FAINTEST = 0.5  # the lowest contrast threshold, in grey levels; below it lies noise
GAMMA = 0.6  # of the image that key points are found in
_LEAST_EXTENT = 28
_DISTORTED = 0.55  # share of the augmentations
_IN_ALL, _OF_CLASS, _OF_OBJECT = 2500, 250, 60  # augmentations: in all, at least, and at most


def augmentation_counts(objects: np.ndarray, augment: bool) -> np.ndarray:
    """Return how often each example is used, given the number of each class."""
    wanted = max(_IN_ALL, _OF_CLASS * len(objects))
    return np.minimum(share_out(wanted, objects), _OF_OBJECT) if augment else np.ones(len(objects))


@dataclass(frozen=True, eq=False)
class Augmentation:
    """The key points on one augmentation of an object, and its box among them."""

    keypoints: Keypoints
    box: Boxes
    view: int
    fold: int


SceneAugmentations = tuple[int, list[Augmentation]]  # with the scene's index


def pictures_of(
    scene: Scene,
    categories: Sequence[Category],
    counts: np.ndarray,
    zoom: float,
    context: float,
    rng: np.random.Generator,
) -> Iterator[tuple[int, np.ndarray, Boxes]]:
    """Yield (example, picture, box) about ``counts[class]`` times each. The first is plain."""
    examples, grey = scene.examples, brightened(scene.working.grey, GAMMA)
    for row, box in enumerate(examples.boxes[:, None]):
        category = categories[examples.classes[row]]
        extent = float(np.sqrt(box[0, 2] * box[0, 3]))
        largest = min(zoom, ample_extent(category.count) / extent)
        for number in range(int(counts[examples.classes[row]] + rng.random())):
            least = np.clip(_LEAST_EXTENT / (extent * largest), 0.45, 0.8)
            scale = largest * (np.exp(rng.uniform(np.log(least), 0.2)) if number else 1)
            rotation = rng.uniform(-45, 45) if number else 0.0
            sides = axis_aligned_sides(rotated(padded(box, 0.3), rotation))[
                0
            ] + 2 * context * sizes(box)
            width, height = (sides * scale + 10).astype(int)
            picture, moved = cut_out(grey, box, scale, rotation, (height, width))
            if number and rng.random() < _DISTORTED:
                picture = distort(picture, extent * scale, rng)
            if category.mirror and number and rng.random() < (1 if number == 1 else 0.5):
                flipped = mirrored(moved, width, np.array(category.mirror == "top-bottom"))
                picture, moved = np.ascontiguousarray(picture[:, ::-1]), flipped
            yield row, picture, symmetric_rotations(moved, np.array([category.symmetry]), rng)


def augmentations_of(
    scene: Scene,
    categories: Sequence[Category],
    counts: np.ndarray,
    features: FeatureSettings,
    context: float,
    seed: int,
) -> SceneAugmentations:
    """Return each augmentation's key points on the object or within ``context`` sizes."""
    rng, examples = generator(seed, "copies", scene.index), scene.examples
    context = 0.0 if scene.synthetic else context  # pasted surroundings say nothing of the object
    unzoomed, augmentations = features.model_copy(update={"zoom": 1.0}), []
    pictures = pictures_of(scene, categories, counts, features.zoom or 1, context, rng)
    for row, picture, box in pictures:
        points = extract(picture, unzoomed)
        reach = box + 2 * context * sizes(box)[:, None] * [0, 0, 1, 1, 0]
        points = points[covered(reach, points.xy, 0.1)]
        augmentations.append(
            Augmentation(points, box, int(examples.views[row]), int(examples.folds[row]))
        )
    return scene.index, augmentations
