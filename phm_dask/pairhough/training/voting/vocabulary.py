"""The codebook, fitted to a bounded sample of key points from objects and from elsewhere."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from phm_dask.columns import Columns
from phm_dask.errors import PhmError
from phm_dask.features.codebook import KMeansCodebook, fit_kmeans
from phm_dask.features.coding_tree import CodingTree, fit_coding_tree
from phm_dask.features.extraction import extract
from phm_dask.features.keypoints import Keypoints
from phm_dask.geometry.boxes import Boxes, local_coordinates, sizes
from phm_dask.pairhough.proposals.voter import Vocabulary
from phm_dask.pairhough.training.scenes.scene import Scene, covered
from phm_dask.pairhough.training.voting.augmentations import GAMMA, SceneAugmentations
from phm_dask.pairhough.training.voting.texture import has_few_examples
from phm_dask.seeds import generator
from phm_dask.settings.detector import CodebookSettings
from phm_dask.settings.features import FeatureSettings

SEARCHED = 150, 12e6  # scenes, and pixels in them, that give the background's key points
_SAMPLE = 16_000  # key points on objects, and as many elsewhere
_LEAST_WORDS, _WORDS_FOR_TEXTURE = 128, 256  # finer words make chance votes rarer
_DESCRIPTOR_RADIUS = 6  # in σ; the paper's key point scale is the size of its region


@dataclass(frozen=True, eq=False)
class WordSample(Columns):
    descriptors: np.ndarray
    place: np.ndarray  # (x_r, y_r, s_r) of eq. 1 to 3, or NaN away from objects
    inside: np.ndarray


def object_sample(scene: SceneAugmentations, total: int, seed: int) -> list[WordSample]:
    """Return each augmentation's share of the key points, out of ``total`` augmentations."""
    rng, most = generator(seed, "object words", scene[0]), _SAMPLE // total + 1
    return [_sample(each.keypoints, each.box, most, rng) for each in scene[1]]


def background_sample(scene: Scene, features: FeatureSettings, total: int, seed: int) -> WordSample:
    """Return one scene's share of the key points off objects, out of ``total`` scenes."""
    rng, most = generator(seed, "background words", scene.index), _SAMPLE // total
    points = extract(scene.working.grey, features, GAMMA)
    points = points[~covered(scene.truth.boxes, points.xy, 0.1)]
    return _sample(points, None, most, rng)


def _sample(
    points: Keypoints, box: Boxes | None, most: int, rng: np.random.Generator
) -> WordSample:
    points = points[rng.permutation(len(points))[:most]]
    place = np.full((len(points), 3), np.nan)
    if box is not None:
        local = local_coordinates(box, points.xy @ [1, 1j])[0]
        place[:, 0], place[:, 1] = local.real / box[0, 2], local.imag / box[0, 3]
        place[:, 2] = _DESCRIPTOR_RADIUS * points.scale / sizes(box)
    return WordSample(points.descriptors, place, (np.abs(place[:, :2]) < 0.6).all(axis=1))


def fit_vocabulary(
    sample: WordSample, examples: np.ndarray, settings: CodebookSettings, seed: int
) -> Vocabulary:
    """Fit the codebook, and weigh each word by the share of its key points that lie on objects.

    ``examples`` counts the objects of each class.
    """
    if sample.inside.sum() < 2:
        raise PhmError("the labelled objects have no key points: are their boxes on blank areas?")
    least = (
        _WORDS_FOR_TEXTURE * len(examples) ** 0.2 if has_few_examples(examples) else _LEAST_WORDS
    )
    size = settings.words or int(np.clip(57 * (examples.sum() * len(examples)) ** 0.25, least, 512))
    size = min(size, max(int(sample.inside.sum()) // 4, 2))
    codebook: KMeansCodebook | CodingTree
    with threadpool_limits(1, "openmp"):  # this limit belongs to the thread
        if settings.kind == "tree":
            codebook = fit_coding_tree(sample.descriptors, sample.place, sample.inside, size, seed)
        else:
            codebook = fit_kmeans(sample.descriptors, size, seed)
    words = codebook.assign(sample.descriptors)
    on, off = (
        (np.bincount(words[side], minlength=codebook.size) + 1) / (side.sum() + codebook.size)
        for side in (sample.inside, ~sample.inside)
    )
    weights = on / (on + off)
    votes = weights >= (min(0.5, np.quantile(weights, 0.75)) if settings.informative_only else 0)
    renumbered = np.where(votes, np.cumsum(votes) - 1, -1)
    return Vocabulary(codebook, renumbered.astype(np.int32), weights.astype(np.float32))
