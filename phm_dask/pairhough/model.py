"""A fitted Pair Hough model, and its path from an image to detections."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from phm_dask.data.detections import Detections
from phm_dask.data.explanation import Explanation
from phm_dask.data.image import Image
from phm_dask.detection.calibration import Calibration
from phm_dask.detection.nms import OverlapLimits
from phm_dask.detection.search import in_search_range
from phm_dask.features.hog import hog_pyramid
from phm_dask.features.pyramid import Pyramid, resized
from phm_dask.geometry.boxes import Boxes, angle_error, as_boxes, scaled
from phm_dask.geometry.overlap import iou, nms
from phm_dask.pairhough.calibration import Candidates
from phm_dask.pairhough.categories import ROUND, Category, Proposals
from phm_dask.pairhough.folds import ALL_FOLDS
from phm_dask.pairhough.modes import WEIGHT, VoteSpace
from phm_dask.pairhough.ranking import Ranker
from phm_dask.pairhough.summary import Quality, summarise
from phm_dask.pairhough.sweep import sweep
from phm_dask.pairhough.voter import Voter
from phm_dask.settings.features import SearchSettings

_MOST_INSIDE = 0.8  # share of a box that may lie in a better one of its class
_RIVAL_IOU = 0.5  # above this, boxes of different classes claim the same object


@dataclass(frozen=True, eq=False)
class PairHoughModel:
    """All stages work on the image resized by ``shrink``, which is below 1 for huge objects."""

    shrink: float
    voter: Voter
    swept: np.ndarray  # the views whose templates propose too
    ranker: Ranker
    max_iou: float  # between two objects of a class
    quality: Quality | None = None

    @property
    def categories(self) -> tuple[Category, ...]:
        return self.ranker.categories

    @property
    def calibration(self) -> Calibration:
        return self.ranker.calibration

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(category.label for category in self.categories)

    @property
    def uses_colour(self) -> bool:
        return False

    @property
    def overlap_limits(self) -> OverlapLimits:
        return OverlapLimits(self.max_iou, _MOST_INSIDE, _RIVAL_IOU)

    def detect(self, image: Image, search: SearchSettings) -> Detections:
        """Return every candidate, best first."""
        grey, ranges = resized(image.grey, self.shrink), self.size_ranges(search)
        space = self.voter.vote(self.voter.pairs(grey), ranges[self.voter.views.classes])
        pyramid = hog_pyramid(grey)
        candidates = self.rank(pyramid, space, self.propose(pyramid, space, ranges))
        return self.report(self.distinct(self.wanted(candidates, search)))

    def propose(
        self, pyramid: Pyramid, space: VoteSpace, ranges: np.ndarray, fold: int = ALL_FOLDS
    ) -> Proposals:
        proposals, views = self.voter.propose(space, pyramid[0].shape), self.voter.views
        if not len(self.swept):
            return proposals
        more = sweep(pyramid, self.ranker.templates, views, self.swept, ranges[views.classes], fold)
        return Proposals.concatenate([proposals, more])

    def rank(
        self, pyramid: Pyramid, space: VoteSpace, proposals: Proposals, fold: int = ALL_FOLDS
    ) -> Candidates:
        candidates = self.ranker.rank(pyramid, proposals, partial(self.voter.support, space), fold)
        xy = candidates.boxes[:, :2]
        return candidates[((xy >= 0) & (xy <= pyramid[0].shape[::-1])).all(axis=1)]

    def wanted(self, candidates: Candidates, search: SearchSettings) -> Candidates:
        """Keep the sizes and angles asked for. Symmetric objects take the angle that suits best."""
        symmetry = np.array([c.symmetry for c in self.categories])[candidates.classes]
        span = search.angle_span
        middle = search.min_angle + span / 2 if span < 360 else 0.0
        boxes = candidates.boxes.copy()
        offset = angle_error(boxes[:, 4], middle, 360 / np.maximum(symmetry, 1))
        offset[symmetry == ROUND] = np.clip(angle_error(0, middle), -span / 2, span / 2)
        boxes[:, 4] = middle + offset
        suits = in_search_range(boxes, search, *self.size_ranges(search)[candidates.classes].T)
        return replace(candidates, boxes=as_boxes(boxes))[suits]

    def distinct(self, candidates: Candidates) -> Candidates:
        """Keep one candidate for each object, placed at the mean of those that agree with it."""
        odds, kept = self.calibration.log_odds(candidates.evidence), np.zeros(len(candidates), bool)
        boxes = candidates.boxes.copy()
        for index in np.unique(candidates.classes):
            own = np.flatnonzero(candidates.classes == index)
            best = nms(boxes[own], odds[own], self.max_iou, _MOST_INSIDE)
            kept[own[best]], boxes[own[best]] = True, _consensus(boxes[own], odds[own], best)
        candidates = replace(candidates, boxes=boxes)[kept]
        return candidates[nms(candidates.boxes, odds[kept], _RIVAL_IOU)]

    def report(self, candidates: Candidates) -> Detections:
        scores = self.calibration.probability(candidates.evidence) * candidates.certainty
        roundness = np.array([category.roundness for category in self.categories])
        boxes, labels = scaled(candidates.boxes, 1 / self.shrink), np.array(self.labels)
        found = Detections(boxes, labels[candidates.classes], scores, roundness[candidates.classes])
        return found[np.argsort(-scores, kind="stable")]

    def size_ranges(self, search: SearchSettings) -> np.ndarray:
        """Return each class's least and greatest size, in working pixels."""
        return np.array([category.size_range(search, self.shrink) for category in self.categories])

    def largest_object(self, search: SearchSettings) -> float:
        return float(self.size_ranges(search).max()) / self.shrink

    def explain(self, image: Image, search: SearchSettings, min_score: float) -> Explanation:
        found, grey = self.detect(image, search), resized(image.grey, self.shrink)
        points, pairs = self.voter.keypoints(grey), self.voter.pairs(grey)
        ranges = self.size_ranges(search)[self.voter.views.classes]
        confident: Boxes = scaled(found.boxes[found.scores >= min_score], self.shrink)
        backers = self.voter.backers(pairs, ranges, confident)
        ends = backers.middles[:, None] + backers.halves[:, None] * [1, -1]
        votes = self.voter.vote(pairs, ranges).votes
        return Explanation(
            found,
            points.xy / self.shrink,
            points.scale / self.shrink,
            points.angle,
            pairs=np.stack([ends.real, ends.imag], axis=-1) / self.shrink,
            votes=np.column_stack([votes[:, :2] / self.shrink, votes[:, WEIGHT]]),
        )

    def summary(self) -> dict[str, str]:
        swept = {self.labels[index] for index in self.voter.views.classes[self.swept]}
        return summarise(self.categories, self.voter, self.shrink, swept, self.quality)


def _consensus(boxes: Boxes, odds: np.ndarray, best: np.ndarray) -> Boxes:
    """Return the ``best`` boxes, each averaged with the boxes that nearly coincide with it."""
    winners, others = np.nonzero(iou(boxes[best], boxes) > 0.55)
    offsets = boxes[others] - boxes[best[winners]]
    offsets[:, 4] = angle_error(offsets[:, 4], 0)
    lead = np.maximum(odds[best[winners]] - odds[others], 0)
    weights = np.exp(-0.5 * lead) * (np.abs(offsets[:, 4]) < 30)
    shifts = np.zeros((len(best), 5))
    np.add.at(shifts, winners, offsets * weights[:, None])
    return as_boxes(boxes[best] + shifts / np.bincount(winners, weights, len(best))[:, None])
