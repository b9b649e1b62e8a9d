"""What the heads learn from: the shortlisted candidates, and boxes around the examples."""

from dataclasses import dataclass

import cv2
import numpy as np

from phm_dask.columns import Columns
from phm_dask.features.colour import random_cameras
from phm_dask.geometry.boxes import Boxes
from phm_dask.pairhough.categories import ROUND, Category
from phm_dask.pairhough.pretrained.descriptor import NetworkDescriptor
from phm_dask.pairhough.pretrained.rescorer import Room
from phm_dask.pairhough.ranking.box_coder import MOST_UNITS
from phm_dask.pairhough.training.pretrained.shortlists import Shortlist
from phm_dask.pairhough.training.ranking.targets import Tolerance, periods, targets_of
from phm_dask.pairhough.training.scenes.plan import share_out
from phm_dask.pairhough.training.scenes.scene import GroundTruth, Scene, symmetric_rotations
from phm_dask.pairhough.training.validation.quality import without_suspects
from phm_dask.pairhough.training.validation.weighing import Weighing
from phm_dask.seeds import generator

_EACH, _POSITIVES = 6, (2800, 5000)  # boxes around an example, and limits on them all
_JITTER, _ANGLE_JITTER = (0.3, 1.5), 0.6  # in a `BoxCoder`'s units
_FAR_COLOURS = 0.05
_MISSES, _MISS_JITTER = 0.3, 2.5  # the share of those boxes that are far off, and by how much
_CANDIDATES = 1800  # at least, in all
_TOLERANCE = Tolerance(0.3, 0.8)


@dataclass(frozen=True, eq=False)
class Samples(Columns):
    features: np.ndarray  # float16
    classes: np.ndarray  # as `Targets` has them
    fits: np.ndarray
    deltas: np.ndarray  # NaN where a box holds no object
    folds: np.ndarray
    shortlisted: np.ndarray  # these come first in each scene, in the shortlist's order
    leading: np.ndarray  # the best of those on its object


@dataclass(frozen=True, eq=False)
class Sampler:
    descriptor: NetworkDescriptor
    room: Room
    categories: tuple[Category, ...]
    positives: np.ndarray  # for each example of each class, in each shortlist
    candidates: int  # at least, from each shortlist
    weighing: Weighing  # of the model without a network
    seed: int

    def draw(self, shortlist: Shortlist) -> Samples:
        scene = without_suspects(shortlist.scene, shortlist.plain, self.weighing)
        rng = generator(self.seed, "network samples", scene.index, shortlist.repeat)
        (candidates, room), image = shortlist.in_room(self.room), scene.working
        count = min(max(room, self.candidates), len(candidates))
        around, classes = self._around_examples(scene, shortlist.originals, rng)
        boxes = np.vstack([candidates.boxes[:count], around])
        targets = targets_of(boxes, scene.truth, self.categories, _TOLERANCE)
        holds, deltas = targets.objects >= 0, np.full((len(boxes), 5), np.nan)
        objects, folds = scene.truth[targets.objects[holds]], scene.folds_at(boxes)
        period = np.minimum(periods(self.categories)[objects.classes], 180)
        deltas[holds] = self.descriptor.coder.encode(boxes[holds], objects.boxes, period)
        folds[holds] = objects.folds
        leading = np.zeros(len(boxes), bool)
        leading[np.unique(targets.objects[:room], return_index=True)[1]] = True
        crops = self.descriptor.crops(image.colours, boxes)
        self._augment(crops[count:], deltas[count:], classes, rng)
        return Samples(
            self.descriptor.describe(crops).astype(np.float16),
            targets.classes,
            targets.fits,
            deltas.clip(-MOST_UNITS, MOST_UNITS),
            folds,
            np.arange(len(boxes)) < room,
            leading & holds,
        )

    def _around_examples(
        self, scene: Scene, originals: int, rng: np.random.Generator
    ) -> tuple[Boxes, np.ndarray]:
        examples = scene.examples
        counts = self.positives[examples.classes] * originals / max(len(examples), 1)
        counts += rng.random(len(examples))
        examples = examples[np.repeat(np.arange(len(examples)), counts.astype(int))]
        # Round objects are found at angle 0, where their boxes' sides hold.
        orders = np.array([2 if c.symmetry == ROUND else c.symmetry for c in self.categories])
        boxes = symmetric_rotations(examples.boxes, orders[examples.classes], rng)
        noise = rng.normal(size=(len(boxes), 5)) * rng.uniform(*_JITTER, (len(boxes), 1))
        noise[:, 4] *= _ANGLE_JITTER
        far = rng.random(len(boxes)) < _MISSES
        noise[far] = rng.normal(0, _MISS_JITTER, (far.sum(), 5))
        return self.descriptor.coder.decode(boxes, noise), examples.classes

    def _augment(
        self, crops: np.ndarray, deltas: np.ndarray, classes: np.ndarray, rng: np.random.Generator
    ) -> None:
        """Change the colours of the crops, and mirror those that allow it, in place."""
        cameras = random_cameras(len(crops), rng, _FAR_COLOURS)
        for crop, delta, index, camera in zip(crops, deltas, classes, cameras, strict=True):
            if (crop[..., 0] != crop[..., 2]).any():  # grey stays grey
                crop[:] = cv2.transform(crop, camera)
            if (mirror := self.categories[index].mirror) and rng.random() < 0.5:
                axis = int(mirror == "top-bottom")
                crop[:] = cv2.flip(crop, 1 - axis)
                delta[[axis, 4]] *= -1


def quotas(
    examples: GroundTruth, classes: int, scenes: int, repeats: int
) -> tuple[np.ndarray, int]:
    """Return a `Sampler`'s positives and candidates, for scenes that are each searched so often."""
    objects = np.maximum(np.bincount(examples.classes, minlength=classes), 1)
    positives = share_out(float(np.clip(_EACH * len(examples), *_POSITIVES)), objects)
    return positives / repeats, _CANDIDATES // (scenes * repeats)
