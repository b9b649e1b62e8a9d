"""Boxes to learn from in one scene, described for the templates and for the refiners."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from phm_dask.columns import Columns
from phm_dask.geometry.boxes import Boxes, as_boxes, axis_aligned_sides, rotated, sizes
from phm_dask.geometry.overlap import share_outside
from phm_dask.pairhough.categories import ROUND, Category, Views
from phm_dask.pairhough.folds import FOLDS
from phm_dask.pairhough.proposals.source import Proposals
from phm_dask.pairhough.ranking.box_coder import BoxCoder
from phm_dask.pairhough.ranking.descriptors import BoxDescriptor, random_blur
from phm_dask.pairhough.templates import template_features
from phm_dask.pairhough.training.ranking.targets import (
    BACKGROUND,
    EXACT,
    UNKNOWN,
    Targets,
    Tolerance,
    periods,
    targets_of,
)
from phm_dask.pairhough.training.ranking.template_configs import TemplateConfig
from phm_dask.pairhough.training.scenes.changes import sometimes_cut
from phm_dask.pairhough.training.scenes.copy_paste import Cutout, with_pasted
from phm_dask.pairhough.training.scenes.distortion import distort
from phm_dask.pairhough.training.scenes.scene import Scene, mirrored, symmetric_rotations
from phm_dask.pairhough.working_image import WorkingImage

_PASTED = 0.4  # share of the augmentations that get more objects, by copy-paste
_CLEARLY_CUT, _CUT_WEIGHT = 0.1, 2.5  # such objects are few and hard, so refiners see more of each


@dataclass(frozen=True, eq=False)
class Samples(Columns):
    """Described boxes, and their `Targets`."""

    features: np.ndarray  # uint8
    classes: np.ndarray
    views: np.ndarray  # of the object that is held, or -1
    folds: np.ndarray
    fits: np.ndarray
    backwards: np.ndarray
    deltas: np.ndarray  # (n, 5); NaN where the box holds nothing


@dataclass(frozen=True, eq=False)
class HardNegatives:
    """What the model so far finds in a scene, best first. Its errors are the hard negatives."""

    proposals: Proposals
    candidates: Proposals


@dataclass(frozen=True, eq=False)
class RefinerConfig:
    """What one refiner is trained on, and for how long."""

    descriptor: BoxDescriptor
    tolerance: Tolerance
    jitter: float  # of positives, in the units of `BoxCoder`
    from_candidates: float  # the greatest share of the negatives
    positives: np.ndarray  # for each example, by class
    negatives: float  # in all
    hidden: int
    steps: int
    folds: tuple[int, ...] = tuple(range(FOLDS))  # that its MLPs and SVMs leave out, one each


@dataclass(frozen=True, eq=False)
class Sampler:
    """Draws the samples of one round."""

    categories: Sequence[Category]
    views: Views
    configs: Sequence[RefinerConfig]
    templates: Sequence[TemplateConfig]
    augmentations: int  # of each scene; every other one is mirrored
    distorted: float  # share of the augmentations
    cutouts: Sequence[Cutout]
    searched: int = 1  # scenes among which the negatives are shared out

    def thinned(self, share: float) -> Self:
        """Return a sampler for refiners that take only this share of their steps."""
        if not self.configs:
            return self
        configs = [
            replace(each, positives=share * each.positives, negatives=share * each.negatives)
            for each in self.configs
        ]
        return replace(
            self, configs=configs, augmentations=2 * math.ceil(share * self.augmentations / 2)
        )

    def draw(
        self, scene: Scene, hard_negatives: HardNegatives | None, rng: np.random.Generator
    ) -> list[Samples]:
        """Return samples for each view's template, and then for each refiner.

        Only scenes with ``hard_negatives`` give negatives.
        """
        parts, extents = [], np.sqrt(scene.examples.boxes[:, 2:4].prod(axis=1))
        mirrors = np.array([category.mirror is not None for category in self.categories])
        for number in range(self.augmentations):
            augmented, its_negatives, shares = scene, hard_negatives, np.where(mirrors, 1.0, 2.0)
            if rng.random() < _PASTED:
                augmented = with_pasted(scene, self.cutouts, rng)
            if number % 2:
                augmented, its_negatives = self._mirror(augmented, hard_negatives)
                shares = 1.0 * mirrors
            shares *= (len(scene.examples) + 0.5) / (len(augmented.examples) + 0.5)
            augmented = sometimes_cut(augmented, rng)
            image = augmented.working
            if rng.random() < self.distorted:
                extent = np.median(extents) if len(extents) else self.views.small.mean()
                image = replace(image, grey=distort(image.grey, extent, rng))
            draw = _Draw(self, augmented, its_negatives, shares / self.augmentations, image, rng)
            for_templates = [draw.for_template(config) for config in self.templates]
            parts.append(for_templates + [draw.for_refiner(config) for config in self.configs])
        return [Samples.concatenate(column) for column in zip(*parts, strict=True)]

    def _mirror(
        self, scene: Scene, hard_negatives: HardNegatives | None
    ) -> tuple[Scene, HardNegatives | None]:
        """In a mirror image, objects of handed classes are neither examples nor background."""
        mirrors = np.array([category.mirror is not None for category in self.categories])
        top_bottom = np.array([category.mirror == "top-bottom" for category in self.categories])
        truth, width = scene.truth, scene.image.shape[1]
        boxes = mirrored(truth.boxes, width, top_bottom[truth.classes])
        truth = replace(truth, boxes=boxes, examples=truth.examples & mirrors[truth.classes])

        def flipped(found: Proposals) -> Proposals:
            flips = top_bottom[self.views.classes[found.views]]
            return replace(found, boxes=mirrored(found.boxes, width, flips))

        if hard_negatives:
            hard_negatives = HardNegatives(
                flipped(hard_negatives.proposals), flipped(hard_negatives.candidates)
            )
        return replace(scene, pixels=cv2.flip(scene.pixels, 1), truth=truth), hard_negatives


@dataclass(frozen=True, eq=False)
class _Draw:
    """One augmentation of a scene, which gives ``shares`` of each class's positives."""

    sampler: Sampler
    scene: Scene
    hard_negatives: HardNegatives | None
    shares: np.ndarray
    image: WorkingImage
    rng: np.random.Generator

    def for_refiner(self, config: RefinerConfig) -> Samples:
        coder, rng = BoxCoder(config.descriptor.margin), self.rng
        objects = self._examples(config.positives[self.scene.examples.classes])
        # Most are near misses to correct. Some face another way, and some are far off.
        roll = rng.random(len(objects))
        objects = rotated(
            objects, np.select([roll < 0.1, roll < 0.14, roll < 0.18], [180, 90, 270])
        )
        spread = config.jitter * rng.uniform(0.3, 1.3, len(objects))
        spread = np.where(roll > 0.88, 2.6, spread)[:, None]
        boxes = [coder.decode(objects, spread * self._noise(len(objects)))]
        if self.hard_negatives:
            quota = self._quota(config.negatives)
            most_hard = round(config.from_candidates * quota)
            hard = self._mostly_best(self.hard_negatives.candidates, most_hard)
            boxes.append(coder.decode(hard, 0.2 * self._noise(len(hard))))
            boxes.append(self._elsewhere(self.hard_negatives.proposals, quota - len(hard)))
        return self._described(np.concatenate(boxes), config)

    def for_template(self, config: TemplateConfig) -> Samples:
        examples, views, rng = self.scene.examples, self.sampler.views, self.rng
        view, grid = config.view, config.grid
        objects = self._examples(config.positives * (examples.views == view))
        roll = rng.random(len(objects))
        objects = rotated(
            objects, np.select([roll < 0.07, roll < 0.14, roll < 0.2], [180, 90, 270])
        )
        boxes = [BoxCoder(0.4).decode(objects, config.jitter * self._noise(len(objects)))]
        if self.hard_negatives:
            quota = self._quota(config.negatives)
            proposals, candidates = self.hard_negatives.proposals, self.hard_negatives.candidates
            most_hard = int(config.from_candidates * quota)
            boxes.append(self._mostly_best(candidates[candidates.views == view], most_hard))
            own = proposals[proposals.views == view]
            boxes.append(self._elsewhere(own, quota - len(boxes[-1]), view))
        shown = np.concatenate(boxes)
        targets = targets_of(shown, self.scene.truth, self.sampler.categories, EXACT)
        kept = (targets.classes == BACKGROUND) | (targets.classes == views.classes[view])
        targets = targets[kept]
        features = template_features(
            self.image.pyramid, shown[kept], grid, random_blur(kept.sum(), rng)
        )
        return self._samples(features, shown[kept], targets, np.empty((len(targets), 0)))

    def _described(self, boxes: Boxes, config: RefinerConfig) -> Samples:
        truth, categories = self.scene.truth, self.sampler.categories
        targets = targets_of(boxes, truth, categories, config.tolerance)
        kept = (targets.classes != UNKNOWN) | ~np.isnan(targets.backwards)
        boxes, targets = boxes[kept], targets[kept]
        holds, deltas = targets.objects >= 0, np.full((len(boxes), 5), np.nan)
        period = np.minimum(periods(categories)[targets.classes[holds]], 180)
        objects = truth.boxes[targets.objects[holds]]
        # A round object's sides are its extents along the box's own axes, whatever those are.
        is_round = np.array([c.symmetry == ROUND for c in categories])[targets.classes[holds]]
        seen = rotated(objects[is_round], -boxes[holds][is_round, 4])
        objects[is_round, 2:4] = axis_aligned_sides(seen, roundness=2)
        deltas[holds] = BoxCoder(config.descriptor.margin).encode(boxes[holds], objects, period)
        features = config.descriptor.describe(self.image, boxes, self.rng)
        return self._samples(features, boxes, targets, deltas)

    def _samples(
        self, features: np.ndarray, boxes: Boxes, targets: Targets, deltas: np.ndarray
    ) -> Samples:
        folds, views = self.scene.folds_at(boxes), np.full(len(boxes), -1)
        held = targets.objects >= 0
        objects = self.scene.truth[targets.objects[held]]
        folds[held], views[held] = objects.folds, objects.views
        floats = (a.astype(np.float32) for a in (targets.fits, targets.backwards, deltas))
        return Samples(features, targets.classes, views, folds, *floats)

    def _examples(self, counts: np.ndarray) -> Boxes:
        examples = self.scene.examples
        cut = share_outside(examples.boxes, self.image.shape) > _CLEARLY_CUT
        counts = counts * np.where(cut & bool(self.sampler.configs), _CUT_WEIGHT, 1)
        counts = counts * self.shares[examples.classes] + self.rng.random(len(examples))
        repeated = examples[np.repeat(np.arange(len(examples)), counts.astype(int))]
        symmetry = np.array([category.symmetry for category in self.sampler.categories])
        return symmetric_rotations(repeated.boxes, symmetry[repeated.classes], self.rng)

    def _elsewhere(self, proposals: Proposals, count: int, view: int | None = None) -> Boxes:
        """Return proposals, mostly the best; then any box near one; then boxes anywhere."""
        rng, views = self.rng, self.sampler.views
        chosen = self._mostly_best(proposals, round(0.85 * count))
        count -= len(chosen)
        kinds = rng.integers(len(views), size=count) if view is None else np.full(count, view)
        xy = rng.uniform(0, self.scene.image.shape[::-1], (count, 2))
        size = views.small[kinds] * np.exp(rng.uniform(-0.5, 1.0, count))
        if len(chosen):
            near = chosen[rng.integers(len(chosen), size=count // 2)]
            spread = 0.15 * sizes(near)[:, None]
            xy[: len(near)] = near[:, :2] + spread * rng.normal(size=(len(near), 2))
        anywhere = views.boxes(kinds, xy, size, rng.uniform(0, 360, count))
        anywhere[:, 2:4] *= np.exp(rng.normal(0, 0.1, (count, 2)))
        return as_boxes(np.concatenate([chosen, anywhere]))

    def _mostly_best(self, found: Proposals, count: int) -> Boxes:
        found = found[(found.boxes[:, :2] < self.image.shape[::-1]).all(axis=1)]
        ranks = np.arange(len(found)) * self.rng.exponential(size=len(found))
        return found.boxes[np.argsort(ranks)[:count]]

    def _noise(self, count: int) -> np.ndarray:
        """Return deltas whose two sides change mostly together."""
        noise = self.rng.normal(size=(count, 5))
        noise[:, 2:4] = noise[:, 2:4] @ [[0.95, 0.95], [0.45, -0.45]]
        return noise

    def _quota(self, total: float) -> int:
        return int(total / self.sampler.searched / self.sampler.augmentations + self.rng.random())
