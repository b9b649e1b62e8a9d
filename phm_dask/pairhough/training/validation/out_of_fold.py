"""Out-of-fold predictions on the training scenes, and what they show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from phm_dask.columns import Columns
from phm_dask.geometry.boxes import axis_aligned
from phm_dask.geometry.overlap import iou
from phm_dask.metrics.matching import match_overlaps
from phm_dask.pairhough.categories import Category
from phm_dask.pairhough.folds import NEVER_HELD_OUT
from phm_dask.pairhough.model import PairHoughModel
from phm_dask.pairhough.proposals.source import Proposals, ProposalSource, Search, search_all
from phm_dask.pairhough.ranking.candidates import Candidates
from phm_dask.pairhough.training.ranking.samples import HardNegatives
from phm_dask.pairhough.training.ranking.targets import within_reach
from phm_dask.pairhough.training.scenes.changes import under_other_conditions
from phm_dask.pairhough.training.scenes.scene import Scene, held_out
from phm_dask.seeds import generator
from phm_dask.settings.features import SearchSettings

_MOST_OUTCOMES = 100  # of a scene, beyond twice its objects


@dataclass(frozen=True, eq=False)
class Outcomes(Columns):
    """Distinct candidates, less those on objects that are not required."""

    evidence: np.ndarray
    class_evidence: np.ndarray
    found: np.ndarray  # an object of any class
    true_classes: np.ndarray  # of that object, or -1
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
class OutOfFold:
    hard_negatives: HardNegatives | None
    coverage: Coverage | None = None
    candidates: Candidates | None = None  # those of the outcomes
    outcomes: Outcomes | None = None


def search_votes(
    scene: Scene, sources: Sequence[ProposalSource], size_ranges: np.ndarray
) -> OutOfFold:
    """Gather proposals alone, before there is a ranker."""
    searches = search_all(sources, scene.working, size_ranges, [*map(held_out, scene.folds)])
    own = [_of_fold(scene, *each) for each in zip(searches, scene.folds, strict=True)]
    proposals = _best_first([search.proposals for search in own])
    return OutOfFold(HardNegatives(proposals, proposals[:0]))


def ranked(scene: Scene, model: PairHoughModel) -> tuple[Proposals, Candidates]:
    """Propose and rank each fold's objects with the stages that were fitted without that fold."""
    image, proposals, candidates = scene.working, [], []
    searches = model.propose(image, SearchSettings(), [*map(held_out, scene.folds)])
    for search, fold in zip(searches, scene.folds, strict=True):
        own = _of_fold(scene, search, fold)
        proposals.append(own.proposals)
        candidates.append(model.rank(image, own, held_out(fold)))
    return _best_first(proposals), Candidates.concatenate(candidates)


def predict(scene: Scene, model: PairHoughModel) -> OutOfFold:
    """Detect the held-out objects, and match the detections to them."""
    proposals, candidates = ranked(scene, model)
    odds = model.calibration.log_odds(candidates.evidence)
    views = model.ranker.views.nearest(candidates.classes, candidates.boxes)
    hard = Proposals(candidates.boxes, views, odds)[np.argsort(-odds, kind="stable")]
    distinct = model.suppress_duplicates(model.in_range(candidates, SearchSettings()))
    distinct = distinct[: 2 * len(scene.truth) + _MOST_OUTCOMES]
    coverage = coverage_of(scene, proposals, model.categories)
    return OutOfFold(
        HardNegatives(proposals, hard), coverage, *outcomes_of(scene, distinct, model.categories)
    )


def predict_changed(scene: Scene, model: PairHoughModel, repeats: int, seed: int) -> OutOfFold:
    """Like `predict`, ``repeats`` times under the changes that new images bring."""
    rng = generator(seed, "conditions", scene.index)
    parts = [predict(under_other_conditions(scene, rng), model) for _ in range(repeats)]
    coverage = Coverage.concatenate([part.coverage for part in parts if part.coverage is not None])
    outcomes = Outcomes.concatenate([part.outcomes for part in parts if part.outcomes is not None])
    return OutOfFold(None, coverage, None, outcomes)


def _of_fold(scene: Scene, search: Search, fold: int) -> Search:
    return replace(
        search, proposals=search.proposals[scene.folds_at(search.proposals.boxes) == fold]
    )


def _best_first(parts: Sequence[Proposals]) -> Proposals:
    proposals = Proposals.concatenate(parts)
    return proposals[np.argsort(-proposals.scores, kind="stable")]


def coverage_of(scene: Scene, proposals: Proposals, categories: Sequence[Category]) -> Coverage:
    truth = scene.truth[scene.truth.required]
    proposed = within_reach(proposals.boxes, truth, categories).sum(axis=0) > 0
    is_held_out = truth.folds != NEVER_HELD_OUT
    return Coverage(truth.classes, is_held_out, proposed)


def outcomes_of(
    scene: Scene, candidates: Candidates, categories: Sequence[Category]
) -> tuple[Candidates, Outcomes]:
    truth, order = scene.truth, -np.arange(len(candidates))
    overlaps = iou(candidates.boxes, truth.boxes)
    # Where the user drew axis-aligned boxes, those are what a detection has to match.
    drawn = np.array([c.headings in ("discovered", "round") for c in categories])[truth.classes]
    roundness = np.array([category.roundness for category in categories])
    ours, theirs = (axis_aligned(x.boxes, roundness[x.classes]) for x in (candidates, truth[drawn]))
    overlaps[:, drawn] = iou(ours, theirs)
    anything = match_overlaps(overlaps, order, ~truth.required)
    outcomes = Outcomes(
        candidates.evidence.round(6),  # so that a cluster gives the very same calibration
        candidates.class_evidence.round(6),
        anything.hit,
        np.append(truth.classes, -1)[np.where(anything.hit, anything.target, -1)],
        (overlaps.max(axis=1, initial=0) < 0.25) & (not scene.synthetic),
        np.isin(candidates.classes, truth.classes),
        scene.folds_at(candidates.boxes) != NEVER_HELD_OUT,
    )
    return candidates[~anything.ignored], outcomes[~anything.ignored]
