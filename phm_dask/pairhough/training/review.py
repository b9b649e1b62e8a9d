"""The model's results on its own training scenes, each object seen as a stranger."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phm_dask.columns import Columns
from phm_dask.features.hog import hog_pyramid
from phm_dask.geometry.overlap import iou
from phm_dask.metrics.matching import match_overlaps
from phm_dask.metrics.precision import average_precision, precision_recall_f1
from phm_dask.pairhough.calibration import Candidates
from phm_dask.pairhough.categories import Category, Proposals
from phm_dask.pairhough.folds import NEVER_HELD_OUT
from phm_dask.pairhough.model import PairHoughModel
from phm_dask.pairhough.summary import Quality
from phm_dask.pairhough.training.calibrating import PartialLabels
from phm_dask.pairhough.training.samples import Mistakes
from phm_dask.pairhough.training.scenes import Scene, held_out
from phm_dask.pairhough.training.targets import finders
from phm_dask.pairhough.voter import Voter
from phm_dask.settings.features import SearchSettings

_MOST_OUTCOMES = 100  # of a scene, beyond twice its objects
_LIKELY_UNLABELLED = 0.3


@dataclass(frozen=True, eq=False)
class Outcomes(Columns):
    """Distinct candidates, less those on objects that are not required."""

    classes: np.ndarray
    certainty: np.ndarray
    evidence: np.ndarray
    found: np.ndarray  # an object of any class
    hit: np.ndarray  # an object of the right class
    apart: np.ndarray  # from every labelled object, in real surroundings
    among_objects: np.ndarray  # its scene has labels of its class
    held_out: np.ndarray


@dataclass(frozen=True, eq=False)
class Coverage(Columns):
    """One row for each required object."""

    classes: np.ndarray
    held_out: np.ndarray
    proposed: np.ndarray


@dataclass(frozen=True, eq=False)
class Review:
    mistakes: Mistakes
    coverage: Coverage | None = None
    candidates: Candidates | None = None  # those of the outcomes
    outcomes: Outcomes | None = None


def review_votes(scene: Scene, voter: Voter, ranges: np.ndarray) -> Review:
    """Review the voter alone, before there is a ranker."""
    pairs, parts = voter.pairs(scene.image), []
    for fold in scene.folds:
        found = voter.propose(voter.vote(pairs, ranges, held_out(fold)), scene.image.shape)
        parts.append(found[scene.folds_at(found.boxes) == fold])
    proposals = _best_first(parts)
    return Review(Mistakes(proposals, proposals[:0]))


def review(scene: Scene, model: PairHoughModel) -> Review:
    voter, ranges = model.voter, model.size_ranges(SearchSettings())
    pairs, pyramid = voter.pairs(scene.image), hog_pyramid(scene.image)
    proposed, ranked = [], []
    for fold in scene.folds:
        space = voter.vote(pairs, ranges[voter.views.classes], held_out(fold))
        found = model.propose(pyramid, space, ranges, held_out(fold))
        proposed.append(found[scene.folds_at(found.boxes) == fold])
        ranked.append(model.rank(pyramid, space, proposed[-1], held_out(fold)))
    proposals, candidates = _best_first(proposed), Candidates.concatenate(ranked)
    odds = model.calibration.log_odds(candidates.evidence)
    views = voter.views.nearest(candidates.classes, candidates.boxes)
    hard = Proposals(candidates.boxes, views, odds)[np.argsort(-odds, kind="stable")]
    distinct = model.distinct(model.wanted(candidates, SearchSettings()))
    distinct = distinct[: 2 * len(scene.truth) + _MOST_OUTCOMES]
    coverage = _coverage(scene, proposals, model.categories)
    return Review(Mistakes(proposals, hard), coverage, *_outcomes(scene, distinct))


def unlabelled(outcomes: Outcomes, calibration: PartialLabels) -> np.ndarray:
    """Tell which false alarms are likely to be objects that nobody labelled."""
    real = calibration.probability(outcomes.evidence)
    share = (1 - calibration.labelled) * real / (1 - calibration.labelled * real + 1e-12)
    return outcomes.apart & (share > _LIKELY_UNLABELLED)


def level_of_doubt(outcomes: Outcomes, calibration: PartialLabels) -> float:
    """Return the log-odds above which a false alarm among labelled objects is too doubtful to mine.

    It is that of a weak true object, but never spares more false alarms than there are hits.
    """
    odds = calibration.log_odds(outcomes.evidence)
    hits, alarms = odds[outcomes.found], -np.sort(-odds[outcomes.apart & outcomes.among_objects])
    if not len(hits):
        return np.inf
    return max([np.percentile(hits, 15), *alarms[int(0.7 * len(hits)) :][:1]])


def suspects(outcomes: Outcomes, calibration: PartialLabels, doubt: float) -> np.ndarray:
    """Tell which false alarms must not become negatives."""
    strong = calibration.log_odds(outcomes.evidence) > doubt
    return unlabelled(outcomes, calibration) | (outcomes.apart & outcomes.among_objects & strong)


def measure(
    outcomes: Outcomes, coverage: Coverage, calibration: PartialLabels, classes: int
) -> Quality:
    spared = unlabelled(outcomes, calibration)
    outcomes, coverage = outcomes[outcomes.held_out & ~spared], coverage[coverage.held_out]
    scores = calibration.probability(outcomes.evidence) * outcomes.certainty
    objects = np.bincount(coverage.classes, minlength=classes)
    precisions = [
        average_precision(scores[outcomes.classes == c], outcomes.hit[outcomes.classes == c], count)
        for c, count in enumerate(objects)
    ]
    proposed = np.bincount(coverage.classes, coverage.proposed, classes) / np.maximum(objects, 1)
    precision, recall, _ = precision_recall_f1(scores, outcomes.hit, len(coverage))
    return Quality(objects, np.array(precisions), proposed, precision, recall, int(spared.sum()))


def _best_first(parts: Sequence[Proposals]) -> Proposals:
    """Interleave runs of falling scores: those of each fold, way of proposing and swept view."""
    proposals = Proposals.concatenate(parts)
    starts = np.flatnonzero(np.diff(proposals.scores, prepend=-np.inf) > 0)
    places = np.arange(len(proposals))
    ranks = places - starts[np.searchsorted(starts, places, "right") - 1]
    return proposals[np.argsort(ranks, kind="stable")]


def _coverage(scene: Scene, proposals: Proposals, categories: Sequence[Category]) -> Coverage:
    truth = scene.truth[scene.truth.required]
    proposed = finders(proposals.boxes, truth, categories).sum(axis=0) > 0
    strangers = truth.folds != NEVER_HELD_OUT
    return Coverage(truth.classes, strangers, proposed)


def _outcomes(scene: Scene, candidates: Candidates) -> tuple[Candidates, Outcomes]:
    truth, order = scene.truth, -np.arange(len(candidates))
    overlaps = iou(candidates.boxes, truth.boxes)
    anything = match_overlaps(overlaps, order, ~truth.required)
    own = match_overlaps(
        overlaps * (candidates.classes[:, None] == truth.classes), order, ~truth.required
    )
    outcomes = Outcomes(
        candidates.classes,
        candidates.certainty,
        candidates.evidence,
        anything.hit,
        own.hit,
        (overlaps.max(axis=1, initial=0) < 0.25) & (not scene.made_up),
        np.isin(candidates.classes, truth.classes),
        scene.folds_at(candidates.boxes) != NEVER_HELD_OUT,
    )
    return candidates[~anything.ignored], outcomes[~anything.ignored]
