"""A fitted Pair Hough model, and its path from an image to detections."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from phm_dask.data.detections import Detections
from phm_dask.data.explanation import Explanation
from phm_dask.data.image import Image
from phm_dask.detection.calibration import Calibration
from phm_dask.detection.network_gain import NetworkGain
from phm_dask.detection.nms import OverlapLimits
from phm_dask.detection.search import in_search_range
from phm_dask.features.pyramid import resized
from phm_dask.geometry.boxes import Boxes, angle_error, as_boxes, clipped, scaled
from phm_dask.geometry.overlap import iou, nms
from phm_dask.pairhough.categories import ROUND, Category
from phm_dask.pairhough.folds import ALL_FOLDS
from phm_dask.pairhough.pretrained.rescorer import Rescorer
from phm_dask.pairhough.proposals.dense import DenseVoter
from phm_dask.pairhough.proposals.modes import WEIGHT
from phm_dask.pairhough.proposals.pairs import make_pairs
from phm_dask.pairhough.proposals.source import ProposalSource, Search, search_all
from phm_dask.pairhough.proposals.sweep import Sweep
from phm_dask.pairhough.proposals.voter import Voter
from phm_dask.pairhough.ranking.candidates import Candidates
from phm_dask.pairhough.ranking.ranker import Ranker
from phm_dask.pairhough.summary import Quality, summarise
from phm_dask.pairhough.working_image import Mix, WorkingImage, grey_of
from phm_dask.settings.features import SearchSettings

_MOST_INSIDE = 0.8  # share of a box that may lie in a better one of its class
_IOU_ACROSS_CLASSES = 0.5  # above this, boxes of different classes claim the same object
_SHORTLIST_IOU = 0.5  # keeps more objects within reach than 0.4 does, and as many as 0.7
_NESTED_IOU, _CONCENTRIC = 0.3, 0.15  # the latter is a share of the shorter side
_PLAUSIBLE = -2.0  # log-odds
_DECIMALS = 6  # of reported boxes
_RULED_OUT = 0.01  # a probability
_VOTING_IOU, _VOTING_ANGLE = 0.55, 30.0  # boxes this close to a winner help to place it


@dataclass(frozen=True, eq=False)
class PairHoughModel:
    """All stages work on the image resized by ``shrink``, which is below 1 for huge objects."""

    shrink: float
    mix: Mix  # of the colours, into the grey that gradients are taken from
    voter: Voter
    dense: DenseVoter | None
    swept: np.ndarray  # the views whose templates propose too
    ranker: Ranker
    max_iou: float  # between two objects of a class
    uses_colour: bool  # false where training saw none
    quality: Quality | None = None
    nms_decay: float = 0.1  # of the scores of second guesses; 0 gives plain NMS
    rescorer: Rescorer | None = None
    network_gain: NetworkGain | None = None  # if training tried a pretrained network

    @property
    def categories(self) -> tuple[Category, ...]:
        return self.ranker.categories

    @property
    def calibration(self) -> Calibration:
        """That of the last stage."""
        return (self.rescorer or self.ranker).calibration

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(category.label for category in self.categories)

    @property
    def overlap_limits(self) -> OverlapLimits:
        return OverlapLimits(self.max_iou, _MOST_INSIDE, _IOU_ACROSS_CLASSES)

    def detect(self, image: Image, search: SearchSettings) -> Detections:
        """Return every candidate, best first."""
        working = self.working_image(image)
        (proposed,) = self.propose(working, search, [ALL_FOLDS])
        candidates = self.in_range(self.rank(working, proposed, ALL_FOLDS), search)
        if self.rescorer:
            moved = self.rescorer.rescore(working, self.shortlist(candidates))
            candidates = self.in_range(self.inside(moved, working.shape), search)
        found = self.soft_nms(candidates)
        if self.rescorer:
            found = self.in_range(self.rescorer.tightened(found), search)
        if self.nms_decay and len(self.categories) > 1:
            found = Candidates.concatenate([found, self.in_range(self.runners_up(found), search)])
        return self.report(found)

    def working_image(self, image: Image) -> WorkingImage:
        source = image if self.uses_colour else Image(image.grey)
        return WorkingImage(resized(grey_of(source, self.mix), self.shrink), source, self.shrink)

    @property
    def sources(self) -> list[ProposalSource]:
        sweep = Sweep(self.ranker.templates, self.ranker.views, self.swept)
        optional = self.dense, sweep if len(self.swept) else None
        return [self.voter, *(source for source in optional if source)]

    def propose(
        self, image: WorkingImage, search: SearchSettings, folds: Sequence[int]
    ) -> Iterator[Search]:
        """Yield what all sources propose without each of these folds."""
        ranges = self.size_ranges(search)[self.ranker.views.classes]
        return search_all(self.sources, image, ranges, folds)

    def rank(self, image: WorkingImage, proposed: Search, fold: int) -> Candidates:
        return self.inside(self.ranker.rank(image, proposed, fold), image.shape)

    def shortlist(self, candidates: Candidates) -> Candidates:
        """Thin out the ranker's candidates less than NMS would, so that a network has a choice."""
        candidates = self.as_one_column(candidates)
        best = nms(candidates.boxes, candidates.evidence[:, 0], _SHORTLIST_IOU)
        boxes = _box_voting(candidates.boxes, candidates.evidence[:, 0], best, nested=True)
        return replace(candidates[best], boxes=boxes)

    def as_one_column(self, candidates: Candidates) -> Candidates:
        """Sum up the ranker's evidence."""
        odds = self.ranker.calibration.log_odds(candidates.evidence)
        logits = candidates.class_evidence @ self.ranker.class_weights
        return replace(candidates, evidence=odds[:, None], class_evidence=logits[..., None])

    def inside(self, candidates: Candidates, shape: tuple[int, ...]) -> Candidates:
        xy = candidates.boxes[:, :2]
        candidates = candidates[((xy >= 0) & (xy <= shape[::-1])).all(axis=1)]
        if self.ranker.cascade.thrifty:  # then round objects lie at angle 0, as people label them
            rows = np.array([c.symmetry == ROUND for c in self.categories])[candidates.classes]
            candidates.boxes[rows] = clipped(candidates.boxes[rows], shape)
        return candidates

    def in_range(self, candidates: Candidates, search: SearchSettings) -> Candidates:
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

    def suppress_duplicates(self, candidates: Candidates) -> Candidates:
        """NMS, with each winner placed at the mean of the candidates that agree with it."""
        odds, kept = self.calibration.log_odds(candidates.evidence), np.zeros(len(candidates), bool)
        boxes = candidates.boxes.copy()
        for index in np.unique(candidates.classes):
            own = np.flatnonzero(candidates.classes == index)
            best = nms(boxes[own], odds[own], self.max_iou, _MOST_INSIDE)
            boxes[own[best]] = _box_voting(boxes[own], odds[own], best, nested=self.nms_decay > 0)
            kept[own[best]] = True
        candidates = replace(candidates, boxes=boxes)[kept]
        return candidates[nms(candidates.boxes, odds[kept], _IOU_ACROSS_CLASSES)]

    def soft_nms(self, candidates: Candidates) -> Candidates:
        """A box that loses to another may hold a hidden neighbour, or have the right class."""
        winners = self.suppress_duplicates(candidates)
        if not self.nms_decay:
            return winners
        same_class = candidates.classes[:, None] == winners.classes
        overlaps = iou(candidates.boxes, winners.boxes) * same_class
        rest = candidates[overlaps.max(axis=1, initial=0) < _VOTING_IOU]
        rest = rest[nms(rest.boxes, self.calibration.log_odds(rest.evidence), self.max_iou)]
        rest = replace(rest, certainty=rest.certainty * self.nms_decay)
        return Candidates.concatenate([winners, rest])

    def runners_up(self, found: Candidates) -> Candidates:
        """Return likely objects again under their second class, where that is not ruled out."""
        logits = found.class_evidence @ (self.rescorer or self.ranker).class_weights
        rows = np.arange(len(found))
        ratios = np.exp(logits - logits[rows, found.classes, None])
        ratios[rows, found.classes] = 0
        chances = found.certainty * ratios.max(axis=1)
        second = replace(found, classes=ratios.argmax(axis=1), certainty=self.nms_decay * chances)
        return second[chances * self.calibration.probability(found.evidence) > _RULED_OUT]

    def report(self, candidates: Candidates) -> Detections:
        scores = candidates.scores(self.calibration)
        roundness = np.array([category.roundness for category in self.categories])
        # The last bit can differ between processes, and a cluster is to write the same bytes.
        boxes = as_boxes(scaled(candidates.boxes, 1 / self.shrink).round(_DECIMALS))
        labels, scores = np.array(self.labels), scores.round(2 * _DECIMALS)
        found = Detections(boxes, labels[candidates.classes], scores, roundness[candidates.classes])
        return found[np.argsort(-scores, kind="stable")]

    def size_ranges(self, search: SearchSettings) -> np.ndarray:
        """Return each class's least and greatest size, in working pixels."""
        return np.array([category.size_range(search, self.shrink) for category in self.categories])

    def largest_object(self, search: SearchSettings) -> float:
        return float(self.size_ranges(search).max()) / self.shrink

    def explain(self, image: Image, search: SearchSettings, min_score: float) -> Explanation:
        found, grey = self.detect(image, search), self.working_image(image).grey
        points = self.voter.keypoints(grey)
        pairs = make_pairs(self.voter.vocabulary.quantise(points), self.voter.pairing)
        ranges = self.size_ranges(search)[self.voter.views.classes]
        confident: Boxes = scaled(found.boxes[found.scores >= min_score], self.shrink)
        backing = self.voter.supporting_pairs(pairs, ranges, confident)
        ends = backing.middles[:, None] + backing.halves[:, None] * [1, -1]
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
        facts = summarise(self.categories, self.voter, self.shrink, swept, self.quality)
        return facts | (self.network_gain.facts("AP50") if self.network_gain else {})


