"""What the heads learn from: the shortlisted candidates, and boxes around the examples."""

from dataclasses import dataclass

import cv2
import numpy as np

from phm_dask.columns import Columns
from phm_dask.features.colour import random_cameras
from phm_dask.pairhough.categories import Category
from phm_dask.pairhough.pretrained.descriptor import NetworkDescriptor
from phm_dask.pairhough.training.pretrained.box_targets import BoxTargets, jittered
from phm_dask.pairhough.training.pretrained.shortlists import Shortlist
from phm_dask.pairhough.training.scenes.plan import share_out
from phm_dask.pairhough.training.scenes.scene import GroundTruth, Scene
from phm_dask.pairhough.training.validation.quality import without_suspects
from phm_dask.pairhough.training.validation.weighing import Weighing
from phm_dask.seeds import generator

_EACH, _POSITIVES = 6, (2800, 5000)  # boxes around an example, and limits on them all
_FAR_COLOURS = 0.05
_CANDIDATES = 1800  # at least, in all


@dataclass(frozen=True, eq=False)
class Samples(Columns):
    features: np.ndarray  # float16
    classes: np.ndarray  # these four as `BoxTargets` has them
    fits: np.ndarray
    deltas: np.ndarray
    folds: np.ndarray
    mask_deltas: np.ndarray  # what the mask head says of the shortlisted ones
    shortlisted: np.ndarray  # these come first in each scene, in the shortlist's order
    leading: np.ndarray  # the best of those on its object


@dataclass(frozen=True, eq=False)
class Sampler:
    descriptor: NetworkDescriptor
    categories: tuple[Category, ...]
    positives: np.ndarray  # for each example of each class, in each shortlist
    candidates: int  # at least, from each shortlist
    weighing: Weighing  # of the model without a network
    seed: int

    def draw(self, shortlist: Shortlist) -> Samples:
        scene = without_suspects(shortlist.scene, shortlist.plain, self.weighing)
        rng = generator(self.seed, "network samples", scene.index, shortlist.repeat)
        selection, coder = shortlist.selection, self.descriptor.coder
        room = selection.count
        count = min(max(room, self.candidates), len(selection.candidates))
        examples = self._repeated_examples(scene, shortlist.originals, rng)
        around = jittered(examples, self.categories, coder, rng)
        boxes = np.vstack([selection.candidates.boxes[:count], around])
        targets = BoxTargets.of(boxes, scene, self.categories, coder)
        leading = np.zeros(len(boxes), bool)
        leading[np.unique(targets.objects[:room], return_index=True)[1]] = True
        crops = self.descriptor.crops(scene.working.colours, boxes)
        self._augment(crops[count:], targets.deltas[count:], examples.classes, rng)
        return Samples(
            self.descriptor.describe(crops).astype(np.float16),
            targets.classes,
            targets.fits,
            targets.deltas,
            targets.folds,
            np.pad(selection.mask_deltas, ((0, len(boxes) - room), (0, 0))),
            np.arange(len(boxes)) < room,
            leading & (targets.objects >= 0),
        )

    def _repeated_examples(
        self, scene: Scene, originals: int, rng: np.random.Generator
    ) -> GroundTruth:
        examples = scene.examples
        counts = self.positives[examples.classes] * originals / max(len(examples), 1)
        counts += rng.random(len(examples))
        return examples[np.repeat(np.arange(len(examples)), counts.astype(int))]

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
