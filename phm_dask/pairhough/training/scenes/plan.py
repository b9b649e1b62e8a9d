"""Which images to learn from, which of their objects, and at what resolution."""

import logging
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from phm_dask.data.dataset import Dataset, LabelledImage
from phm_dask.data.image import Source
from phm_dask.errors import PhmError
from phm_dask.geometry.boxes import axis_aligned_sides, scaled
from phm_dask.pairhough.training.scenes.scene import GroundTruth
from phm_dask.seeds import generator

MOST_EXAMPLES = 2500  # of a class; the model's capacity is used up well before
MOST_SCENE_PIXELS = 600e6  # at working scale, in all the scenes that training keeps
CLUTTER_SHAPE = (480, 640)
_LEAST_SIDE = 2.0  # pixels
_AMPLE_SIZE = 128  # pixels, as the root of the area; the refiners use no finer detail
_CROPPED = 0.7  # share of an image that its one object covers
_WINDOW = 1600  # side of the parts of a large image, at working scale
_LEAST_PIXELS = 2.5e6  # of surroundings, made up with clutter if need be
_MOST_BACKDROPS = 12

log = logging.getLogger("phm_dask")


@dataclass(frozen=True, eq=False)
class ScenePlan:
    """How to make a scene: from a window of an image, pasted on backdrops if it has a ``margin``.

    With no image, it is clutter. The window is in the image's pixels; the rest is at working scale.
    """

    image: Source | None
    window: tuple[slice, slice]
    truth: GroundTruth
    area: float
    margin: int = 0
    backdrops: tuple[Source, ...] = ()


@dataclass(frozen=True, eq=False)
class Plan:
    """The truth of scene i has ``scenes == i``."""

    labels: tuple[str, ...]
    shrink: float
    scenes: tuple[ScenePlan, ...]

    @property
    def truth(self) -> GroundTruth:
        return GroundTruth.concatenate([scene.truth for scene in self.scenes])

    @property
    def is_pasted(self) -> bool:
        """Whether most objects are crops, whose surroundings are made up."""
        return bool(np.mean([scene.margin > 0 for scene in self.scenes if len(scene.truth)]) > 0.5)

    def with_truth(self, truth: GroundTruth) -> Self:
        ends = np.cumsum([len(scene.truth) for scene in self.scenes])
        scenes = (
            replace(scene, truth=truth[end - len(scene.truth) : end])
            for scene, end in zip(self.scenes, ends, strict=True)
        )
        return replace(self, scenes=tuple(scenes))


def ample_extent(examples: int) -> float:
    """Return the root of an object's area, in pixels, above which key points only add noise.

    With few examples there is little else to go by, so their fine texture is worth more.
    """
    return 96 * max(24 / examples, 1) ** 0.27


def choose_images(dataset: Dataset, seed: int) -> Dataset:
    """Return all images, or a sample with `MOST_EXAMPLES` of each class and as many of none."""
    counts: dict[str, int] = {}
    chosen = []
    for index in generator(seed, "images").permutation(len(dataset)):
        labels = [str(label) for label in dataset.images[index].objects.labels] or [""]
        if any(counts.get(label, 0) < MOST_EXAMPLES for label in labels):
            chosen.append(index)
            for label in labels:
                counts[label] = counts.get(label, 0) + 1
    return Dataset(tuple(dataset.images[index] for index in sorted(chosen)))


def make_plan(dataset: Dataset, shapes: list[tuple[int, int]], seed: int) -> Plan:
    """Plan the scenes for images of these shapes."""
    rng, labels = generator(seed, "plan"), dataset.labels
    truths = [_truth(item, shape, labels) for item, shape in zip(dataset, shapes, strict=True)]
    truths = _with_examples_of_each(truths, labels)
    everything = GroundTruth.concatenate(truths)
    extents = np.sqrt(everything.boxes[:, 2] * everything.boxes[:, 3])
    usual = [extents[everything.examples & (everything.classes == c)] for c in range(len(labels))]
    ample = [max(_AMPLE_SIZE, ample_extent(len(each))) / np.percentile(each, 5) for each in usual]
    shrink = min(1.0, float(max(ample)))
    cropped = [_is_cropped(truth, shape) for truth, shape in zip(truths, shapes, strict=True)]
    empty = [i for i, truth in enumerate(truths) if not len(truth)] if any(cropped) else []
    typical_area = np.median(extents) ** 2
    scenes = []
    for i, (item, truth, shape) in enumerate(zip(dataset, truths, shapes, strict=True)):
        if cropped[i]:
            drawn = rng.permutation(empty)[:_MOST_BACKDROPS]
            # One large photo is backdrop enough, and decoding many would be slow.
            before = np.cumsum([0, *(np.prod(shapes[k]) for k in drawn)])[:-1]
            backdrops = [dataset.images[k].image for k in drawn[before < 16 * np.prod(shape)]]
            scenes.append(_pasted(item.image, truth, shape, shrink, tuple(backdrops)))
        elif len(truth) or not any(cropped) or shape[0] * shape[1] > 3 * typical_area:
            scenes += _windows(item.image, truth, shape, shrink)
    scenes = _within_budget(scenes, rng)
    missing = _LEAST_PIXELS - sum(scene.area for scene in scenes)
    area = float(np.prod(CLUTTER_SHAPE))
    scenes += [ScenePlan(None, np.s_[:, :], everything[:0], area)] * int(missing / area)
    plan = Plan(labels, shrink, tuple(scenes))
    truth, owners = plan.truth, np.repeat(np.arange(len(scenes)), [len(s.truth) for s in scenes])
    for index in range(len(labels)):  # a few crowded scenes can hold more than can be used
        spare = rng.permutation(np.flatnonzero(truth.examples & (truth.classes == index)))
        truth.examples[spare[MOST_EXAMPLES:]] = truth.required[spare[MOST_EXAMPLES:]] = False
    return plan.with_truth(replace(truth, scenes=owners))