def _box_voting(boxes: Boxes, odds: np.ndarray, best: np.ndarray, nested: bool) -> Boxes:
    """Return the ``best`` boxes, each averaged with the boxes that nearly coincide with it.

    People draw some objects by an inner outline and some by an outer one. A plausible
    ``nested`` box, which has the same centre and another size, therefore counts too.
    """
    overlaps = iou(boxes[best], boxes)
    winners, others = np.nonzero(overlaps > (_NESTED_IOU if nested else _VOTING_IOU))
    theirs = boxes[best[winners]]
    offsets = boxes[others] - theirs
    offsets[:, 4] = angle_error(offsets[:, 4], 0)
    agree = np.hypot(offsets[:, 0], offsets[:, 1]) < _CONCENTRIC * theirs[:, 2:4].min(axis=1)
    agree &= odds[others] > _PLAUSIBLE
    agree |= overlaps[winners, others] > _VOTING_IOU
    lead = np.maximum(odds[best[winners]] - odds[others], 0)
    weights = np.exp(-0.5 * lead) * agree * (np.abs(offsets[:, 4]) < _VOTING_ANGLE)
    shifts = np.zeros((len(best), 5))
    np.add.at(shifts, winners, offsets * weights[:, None])
    return as_boxes(boxes[best] + shifts / np.bincount(winners, weights, len(best))[:, None])
