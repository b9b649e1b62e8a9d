"""Training the ranker in rounds: sample, fit, review on held-out objects, and learn from that."""

from collections.abc import Callable
from typing import Any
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
from phm_dask.graphs.pairhough.voter import view_size_ranges
from phm_dask.pairhough.calibration import Calibration
from phm_dask.pairhough.folds import FOLDS
from phm_dask.pairhough.hog import Grid
from phm_dask.pairhough.model import PairHoughModel
from phm_dask.pairhough.ranking import Ranker
from phm_dask.pairhough.refiner import Refiner
from phm_dask.pairhough.templates import Template, template_grid
from phm_dask.pairhough.training import calibrating, network, review
from phm_dask.pairhough.training.samples import Lesson, Sampler, Samples
from phm_dask.pairhough.training.scenes import Scene
from phm_dask.pairhough.training.svm import fit_template, fit_view
from phm_dask.pairhough.training.targets import EXACT, ROUGH
from phm_dask.pairhough.training.tuning import Trial, choose_max_iou, choose_sweep
from phm_dask.pairhough.training.budget import RIGID, VARIED, make_lessons, make_sampler
from phm_dask.pairhough.voter import Voter
from phm_dask.seeds import generator
from phm_dask.settings import Settings
from phm_dask.tweak import tweak


Teams = list[list[network.Member]]  # for each refiner, a member for each fold


def train_ranker(material: Material, voter: Voter, trial: Trial, settings: Settings) -> PairHoughModel:
    seed, plan, categories = settings.random_state, material.plan, material.categories
    searched = material.some(RIGID.scenes, RIGID.pixels)
    arguments = shared(voter), view_size_ranges(material)
    reviews = _review(material, searched, review.review_votes, *arguments)
    swept, varied = choose_sweep(material.examples, voter.views, trial, settings.voting.sweep)
    budget = VARIED if varied else RIGID
    lessons = make_lessons(plan, budget, settings.ranking)
    teams = [
        [network.new_member(lesson, len(categories), generator(seed, "member", i, k)) for k in range(FOLDS)]
        for i, lesson in enumerate(lessons)
    ]
    prior = calibrating.WITH_REFINERS if lessons else calibrating.TEMPLATES_ONLY
    calibration, doubt, max_iou = prior, np.inf, choose_max_iou(plan)
    needs_templates = len(swept) > 0 or not lessons
    for number in range(budget.rounds):
        sampler = make_sampler(plan, budget, categories, voter.views, lessons, needs_templates, len(searched))
        drawing = shared(sampler), shared(calibration), doubt, seed, number
        samples = db.map(_draw, material.scenes, reviews, *drawing)
        # The first round has only the voter's easy mistakes to learn from.
        templates, refiners, teams = _fit(sampler, samples, teams, 1.0 if number else 0.5, seed, number)
        ranker = Ranker(categories, voter.views, templates, refiners, calibration)
        model = PairHoughModel(plan.shrink, voter, swept, ranker, max_iou)
        is_last = number == budget.rounds - 1  # its review mines nothing, so fewer scenes will do
        searched = material.some(RIGID.scenes if is_last else budget.scenes, budget.pixels)
        reviews = _review(material, searched, review.review, shared(model))
        outcomes = review.Outcomes.concatenate(_gather(reviews, "outcomes"))
        calibration = calibrating.calibrate(outcomes.evidence, outcomes.found, outcomes.apart, prior)
        doubt = review.level_of_doubt(outcomes, calibration)
    coverage = review.Coverage.concatenate(_gather(reviews, "coverage"))
    quality = review.measure(outcomes, coverage, calibration, len(categories))
    debug("   round", number, quality.average_precision.round(3), quality.proposal_recall.round(2), calibration.weights.round(2), round(calibration.bias, 2), calibration.labelled, quality.unlabelled)  # DEBUG
    return replace(model, ranker=replace(ranker, calibration=calibration), quality=quality)


def _review(material: Material, searched: frozenset[int], look: Callable, *arguments: Any) -> db.Bag:
    """Return a bag with a review, or None, for each scene."""
    reviews = material.scenes.map(_if_searched, shared(searched), look, *arguments)
    return persist(reviews, title="Searching held-out objects")[0]


def _if_searched(scene: Scene, searched: frozenset[int], look: Callable, *arguments: Any) -> Any:
    return look(scene, *arguments) if scene.index in searched else None


def _gather(reviews: db.Bag, name: str) -> list:
    return compute(reviews.filter(bool).map(attrgetter(name)))[0]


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
    sampler: Sampler, samples: db.Bag, teams: Teams, effort: float, seed: int, number: int
) -> tuple[tuple[Template, ...], tuple[Refiner, ...], Teams]:
    """Each SVM and each member of a network is a task, on a bounded sample."""
    views, lessons, count = sampler.views, sampler.lessons, len(sampler.template_positives)
    rng = partial(generator, seed, "fit", number)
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
    train = delayed(network.train_member)
    training = [
        [train(shared(member), shown, k, shared(lesson), effort, rng(k)) for k, member in enumerate(team)]
        for lesson, team, shown in zip(lessons, teams, gathered[count:], strict=True)
    ]
    templates, svms, teams = compute(templates, svms, training, title="Fitting the ranker")
    refiners = map(network.as_refiner, [lesson.window for lesson in lessons], teams, svms)
    return tuple(templates), tuple(refiners), teams