def _truth(item: LabelledImage, shape: tuple[int, int], labels: tuple[str, ...]) -> GroundTruth:
    """Name and drop the boxes that cannot hold an object."""
    boxes = item.objects.boxes
    inside = np.minimum(boxes[:, :2], shape[::-1] - boxes[:, :2]).min(axis=1) >= 0
    sound = (boxes[:, 2:4].min(axis=1) >= _LEAST_SIDE) & np.isfinite(boxes).all(axis=1)
    for row in np.flatnonzero(~(sound & inside)).tolist():
        fault = "is too thin to hold an object" if not sound[row] else "lies outside the image"
        log.warning("%s: skipped %s, which %s", item.image, _name(item, row), fault)
    objects, inside = item.objects[sound], inside[sound]
    zeros, required = np.zeros(len(objects), np.int64), ~objects.difficult & inside
    classes, examples = np.searchsorted(labels, objects.labels), required & ~objects.truncated
    return GroundTruth(
        objects.boxes, classes, zeros, zeros, objects.poses, examples, required, zeros
    )


def _name(item: LabelledImage, row: int) -> str:
    x, y, width, height, _ = item.objects.boxes[row]
    return f"the {item.objects.labels[row]} box of {width:g} × {height:g} at ({x:g}, {y:g})"


def _with_examples_of_each(truths: list[GroundTruth], labels: tuple[str, ...]) -> list[GroundTruth]:
    """Fall back on truncated objects for a class that has no whole ones."""
    everything = GroundTruth.concatenate(truths)
    usable = everything.classes[everything.required]
    if lacking := [repr(label) for index, label in enumerate(labels) if index not in usable]:
        raise PhmError(f"no box of {', '.join(lacking)} is usable: choose classes with --labels")
    whole = everything.classes[everything.examples]
    return [
        replace(truth, examples=truth.examples | (truth.required & ~np.isin(truth.classes, whole)))
        for truth in truths
    ]


def _is_cropped(truth: GroundTruth, shape: tuple[int, int]) -> bool:
    covered = np.minimum(axis_aligned_sides(truth.boxes), shape[::-1]).prod(axis=1)
    return len(truth) == 1 and bool(covered[0] > _CROPPED * shape[0] * shape[1])


def _pasted(
    image: Source,
    truth: GroundTruth,
    shape: tuple[int, int],
    shrink: float,
    backdrops: tuple[Source, ...],
) -> ScenePlan:
    margin = round(0.55 * max(shape) * shrink)
    boxes = scaled(truth.boxes, shrink) + np.array([margin, margin, 0, 0, 0])
    area = float(np.prod(np.multiply(shape, shrink) + 2 * margin))
    return ScenePlan(image, np.s_[:, :], replace(truth, boxes=boxes), area, margin, backdrops)


def _windows(
    image: Source, truth: GroundTruth, shape: tuple[int, int], shrink: float
) -> list[ScenePlan]:
    """Cut a large image into parts. An object belongs to one, and is only avoided in the others."""
    counts = np.maximum(np.rint(np.multiply(shape, shrink) / _WINDOW), 1).astype(int)
    reach = np.hypot(truth.boxes[:, 2], truth.boxes[:, 3])
    homes = np.minimum(truth.boxes[:, 1::-1] / shape * counts, counts - 1).astype(int)
    scenes = []
    for cell in np.ndindex(*counts):
        own = (homes == cell).all(axis=1)
        rim = reach[own].max(initial=0)
        first = np.maximum(np.multiply(cell, shape) / counts - rim, 0).astype(int)
        last = np.ceil(np.minimum(np.add(cell, 1) * shape / counts + rim, shape)).astype(int)
        yx = truth.boxes[:, 1::-1]
        seen = ((yx > first - reach[:, None]) & (yx < last + reach[:, None])).all(axis=1)
        boxes = scaled(truth.boxes - [first[1], first[0], 0, 0, 0], shrink)
        part = replace(
            truth, boxes=boxes, examples=truth.examples & own, required=truth.required & own
        )
        window = slice(int(first[0]), int(last[0])), slice(int(first[1]), int(last[1]))
        scenes.append(ScenePlan(image, window, part[seen], np.prod((last - first) * shrink)))
    return scenes


def _within_budget(scenes: list[ScenePlan], rng: np.random.Generator) -> list[ScenePlan]:
    """Keep the scenes that fit `MOST_SCENE_PIXELS`, taking those of rare classes first."""
    order = fair_order([scene.truth.classes[scene.truth.examples] for scene in scenes], rng)
    fits = np.cumsum([scenes[index].area for index in order]) <= MOST_SCENE_PIXELS
    return [scenes[index] for index in np.sort(order[fits])]


def fair_order(kinds: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Shuffle items, each of some kinds, so that any first few hold every kind about equally."""
    seen: dict[int, float] = {}
    turns = np.zeros(len(kinds))
    for index in rng.permutation(len(kinds)):
        own = np.unique(kinds[index]).tolist() or [-1]
        turns[index] = min(seen.get(kind, 0) for kind in own) + rng.random()
        for kind in own:
            seen[kind] = seen.get(kind, 0) + (3 if kind < 0 else 1)  # none comes less often
    return np.argsort(turns, kind="stable")


def share_out(total: float, objects: np.ndarray) -> np.ndarray:
    """Return a count for each object of each group, giving rare groups more than their share."""
    return total / np.sqrt(objects) / np.sqrt(objects).sum()
