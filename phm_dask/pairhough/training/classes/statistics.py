"""What one class's labels and appearance say about it: headings, symmetry, sizes and views."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phm_dask.geometry.boxes import Boxes, as_boxes, centres, headings, sizes
from phm_dask.pairhough.categories import ROUND, Category, Views
from phm_dask.pairhough.training.classes.crops import Crops
from phm_dask.pairhough.training.classes.headings import (
    LEAST_COMPARED,
    LEAST_PROOF,
    Alignment,
    align,
    is_oriented,
)
from phm_dask.pairhough.training.classes.symmetry import (
    best_mirror,
    self_matches,
    self_similarity,
    symmetry_of,
)
from phm_dask.pairhough.training.scenes.plan import Plan
from phm_dask.pairhough.training.scenes.scene import GroundTruth
from phm_dask.settings.detector import TrainingSettings

_MOST_COMPARED = 200
_MOST_PICTURES = 120
_MOST_VIEWS = 4
_LEAST_IN_VIEW = 15
_SHAPE_SPREAD = 0.2  # of log(width / height), which one template can cover
_STRAY = 4  # times smaller or larger than the class's other objects

log = logging.getLogger("phm_dask")


@dataclass(frozen=True, eq=False)
class ClassStatistics:
    """A class, and its examples' boxes and views (counted within the class) after alignment."""

    category: Category
    boxes: Boxes
    views: np.ndarray
    strays: np.ndarray  # boxes of an implausible size, which are not learned from
    upright_pictures: list[np.ndarray]


def class_statistics(
    label: str,
    examples: GroundTruth,
    crops: Crops,
    settings: TrainingSettings,
    rng: np.random.Generator,
) -> ClassStatistics:
    strays = _strays(sizes(examples.boxes))
    order = rng.permutation(np.flatnonzero(~strays))  # so that any first few are a fair sample
    labelled, crops = examples.boxes[order], crops[order]
    aligned, symmetry, similarity = _orient(crops, is_oriented(labelled), settings)
    mirror, some = None, crops.sample(_MOST_COMPARED)
    if settings.mirror is not False:
        forced = settings.mirror or symmetry == ROUND
        mirror = best_mirror(crops[some], aligned.boxes[some], examples.scenes[order[some]], forced)
    boxes = examples.boxes.copy()
    boxes[order] = _in_images(aligned.boxes, crops, labelled)
    size, whole = sizes(boxes[order]), order[crops.sample(len(crops))]
    category = Category(
        label,
        len(order),
        aligned.headings,
        symmetry,
        similarity,
        mirror,
        2.0 if symmetry == ROUND else aligned.roundness,
        float(size.min()),
        float(size.max()),
        float(np.log(size).mean()),
        float(np.hypot(np.log(size).std(), 0.08)),
    )
    views = _views(boxes, whole, examples.poses, settings)
    pictures = crops[:_MOST_PICTURES].upright_pictures(aligned.boxes[:_MOST_PICTURES])
    return ClassStatistics(category, boxes, views, strays, pictures)


def aligned_plan(classes: Sequence[ClassStatistics], plan: Plan) -> tuple[Plan, Views]:
    """Give the examples their aligned boxes, and number the views of all classes."""
    truth, views = plan.truth, list[tuple[float, ...]]()
    for index, each in enumerate(classes):
        own = np.flatnonzero(truth.examples & (truth.classes == index))
        truth.boxes[own] = each.boxes
        truth.examples[own[each.strays]] = truth.required[own[each.strays]] = False
        for row in own[each.strays]:
            log.warning(
                "%s: skipped the %s box of %.0f × %.0f, which is far from the size of the others",
                plan.scenes[truth.scenes[row]].image,
                each.category.label,
                *truth.boxes[row, 2:4] / plan.shrink,
            )
        for view in np.unique(each.views):
            boxes = each.boxes[(each.views == view) & ~each.strays]
            truth.views[own[each.views == view]] = len(views)
            aspect = np.median(boxes[:, 2] / boxes[:, 3])
            views.append((index, aspect, np.percentile(sizes(boxes), 10)))
    owners, aspects, small = np.array(views).T
    return plan.with_truth(truth), Views(owners.astype(np.int64), aspects.copy(), small.copy())


