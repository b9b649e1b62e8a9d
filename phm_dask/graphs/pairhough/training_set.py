"""Training scenes on the workers, and what their labels turn out to mean."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import groupby
from typing import Self

import dask.bag as db
import numpy as np
from dask.delayed import delayed

from phm_dask.data.dataset import Dataset
from phm_dask.data.image import Image, Source
from phm_dask.files.images import image_shape, read_image, reads_by_window
from phm_dask.graphs.cluster import bag_of, compute, persist, shared
from phm_dask.pairhough.categories import Category, Views
from phm_dask.pairhough.training.classes.crops import Crops
from phm_dask.pairhough.training.classes.statistics import (
    ClassStatistics,
    aligned_plan,
    class_statistics,
)
from phm_dask.pairhough.training.scenes import duplicates, grey_mix
from phm_dask.pairhough.training.scenes.building import build_scene
from phm_dask.pairhough.training.scenes.copy_paste import MOST_CUTOUTS, Cutout, cutouts_of
from phm_dask.pairhough.training.scenes.plan import (
    Plan,
    ScenePlan,
    choose_images,
    fair_order,
    make_plan,
)
from phm_dask.pairhough.training.scenes.scene import GroundTruth, Scene
from phm_dask.pairhough.working_image import Mix
from phm_dask.seeds import generator
from phm_dask.settings import Settings
from phm_dask.settings.features import SearchSettings

_FEWEST_TASKS = 12  # each of some 40 steps has a task for each, and scheduling one takes 2 ms


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The scenes, which stay on the workers, and what the client knows of them."""

    scenes: db.Bag
    plan: Plan
    categories: tuple[Category, ...]
    views: Views
    order: np.ndarray  # of the scenes, such that any first few show every view
    has_colour: bool
    mix: Mix
    different_scenes: int  # that show examples, with near-duplicates counted once
    cutouts: tuple[Cutout, ...]  # of examples, to paste into other scenes

    @property
    def examples(self) -> GroundTruth:
        truth = self.plan.truth
        return truth[truth.examples]

    @property
    def counts(self) -> np.ndarray:
        """The number of examples of each class."""
        return np.array([category.count for category in self.categories])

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
        plan, scenes, originals = _read_scenes(dataset, settings)
        if len(kept := duplicates.without_repeated_images(dataset, plan, originals)) < len(dataset):
            plan, scenes, originals = _read_scenes(kept, settings)
        plan, different = duplicates.with_folds(plan, originals, seed)
        edges, in_colour = compute(scenes.map(grey_mix.edge_strengths), scenes.map(_is_in_colour))
        mix = grey_mix.choose_mix(np.concatenate(edges))
        classes = _class_statistics(_relabelled(scenes, plan, mix), plan, settings)
        plan, views = aligned_plan(classes, plan)
        shown = [scene.truth.views[scene.truth.examples] for scene in plan.scenes]
        order = fair_order(shown, generator(seed, "order"))
        scenes = _relabelled(scenes, plan, mix)
        categories = tuple(each.category for each in classes)
        cutouts = _cutouts(scenes, plan, settings)
        data = cls(scenes, plan, categories, views, order, any(in_colour), mix, different, cutouts)
        return data, classes


def _read_scenes(dataset: Dataset, settings: Settings) -> tuple[Plan, db.Bag, np.ndarray]:
    """Return the plan, its scenes, and the example that each example is a near-duplicate of."""
    seed, paths = settings.random_state, bag_of([item.image for item in dataset], 64, _FEWEST_TASKS)
    plan = make_plan(dataset, compute(paths.map(image_shape), title="Image sizes")[0], seed)
    # The windows of one image are made together, so that it is decoded once.
    numbered = groupby(enumerate(plan.scenes), lambda item: item[1].image or item[0])
    images = bag_of([list(windows) for _, windows in numbered], 16, _FEWEST_TASKS)
    (scenes,) = persist(images.map(_build, plan.shrink, settings).flatten(), title="Reading images")
    pictures = delayed(np.concatenate)(scenes.map(duplicates.thumbnails))
    return plan, scenes, compute(delayed(duplicates.find_originals)(shared(plan), pictures))[0]


def _build(windows: list[tuple[int, ScenePlan]], shrink: float, settings: Settings) -> list[Scene]:
    whole = cache(partial(read_image, bands=settings.bands))

    def read(source: Source, window: tuple[slice, slice]) -> Image:
        if len(windows) > 1 and reads_by_window(source):
            return read_image(source, settings.bands, window=window)
        return whole(source)[window]

    return [
        build_scene(index, plan, read, shrink, settings.random_state) for index, plan in windows
    ]


def _cutouts(scenes: db.Bag, plan: Plan, settings: Settings) -> tuple[Cutout, ...]:
    """The paper's ranking has no copy-paste, and tight crops show no surroundings to cut from."""
    if plan.is_pasted or not (settings.ranking.refine and settings.training.augment):
        return ()
    counts = np.bincount(plan.truth.classes[plan.truth.examples])
    shares = MOST_CUTOUTS / len(counts) / counts
    return tuple(compute(scenes.map(cutouts_of, shares, settings.random_state).flatten())[0])


def _is_in_colour(scene: Scene) -> bool:
    return scene.pixels.ndim == 3


def _relabelled(scenes: db.Bag, plan: Plan, mix: Mix) -> db.Bag:
    truths = shared([scene.truth for scene in plan.scenes])
    return persist(
        scenes.map(lambda s, truths: replace(s, truth=truths[s.index], mix=mix), truths)
    )[0]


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
