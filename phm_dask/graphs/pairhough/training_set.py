"""Training scenes on the workers, and what their labels turn out to mean."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import dask.bag as db
import numpy as np
from dask.delayed import delayed

from phm_dask.data.dataset import Dataset
from phm_dask.data.image import Image, Source
from phm_dask.files.images import image_shape, read_image
from phm_dask.files.levels import Bands
from phm_dask.graphs.cluster import bag_of, compute, persist, shared
from phm_dask.pairhough.categories import Category, Views
from phm_dask.pairhough.training.classes.crops import Crops
from phm_dask.pairhough.training.classes.statistics import (
    ClassStatistics,
    aligned_plan,
    class_statistics,
)
from phm_dask.pairhough.training.scenes.building import build_scene
from phm_dask.pairhough.training.scenes.plan import (
    Plan,
    choose_images,
    fair_order,
    make_plan,
)
from phm_dask.pairhough.training.scenes.scene import GroundTruth, Scene
from phm_dask.seeds import generator
from phm_dask.settings import Settings
from phm_dask.settings.features import SearchSettings


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The scenes, which stay on the workers, and what the client knows of them."""

    scenes: db.Bag
    plan: Plan
    categories: tuple[Category, ...]
    views: Views
    order: np.ndarray  # of the scenes, such that any first few show every view

    @property
    def examples(self) -> GroundTruth:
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

    def only(self, chosen: frozenset[int]) -> db.Bag:
        return self.scenes.filter(lambda scene: scene.index in chosen)

    @classmethod
    def of(cls, dataset: Dataset, settings: Settings) -> tuple[Self, Sequence[ClassStatistics]]:
        seed = settings.random_state
        dataset = choose_images(dataset, seed)
        paths = bag_of([item.image for item in dataset], per_task=64)
        plan = make_plan(dataset, compute(paths.map(image_shape), title="Image sizes")[0], seed)
        loading = bag_of(list(enumerate(plan.scenes))).starmap(
            build_scene, read=partial(_read, bands=settings.bands), shrink=plan.shrink, seed=seed
        )
        (scenes,) = persist(loading, title="Reading images")
        classes = _class_statistics(scenes, plan, settings)
        plan, views = aligned_plan(classes, plan)
        truths = bag_of([scene.truth for scene in plan.scenes])
        (scenes,) = persist(db.map(_relabel, scenes, truths))
        shown = [scene.truth.views[scene.truth.examples] for scene in plan.scenes]
        order = fair_order(shown, generator(seed, "order"))
        return cls(scenes, plan, tuple(each.category for each in classes), views, order), classes


def _read(source: Source, window: tuple[slice, slice], bands: Bands) -> Image:
    return read_image(source, bands, colour=False, window=window)


def _relabel(scene: Scene, truth: GroundTruth) -> Scene:
    return replace(scene, truth=truth)


def _class_statistics(scenes: db.Bag, plan: Plan, settings: Settings) -> Sequence[ClassStatistics]:
    """Gather each class's crops in one task."""
    truth, tasks = plan.truth, []
    for index, label in enumerate(plan.labels):
        crops = delayed(Crops.concatenate)(scenes.map(_crops, index))
        examples = shared(truth[truth.examples & (truth.classes == index)])
        rng = generator(settings.random_state, "study", label)
        tasks.append(delayed(class_statistics)(label, examples, crops, settings.training, rng))
    return compute(*tasks, title="Aligning objects")


def _crops(scene: Scene, index: int) -> Crops:
    return Crops.of(scene.pixels, scene.examples.boxes[scene.examples.classes == index])
