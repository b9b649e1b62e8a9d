"""Training scenes on the workers, and what their labels turn out to mean."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import dask.bag as db
import numpy as np
from dask.delayed import delayed

from phm_dask.data.dataset import Dataset
from phm_dask.features.pyramid import resized
from phm_dask.files.images import image_shape, read_grey, read_image
from phm_dask.geometry.boxes import sizes
from phm_dask.graphs.cluster import bag_of, compute, persist
from phm_dask.pairhough.categories import Category, Views
from phm_dask.pairhough.training.atlas import Atlas
from phm_dask.pairhough.training.backdrops import clutter, collage, paste
from phm_dask.pairhough.training.plan import (
    CLUTTER_SHAPE,
    Plan,
    ScenePlan,
    choose_images,
    fair_order,
    make_plan,
)
from phm_dask.pairhough.training.scenes import Scene, Truth
from phm_dask.pairhough.training.study import Study, study_class
from phm_dask.seeds import generator
from phm_dask.settings import Settings
from phm_dask.settings.features import SearchSettings


@dataclass(frozen=True, eq=False)
class Material:
    """The scenes, which stay on the workers, and what the client knows of them."""

    scenes: db.Bag
    plan: Plan
    categories: tuple[Category, ...]
    views: Views
    order: np.ndarray  # of the scenes, such that any first few show every view

    @property
    def examples(self) -> Truth:
        truth = self.plan.truth
        return truth[truth.examples]

    @property
    def size_ranges(self) -> np.ndarray:
        """The sizes that each view is looked for at."""
        ranges = [category.size_range(SearchSettings(), 1.0) for category in self.categories]
        return np.array(ranges)[self.views.classes]

    def some(self, most: int, pixels: float) -> frozenset[int]:
        """Choose scenes for a costly step: up to ``most``, and up to about so many pixels."""
        before = np.cumsum([0] + [self.plan.scenes[index].area for index in self.order[:-1]])
        return frozenset(self.order[before < pixels][:most].tolist())

    def each(self, chosen: frozenset[int], function: Callable, *arguments: Any) -> db.Bag:
        """Map a function over the chosen scenes."""
        return self.scenes.filter(lambda scene: scene.index in chosen).map(function, *arguments)

    @classmethod
    def of(cls, dataset: Dataset, settings: Settings) -> tuple[Self, Sequence[Study]]:
        seed = settings.random_state
        dataset = choose_images(dataset, seed)
        paths = bag_of([item.image for item in dataset], per_task=64)
        plan = make_plan(dataset, compute(paths.map(image_shape), title="Image sizes")[0], seed)
        loading = bag_of(list(enumerate(plan.scenes))).starmap(
            _load, shrink=plan.shrink, bands=settings.bands, seed=seed
        )
        (scenes,) = persist(loading, title="Reading images")
        studies = _study(scenes, plan, settings)
        plan, views = _apply(studies, plan)
        truths = bag_of([scene.truth for scene in plan.scenes])
        (scenes,) = persist(db.map(_relabel, scenes, truths))
        shown = [scene.truth.views[scene.truth.examples] for scene in plan.scenes]
        order = fair_order(shown, generator(seed, "order"))
        return cls(scenes, plan, tuple(study.category for study in studies), views, order), studies


def _load(index: int, plan: ScenePlan, shrink: float, bands: Any, seed: int) -> Scene:
    rng = generator(seed, "scene", index)
    if plan.image is None:
        return Scene(index, clutter(CLUTTER_SHAPE, rng), plan.truth, made_up=True)
    image = resized(read_image(plan.image, bands, colour=False, window=plan.window).grey, shrink)
    if plan.margin:
        pieces = [resized(read_grey(path, bands), shrink) for path in plan.backdrops]
        height, width = np.add(image.shape, 2 * plan.margin)
        crop, image = image, collage((height, width), pieces, rng)
        paste(image, crop, plan.margin, plan.margin, rng)
    return Scene(index, image, plan.truth, made_up=plan.margin > 0)


def _relabel(scene: Scene, truth: Truth) -> Scene:
    return replace(scene, truth=truth)


def _study(scenes: db.Bag, plan: Plan, settings: Settings) -> Sequence[Study]:
    """Gather each class's thumbnails in one task."""
    truth, studies = plan.truth, []
    for index, label in enumerate(plan.labels):
        atlas = delayed(Atlas.concatenate)(scenes.map(_thumbnails, index))
        examples = truth[truth.examples & (truth.classes == index)]
        rng = generator(settings.random_state, "study", label)
        study = delayed(study_class)
        studies.append(
            study(label, delayed(examples, traverse=False), atlas, settings.training, rng)
        )
    return compute(*studies, title="Aligning objects")


def _thumbnails(scene: Scene, index: int) -> Atlas:
    return Atlas.of(scene.image, scene.examples.boxes[scene.examples.classes == index])


def _apply(studies: Sequence[Study], plan: Plan) -> tuple[Plan, Views]:
    """Give the examples their aligned boxes, and number the views of all classes."""
    truth, views = plan.truth, list[tuple[float, ...]]()
    for index, study in enumerate(studies):
        own = np.flatnonzero(truth.examples & (truth.classes == index))
        truth.boxes[own] = study.boxes
        for view in np.unique(study.views):
            boxes = study.boxes[study.views == view]
            truth.views[own[study.views == view]] = len(views)
            aspect = np.median(boxes[:, 2] / boxes[:, 3])
            views.append((index, aspect, np.percentile(sizes(boxes), 10)))
    classes, aspects, small = np.array(views).T
    return plan.with_truth(truth), Views(classes.astype(np.int64), aspects.copy(), small.copy())
