"""Training the ranker in rounds: sample, fit, review on held-out objects, and learn from that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter, itemgetter

import dask.bag as db
import numpy as np
from dask.delayed import delayed

from phm_dask.tweak import debug
from phm_dask.geometry.boxes import padded
from phm_dask.geometry.overlap import iou
from phm_dask.graphs.cluster import compute, persist, shared
from phm_dask.graphs.pairhough.scenes import Material
from phm_dask.graphs.pairhough.voter import share_out, view_size_ranges
from phm_dask.pairhough.calibration import Calibration
from phm_dask.pairhough.folds import FOLDS
from phm_dask.pairhough.hog import Grid
from phm_dask.pairhough.model import PairHoughModel
from phm_dask.pairhough.ranking import Ranker
from phm_dask.pairhough.refiner import Window
from phm_dask.pairhough.templates import template_grid
from phm_dask.pairhough.training import calibrating, network, review
from phm_dask.pairhough.training.samples import Lesson, Sampler, Samples
from phm_dask.pairhough.training.scenes import Scene
from phm_dask.pairhough.training.svm import fit_template
from phm_dask.pairhough.training.targets import EXACT, ROUGH
from phm_dask.pairhough.training.tuning import views_to_sweep
from phm_dask.pairhough.voter import Voter
from phm_dask.seeds import generator
from phm_dask.settings import Settings
from phm_dask.tweak import tweak


@dataclass(frozen=True)
class Budget:
    """How much the ranker learns. Pairs are for the coarse and the fine refiner."""

    rounds: int
    cells: tuple[int, int]
    hidden: tuple[int, int]
    steps: int  # of each member, in each round
    positives: int
    negatives: int
    scenes: int  # that are searched for negatives
    pixels: float


RIGID = Budget(*tweak("rigid", (2, (36, 72), (48, 64), 500, 24_000, 24_000, 250, 32e6)))
VARIED = Budget(*tweak("varied", (3, (40, 100), (64, 96), 1200, 50_000, 50_000, 300, 90e6)))  # where votes miss objects


def train_ranker(material: Material, voter: Voter, settings: Settings) -> PairHoughModel:
    seed, categories = settings.random_state, material.categories
    searched = material.some(RIGID.scenes, RIGID.pixels)
    arguments = shared(voter), shared(categories), view_size_ranges(material)
    reviews = _review(material, searched, review.review_votes, *arguments)
    swept = _choose_swept(voter, reviews, settings)
    budget = VARIED if len(swept) else RIGID
    lessons = _lessons(material, budget) if settings.ranking.refine else []
    members = [
        [_new_member(lesson, hidden, len(categories), seed, fold) for fold in range(FOLDS)]
        for lesson, hidden in zip(lessons, budget.hidden, strict=False)
    ]
    prior = calibrating.WITH_REFINERS if lessons else calibrating.TEMPLATES_ONLY
    calibration, max_iou = prior, _max_iou(material)
    for number in range(budget.rounds):
        sampler = _sampler(material, lessons, budget, len(searched))
        samples = db.map(_draw, material.scenes, reviews, shared(sampler), shared(calibration), seed, number)
        ranker, members = _fit(material, samples, lessons, members, budget, settings, number)
        model = PairHoughModel(material.plan.shrink, voter, swept, ranker, calibration, max_iou)
        searched = material.some(budget.scenes, budget.pixels)
        reviews = _review(material, searched, review.review, shared(model))
        outcomes = review.Outcomes.concatenate(_gather(reviews, "outcomes"))
        calibration = calibrating.calibrate(outcomes.evidence, outcomes.found, prior)
        coverage = review.Coverage.concatenate(_gather(reviews, "coverage"))
        quality = review.measure(outcomes, coverage, calibration, len(categories))
        debug("   round", number, quality.average_precision.round(3), quality.proposal_recall.round(2), calibration.weights.round(2), round(calibration.bias, 2), calibration.labelled, quality.unlabelled)  # DEBUG
    return replace(model, calibration=calibration, quality=quality)


def _review(material: Material, searched: frozenset[int], function, *arguments) -> db.Bag:
    """Return a bag with a review, or None, for each scene."""

    def if_searched(scene: Scene, *values: object) -> review.Review | None:
        return function(scene, *values) if scene.index in searched else None

    return persist(material.scenes.map(if_searched, *arguments), title="Searching held-out objects")[0]


def _gather(reviews: db.Bag, name: str) -> list:
    return compute(reviews.filter(bool).map(attrgetter(name)))[0]


def _choose_swept(voter: Voter, reviews: db.Bag, settings: Settings) -> np.ndarray:
    if settings.voting.sweep is not None:
        return np.arange(len(voter.views) * settings.voting.sweep)
    coverage = review.Coverage.concatenate(_gather(reviews, "coverage"))
    coverage = coverage[coverage.examples]
    debug("   vote recall", (np.bincount(coverage.classes, coverage.proposed) / np.bincount(coverage.classes)).round(3))  # DEBUG
    return views_to_sweep(voter, coverage.views, coverage.proposed)


def _lessons(material: Material, budget: Budget) -> list[Lesson]:
    lessons = []
    for cells, margin, tolerance, jitter, hard in (
        (budget.cells[0], tweak("m0", 0.45), ROUGH, tweak("j0", 1.1), 0.3),
        (budget.cells[1], tweak("m1", 0.3), EXACT, tweak("j1", 0.55), 0.7),
    ):
        windows = padded(material.examples.boxes, margin)
        aspect = float(np.exp(np.log(windows[:, 2] / windows[:, 3]).mean()))
        lessons.append(Lesson(Window(Grid.fitting(aspect, cells), margin), tolerance, jitter, hard))
    return lessons


def _new_member(lesson: Lesson, hidden: int, classes: int, seed: int, fold: int) -> network.Member:
    hidden = min(round(hidden * classes**0.25 / 8) * 8, 256)
    rng = generator(seed, "member", lesson.window.length, fold)
    return network.new_member(lesson.window.length, hidden, classes, rng)


def _sampler(material: Material, lessons: Sequence[Lesson], budget: Budget, scenes: int) -> Sampler:
    examples, views = material.examples, material.views
    per_view = 2 * budget.negatives / 10 / np.sqrt(len(views))
    return Sampler(
        *(material.categories, views, tuple(lessons)),
        share_out(budget.positives, np.bincount(examples.classes)),
        0.4 * per_view / np.bincount(examples.views),
        budget.negatives / scenes,
        per_view / scenes,
    )


def _draw(
    scene: Scene,
    seen: review.Review | None,
    sampler: Sampler,
    calibration: Calibration,
    seed: int,
    number: int,
) -> list[Samples]:
    if seen and seen.candidates and seen.outcomes:
        scene = scene.ignoring(seen.candidates.boxes[review.unlabelled(seen.outcomes, calibration)])
    return sampler.draw(scene, seen and seen.mistakes, generator(seed, "samples", number, scene.index))


def _fit(
    material: Material,
    samples: db.Bag,
    lessons: Sequence[Lesson],
    members: list[list[network.Member]],
    budget: Budget,
    settings: Settings,
    number: int,
) -> tuple[Ranker, list[list[network.Member]]]:
    """Each template and each member of a refiner is a task, on its own bounded sample."""
    seed, views = settings.random_state, material.views
    (samples,) = persist(samples, title="Sampling boxes")
    gathered = [
        delayed(Samples.concatenate)(samples.map(itemgetter(index)))
        for index in range(len(views) + len(lessons))
    ]
    templates = [
        delayed(fit_template)(gathered[view], template_grid(aspect), generator(seed, "svm", view))
        for view, aspect in enumerate(views.aspects)
    ]
    steps = round(budget.steps * settings.ranking.effort * len(material.categories) ** 0.25)
    training = [
        [
            delayed(network.train_member)(
                *(shared(member), gathered[len(views) + index], fold, lesson.window.grid, steps),
                generator(seed, "steps", number, index, fold),
            )
            for fold, member in enumerate(members[index])
        ]
        for index, lesson in enumerate(lessons)
    ]
    templates, members = compute(templates, training, title="Fitting the ranker")
    refiners = (network.as_refiner(lesson.window, m) for lesson, m in zip(lessons, members, strict=True))
    return Ranker(material.categories, views, tuple(templates), tuple(refiners)), members


def _max_iou(material: Material) -> float:
    """Let objects overlap a little more than nearly all labelled neighbours do."""
    overlaps = [np.zeros(1)]
    for truth in (scene.truth for scene in material.plan.scenes):
        truth = truth[truth.examples][:500]
        table = iou(truth.boxes, truth.boxes) * (truth.classes[:, None] == truth.classes)
        overlaps.append((table - np.eye(len(truth))).max(axis=1, initial=0))
    return float(np.clip(np.percentile(np.concatenate(overlaps), 98) + 0.1, 0.3, 0.5))
