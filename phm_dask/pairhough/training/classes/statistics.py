"""What one class's labels and appearance say about it: headings, symmetry, sizes and views."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phm_dask.geometry.boxes import Boxes, angle_error, as_boxes, sizes
from phm_dask.pairhough.categories import ROUND, Category, Views
from phm_dask.pairhough.training.classes.crops import Crops
from phm_dask.pairhough.training.classes.headings import align, as_labelled
from phm_dask.pairhough.training.classes.symmetry import best_mirror, self_similarity, symmetry_of
from phm_dask.pairhough.training.scenes.plan import Plan
from phm_dask.pairhough.training.scenes.scene import GroundTruth
from phm_dask.settings.detector import TrainingSettings

_MOST_COMPARED = 200
_MOST_PICTURES = 120
_LEAST_COMPARED = 5  # objects, below which their appearance cannot overrule given headings
_LEAST_PROOF = 10  # objects, below which labels may agree with the appearance by chance
_MOST_VIEWS = 4
_LEAST_IN_VIEW = 15
_SHAPE_SPREAD = 0.2  # of log(width / height), which one template can cover


@dataclass(frozen=True, eq=False)
class ClassStatistics:
    """A class, and its examples' boxes and views (counted within the class) after alignment."""

    category: Category
    boxes: Boxes
    views: np.ndarray
    upright_pictures: list[np.ndarray]


def class_statistics(
    label: str,
    examples: GroundTruth,
    crops: Crops,
    settings: TrainingSettings,
    rng: np.random.Generator,
) -> ClassStatistics:
    order = rng.permutation(len(crops))  # so that any first few are a fair sample
    labelled, crops, some = examples.boxes[order], crops[order], slice(_MOST_COMPARED)
    axis_aligned = bool(np.mean(np.abs(angle_error(labelled[:, 4], 0, 90)) < 0.5) > 0.8)
    aligned = as_labelled(crops)
    few = 1 < len(crops) < _LEAST_COMPARED and settings.headings == "auto"
    if settings.headings != "labelled" and (axis_aligned or not few):
        aligned = align(crops, axis_aligned, settings.headings == "discover")
    similarity = self_similarity(crops[some], aligned.sides[some], aligned.angles[some])
    symmetry = symmetry_of(similarity, float(np.median(aligned.sides[:, 0] / aligned.sides[:, 1])))
    proven = aligned.headings == "labelled" and not axis_aligned and len(crops) >= _LEAST_PROOF
    if proven or settings.headings == "labelled" or (few and symmetry != ROUND):
        symmetry = 1  # given headings keep their meaning, however slight the cue
    elif symmetry == ROUND:
        aligned = as_labelled(crops, "round")
    mirror = None
    if settings.mirror is not False:
        forced = settings.mirror or symmetry == ROUND
        shown = crops[some], aligned.sides[some], aligned.angles[some]
        mirror = best_mirror(*shown, examples.scenes[order][some], forced)
    sides, angles = aligned.sides / crops.zooms[:, None], labelled[:, 4] + aligned.angles
    boxes = as_boxes(np.column_stack([labelled[:, :2], sides, angles]))[np.argsort(order)]
    size = sizes(boxes)
    category = Category(
        label,
        len(boxes),
        aligned.headings,
        symmetry,
        similarity,
        mirror,
        2.0 if symmetry == ROUND else aligned.roundness,
        *_plausible_extremes(size),
        float(np.log(size).mean()),
        float(np.hypot(np.log(size).std(), 0.08)),
    )
    some = slice(_MOST_PICTURES)
    upright_pictures = crops[some].upright_pictures(aligned.sides[some], aligned.angles[some])
    return ClassStatistics(
        category, boxes, _views(boxes, examples.poses, settings), upright_pictures
    )


def aligned_plan(classes: Sequence[ClassStatistics], plan: Plan) -> tuple[Plan, Views]:
    """Give the examples their aligned boxes, and number the views of all classes."""
    truth, views = plan.truth, list[tuple[float, ...]]()
    for index, each in enumerate(classes):
        own = np.flatnonzero(truth.examples & (truth.classes == index))
        truth.boxes[own] = each.boxes
        for view in np.unique(each.views):
            boxes = each.boxes[each.views == view]
            truth.views[own[each.views == view]] = len(views)
            aspect = np.median(boxes[:, 2] / boxes[:, 3])
            views.append((index, aspect, np.percentile(sizes(boxes), 10)))
    owners, aspects, small = np.array(views).T
    return plan.with_truth(truth), Views(owners.astype(np.int64), aspects.copy(), small.copy())


def _plausible_extremes(size: np.ndarray) -> tuple[float, float]:
    """A stray click or a box around the whole image must not set the range to search."""
    # The outermost few cannot vouch for themselves.
    spared = min(len(size) // 20 + 1, (len(size) - 1) // 2)
    low, high = np.sort(size)[[spared, -1 - spared]]
    size = size[(size > low / 4) & (size < high * 4)]
    return float(size.min()), float(size.max())


def _views(boxes: Boxes, poses: np.ndarray, settings: TrainingSettings) -> np.ndarray:
    """Group by pose tag, or cluster the shapes into as few views as cover them."""
    shapes = np.log(boxes[:, 2] / boxes[:, 3])
    views = np.zeros(len(boxes), np.int64)
    if settings.views == "one":
        return views
    tags, counts = np.unique(poses[~np.isin(poses, ("", "unspecified"))], return_counts=True)
    if settings.views == "pose" and (counts >= _LEAST_IN_VIEW).any():
        tagged = poses[:, None] == tags[counts >= _LEAST_IN_VIEW]
        middles = np.array([np.median(shapes[column]) for column in tagged.T])
        return (np.abs(shapes[:, None] - middles) - 100 * tagged).argmin(axis=1)
    spread = float(np.abs(shapes - np.median(shapes)).mean())
    for count in range(2, _MOST_VIEWS + 1):
        if spread < 0.8 * _SHAPE_SPREAD:
            break
        middles = np.quantile(shapes, (np.arange(count) + 0.5) / count)
        for _ in range(10):  # k-medians, which an odd box cannot capture
            groups = np.abs(shapes[:, None] - middles).argmin(axis=1)
            if np.bincount(groups, minlength=count).min() < _LEAST_IN_VIEW:
                return views
            middles = np.array([np.median(shapes[groups == k]) for k in range(count)])
        views, spread = groups, float(np.abs(shapes - middles[groups]).mean())
    return views
