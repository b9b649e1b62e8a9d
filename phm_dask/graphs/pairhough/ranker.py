"""Training the ranker in rounds: sample, fit, review on held-out objects, and learn from that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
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
from phm_dask.pairhough.training.svm import fit_template, fit_view
from phm_dask.pairhough.training.targets import EXACT, ROUGH
from phm_dask.pairhough.training.tuning import choose_sweep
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
    coverage = review.Coverage.concatenate(_gather(reviews, "coverage"))
    swept, varied = choose_sweep(voter.views, coverage[coverage.examples], settings.voting.sweep)
    budget, doubt = VARIED if varied else RIGID, np.inf
    lessons = _lessons(material, budget) if settings.ranking.refine else []
    members = [
        [_new_member(lesson, hidden, len(categories), seed, fold) for fold in range(FOLDS)]
        for lesson, hidden in zip(lessons, budget.hidden, strict=False)
    ]
    prior = calibrating.WITH_REFINERS if lessons else calibrating.TEMPLATES_ONLY
    calibration, max_iou = prior, _max_iou(material)
    for number in range(budget.rounds):
        sampler = _sampler(material, lessons, budget, len(searched), len(swept) > 0 or not lessons)
        samples = db.map(_draw, material.scenes, reviews, shared(sampler), shared(calibration), doubt, seed, number)
        ranker, members = _fit(sampler, samples, members, budget, settings, number)
        model = PairHoughModel(material.plan.shrink, voter, swept, ranker, calibration, max_iou)
        searched = material.some(budget.scenes, budget.pixels)
        reviews = _review(material, searched, review.review, shared(model))
        outcomes = review.Outcomes.concatenate(_gather(reviews, "outcomes"))
        calibration = calibrating.calibrate(outcomes.evidence, outcomes.found, prior)
        doubt = review.level_of_doubt(outcomes, calibration)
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


def _lessons(material: Material, budget: Budget) -> list[Lesson]:
    lessons = []
    # Surroundings that were made up say nothing about the objects.
    pasted = np.mean([plan.margin > 0 for plan in material.plan.scenes if len(plan.truth)]) > 0.5
    for cells, samples, margin, tolerance, jitter, hard in (
        (budget.cells[0], tweak("s0", 4), tweak("m0", 0.3), ROUGH, tweak("j0", 1.1), 0.3),
        (budget.cells[1], tweak("s1", 5), tweak("m1", 0.1), EXACT, tweak("j1", 0.55), 0.7),
    ):
        margin -= tweak('pm', 0.2) * pasted
        windows = padded(material.examples.boxes, margin)
        aspect = float(np.exp(np.log(windows[:, 2] / windows[:, 3]).mean()))
        lessons.append(Lesson(Window(Grid.fitting(aspect, cells, samples), margin), tolerance, jitter, hard))
    return lessons


def _new_member(lesson: Lesson, hidden: int, classes: int, seed: int, fold: int) -> network.Member:
    hidden = min(round(hidden * classes**0.25 / 8) * 8, 256)
    rng = generator(seed, "member", lesson.window.length, fold)
    return network.new_member(lesson.window.length, hidden, classes, rng)


def _sampler(material: Material, lessons: Sequence[Lesson], budget: Budget, scenes: int, templates: bool) -> Sampler:
    examples, views = material.examples, material.views
    per_view = tweak('tneg', 0.4) * budget.negatives / np.sqrt(len(views))
    return Sampler(
        *(material.categories, views, tuple(lessons)),
        share_out(budget.positives, np.bincount(examples.classes)),
        0.5 * per_view / np.bincount(examples.views) if templates else np.empty(0),
        budget.negatives / scenes,
        per_view / scenes,
        2 * max(1, round(tweak('versions', 60) / len(material.plan.scenes))),
    )


def _draw(
    scene: Scene,
    seen: review.Review | None,
    sampler: Sampler,
    calibration: Calibration,
    doubt: float,
    seed: int,
    number: int,
) -> list[Samples]:
    if seen and seen.candidates and seen.outcomes:
        suspects = review.suspects(seen.outcomes, calibration, doubt)
        scene = scene.ignoring(seen.candidates.boxes[suspects])
    return sampler.draw(scene, seen and seen.mistakes, generator(seed, "samples", number, scene.index))


def _fit(
    sampler: Sampler,
    samples: db.Bag,
    members: list[list[network.Member]],
    budget: Budget,
    settings: Settings,
    number: int,
) -> tuple[Ranker, list[list[network.Member]]]:
    """Each SVM and each member of a network is a task, on a bounded sample."""
    views, lessons, count = sampler.views, sampler.lessons, len(sampler.template_positives)
    rng = partial(generator, settings.random_state, "fit", number)
    (samples,) = persist(samples, title="Sampling boxes")
    gathered = [
        delayed(Samples.concatenate)(samples.map(itemgetter(index)))
        for index in range(count + len(lessons))
    ]
    templates = [
        delayed(fit_template)(gathered[view], view, template_grid(views.aspects[view]), rng(view))
        for view in range(count)
    ]
    svms = [
        [delayed(fit_view)(shown, view, rng(view)) for view in range(len(views))]
        for shown in gathered[count:]
    ]
    steps = round(budget.steps * settings.ranking.effort * len(sampler.categories) ** 0.25)
    train = delayed(network.train_member)
    training = [
        [train(shared(m), shown, k, lesson.window.grid, steps, rng(k)) for k, m in enumerate(team)]
        for lesson, team, shown in zip(lessons, members, gathered[count:], strict=True)
    ]
    templates, svms, members = compute(templates, svms, training, title="Fitting the ranker")
    refiners = map(network.as_refiner, [lesson.window for lesson in lessons], members, svms)
    return Ranker(tuple(sampler.categories), views, tuple(templates), tuple(refiners)), members


def _max_iou(material: Material) -> float:
    """Let objects overlap a little more than nearly all labelled neighbours do."""
    overlaps = [np.zeros(1)]
    for truth in (scene.truth for scene in material.plan.scenes):
        truth = truth[truth.examples][:500]
        table = iou(truth.boxes, truth.boxes) * (truth.classes[:, None] == truth.classes)
        overlaps.append((table - np.eye(len(truth))).max(axis=1, initial=0))
    return float(np.clip(np.percentile(np.concatenate(overlaps), 98) + 0.12, 0.35, 0.5))