def _orient(
    crops: Crops, oriented: np.ndarray, settings: TrainingSettings
) -> tuple[Alignment, int, np.ndarray]:
    """Return the aligned boxes, and the class's symmetry and self-similarity in them."""
    aligned, some = Alignment("labelled", crops.boxes), crops.sample(_MOST_COMPARED)
    if settings.headings != "labelled":
        aligned = align(crops, oriented, settings.headings == "discover")
    boxes, as_given = aligned.boxes[some], aligned.headings == "labelled"
    matches = self_matches(crops[some], boxes)
    symmetry = symmetry_of(matches, float(np.median(boxes[:, 2] / boxes[:, 3])), not as_given)
    proven = aligned.given == "labelled" and oriented.sum() >= LEAST_PROOF
    few = 1 < len(crops) < LEAST_COMPARED and settings.headings == "auto"
    if proven or settings.headings == "labelled":
        symmetry = 1  # given headings keep their meaning, however slight the cue
    elif symmetry == ROUND or aligned.headings == "round":
        aligned, symmetry = Alignment("round", crops.boxes), ROUND
    elif few:
        symmetry = 1
    return aligned, symmetry, self_similarity(matches)


def _in_images(boxes: Boxes, crops: Crops, labelled: Boxes) -> Boxes:
    """Take boxes from the crops to the images that the labelled boxes lie in."""
    shifts = (centres(boxes) - centres(crops.boxes)) * headings(labelled) / crops.zooms
    middles = labelled[:, :2] + np.column_stack([shifts.real, shifts.imag])
    sides = boxes[:, 2:4] / crops.zooms[:, None]
    return as_boxes(np.column_stack([middles, sides, labelled[:, 4] + boxes[:, 4]]))


def _strays(size: np.ndarray) -> np.ndarray:
    """Tell which boxes are a stray click, or were drawn around the whole image."""
    # The outermost few cannot vouch for themselves.
    spared = min(len(size) // 20 + 1, (len(size) - 1) // 2)
    low, high = np.sort(size)[[spared, -1 - spared]]
    return (size <= low / _STRAY) | (size >= high * _STRAY)


def _views(
    boxes: Boxes, whole: np.ndarray, poses: np.ndarray, settings: TrainingSettings
) -> np.ndarray:
    """Group by pose tag, or cluster the shapes of the ``whole`` rows into as few views as fit."""
    shapes = np.log(boxes[:, 2] / boxes[:, 3])
    views = np.zeros(len(boxes), np.int64)
    if settings.views == "one":
        return views
    tags, counts = np.unique(poses[~np.isin(poses, ("", "unspecified"))], return_counts=True)
    if settings.views == "pose" and (counts >= _LEAST_IN_VIEW).any():
        tagged = poses[:, None] == tags[counts >= _LEAST_IN_VIEW]
        middles = np.array([np.median(shapes[column]) for column in tagged.T])
        return (np.abs(shapes[:, None] - middles) - 100 * tagged).argmin(axis=1)
    known = shapes[whole]
    spread = float(np.abs(known - np.median(known)).mean())
    for count in range(2, _MOST_VIEWS + 1):
        if spread < 0.8 * _SHAPE_SPREAD:
            break
        middles = np.quantile(known, (np.arange(count) + 0.5) / count)
        for _ in range(10):  # k-medians, which an odd box cannot capture
            groups = np.abs(shapes[:, None] - middles).argmin(axis=1)
            if np.bincount(groups[whole], minlength=count).min() < _LEAST_IN_VIEW:
                return views
            middles = np.array([np.median(known[groups[whole] == k]) for k in range(count)])
        views, spread = groups, float(np.abs(known - middles[groups[whole]]).mean())
    return views
