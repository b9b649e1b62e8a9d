"""Near-duplicates, such as one object in several video frames, count as one piece of evidence.

Two objects are duplicates if they lie in different scenes, and look alike with their surroundings.
The first stays an example. The others join its fold, and are neither examples nor negatives.
"""

from dataclasses import replace

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from phm_dask.data.dataset import Dataset
from phm_dask.geometry.boxes import centres, headings, sizes
from phm_dask.pairhough.folds import deal_folds
from phm_dask.pairhough.training.scenes.plan import Plan
from phm_dask.pairhough.training.scenes.scene import Scene
from phm_dask.seeds import generator

_SIDE, _CONTEXT = 16, 2.0  # samples across a thumbnail, which spans this many times the size
_ALIKE = 0.9  # the correlation of two thumbnails
_SAME_PLACE = 0.8  # and of their surroundings alone, which equal parts on other ground lack
_SAME_SIZE = 0.2  # of the logarithm
_BATCH = 256


def thumbnails(scene: Scene) -> np.ndarray:
    """Return (examples, side, side) blurred greys, in each box's own frame."""
    boxes, greys = scene.examples.boxes, scene.working.greys
    steps = headings(boxes) * sizes(boxes) * _CONTEXT / (2 * _SIDE)
    patches = (
        greys.patch(*each, 2 * _SIDE)
        for each in zip(centres(boxes), steps, 1j * steps, strict=True)
    )
    blurred = (cv2.GaussianBlur(patch, (3, 3), 0) for patch in patches)
    halved = [cv2.resize(each, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA) for each in blurred]
    return np.array(halved, np.float32).reshape(-1, _SIDE, _SIDE)


def find_originals(plan: Plan, pictures: np.ndarray) -> np.ndarray:
    """Return, for each example, the first example that it repeats, or itself."""
    examples = plan.truth[plan.truth.examples]
    originals = np.arange(len(examples))
    for index in np.unique(examples.classes):
        own = np.flatnonzero(examples.classes == index)
        log_size, scenes = np.log(sizes(examples.boxes[own])), examples.scenes[own]
        repeats = _alike(pictures[own]) & (scenes[:, None] > scenes)
        repeats &= np.abs(log_size[:, None] - log_size) < _SAME_SIZE
        for row in np.flatnonzero(repeats.any(axis=1)):
            originals[own[row]] = originals[own[repeats[row].argmax()]]
    return originals


def _alike(pictures: np.ndarray) -> np.ndarray:
    """Compare every two thumbnails, also flipped and at quarter turns, as augmented sets have."""
    ring = np.ones((_SIDE, _SIDE), bool)
    ring[_SIDE // 4 : -_SIDE // 4, _SIDE // 4 : -_SIDE // 4] = False
    plain, around = _normalised(pictures.reshape(len(pictures), -1)), _normalised(pictures[:, ring])
    alike = np.zeros((len(pictures), len(pictures)), bool)
    for flipped in (pictures, pictures[:, ::-1]):
        for quarter in range(4):
            other = np.rot90(flipped, quarter, (1, 2))
            rows, columns = np.nonzero(
                plain @ _normalised(other.reshape(len(other), -1)).T > _ALIKE
            )
            theirs = _normalised(other[:, ring])
            for start in range(0, len(rows), _BATCH**2):
                i, j = rows[start : start + _BATCH**2], columns[start : start + _BATCH**2]
                alike[i, j] |= np.einsum("ij,ij->i", around[i], theirs[j]) > _SAME_PLACE
    return alike


def _normalised(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-3)


def without_repeated_images(dataset: Dataset, plan: Plan, originals: np.ndarray) -> Dataset:
    """Leave out the images in which every example is a duplicate."""
    scenes = plan.truth.scenes[plan.truth.examples]
    images = np.array([str(scene.image) for scene in plan.scenes])[scenes]
    repeated = set(images) - set(images[originals == np.arange(len(originals))])
    return Dataset(tuple(item for item in dataset if str(item.image) not in repeated))


def with_folds(plan: Plan, originals: np.ndarray, seed: int) -> tuple[Plan, int]:
    """Deal the folds by groups of scenes that share an object. Return the number of groups too."""
    truth = plan.truth
    rows, count = np.flatnonzero(truth.examples), len(plan.scenes)
    links = coo_array(
        (np.ones(len(rows)), (truth.scenes[rows], truth.scenes[rows[originals]])), (count, count)
    )
    groups = connected_components(links, directed=False)[1][truth.scenes]
    examples = truth.examples.copy()
    examples[rows] = originals == np.arange(len(rows))
    # Objects that are not examples form a class of their own here, so that they spare no fold.
    classes = np.where(examples, truth.classes, len(plan.labels))
    folds = deal_folds(groups, classes, generator(seed, "folds"))
    folds[rows] = folds[rows[originals]]
    return plan.with_truth(replace(truth, examples=examples, folds=folds)), len(
        set(groups[examples])
    )
