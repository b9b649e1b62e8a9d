"""Training the ranker in rounds: sample, fit, review on held-out objects, and learn from that."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter, itemgetter
from typing import Any

import dask.bag as db
import numpy as np
from dask.delayed import delayed

from phm_dask.detection.calibration import Calibration
from phm_dask.graphs.cluster import compute, persist, shared
from phm_dask.graphs.pairhough.scenes import Material
from phm_dask.pairhough.model import PairHoughModel
from phm_dask.pairhough.ranking import Ranker
from phm_dask.pairhough.refiner import Refiner
from phm_dask.pairhough.templates import Template, template_grid
from phm_dask.pairhough.training import calibrating, network, review
from phm_dask.pairhough.training.budget import (
    RIGID,
    ROUNDS,
    VARIED,
    Budget,
    make_lessons,
    make_sampler,
)
from phm_dask.pairhough.training.calibrating import PartialLabels
from phm_dask.pairhough.training.samples import Sampler, Samples
from phm_dask.pairhough.training.scenes import Scene
from phm_dask.pairhough.training.svm import fit_template, fit_view
from phm_dask.pairhough.training.tuning import Trial, choose_max_iou, choose_sweep
from phm_dask.pairhough.voter import Voter
from phm_dask.seeds import generator
from phm_dask.settings import Settings

Team = list[network.Member]  # one refiner's networks, one for each fold


@dataclass(frozen=True, eq=False)
class _Feedback:
    """What the last search of the training scenes showed."""

    reviews: db.Bag  # for each scene, a review or None
    searched: int
    calibration: PartialLabels
    doubt: float = np.inf

    def gather(self, name: str) -> list:
        return compute(self.reviews.filter(bool).map(attrgetter(name)))[0]


def train_ranker(
    material: Material, voter: Voter, trial: Trial, settings: Settings
) -> PairHoughModel:
    seed, plan, categories = settings.random_state, material.plan, material.categories
    swept, varied = choose_sweep(material.examples, voter.views, trial, settings.voting.sweep)
    budget = VARIED if varied else RIGID
    lessons = make_lessons(plan, budget, settings.ranking)
    sampler = make_sampler(plan, budget, categories, voter.views, lessons, len(swept) > 0)
    teams = [network.new_team(lesson, len(categories), seed) for lesson in lessons]
    prior = calibrating.WITH_REFINERS if lessons else calibrating.TEMPLATES_ONLY
    max_iou = choose_max_iou(plan)

    arguments = shared(voter), material.size_ranges
    feedback = _search(material, RIGID, prior, review.review_votes, *arguments)
    for number in range(ROUNDS):
        samples = _sample(material, sampler, feedback, seed, number)
        templates, refiners, teams = _fit(sampler, samples, teams, seed, number)
        ranker = Ranker(categories, voter.views, templates, refiners, feedback.calibration)
        model = PairHoughModel(plan.shrink, voter, swept, ranker, max_iou)
        # The last search mines nothing, so fewer scenes will do.
        extent = budget if number < ROUNDS - 1 else replace(budget, scenes=RIGID.scenes)
        feedback = _search(material, extent, prior, review.review, shared(model))
        outcomes = review.Outcomes.concatenate(feedback.gather("outcomes"))
        fitted = calibrating.calibrate(outcomes.evidence, outcomes.found, outcomes.apart, prior)
        doubt = review.level_of_doubt(outcomes, fitted)
        feedback = replace(feedback, calibration=fitted, doubt=doubt)

    coverage = review.Coverage.concatenate(feedback.gather("coverage"))
    quality = review.measure(outcomes, coverage, fitted, len(categories))
    calibration = Calibration(fitted.weights, fitted.bias)
    return replace(model, ranker=replace(ranker, calibration=calibration), quality=quality)


def _search(
    material: Material, budget: Budget, prior: PartialLabels, look: Callable, *arguments: Any
) -> _Feedback:
    chosen = material.some(budget.scenes, budget.pixels)
    reviews = material.scenes.map(_if_chosen, shared(chosen), look, *arguments)
    return _Feedback(persist(reviews, title="Searching held-out objects")[0], len(chosen), prior)


def _if_chosen(scene: Scene, chosen: frozenset[int], look: Callable, *arguments: Any) -> Any:
    return look(scene, *arguments) if scene.index in chosen else None


def _sample(
    material: Material, sampler: Sampler, feedback: _Feedback, seed: int, number: int
) -> db.Bag:
    sampler = replace(sampler, searched=feedback.searched)
    arguments = shared(sampler), shared(feedback.calibration), feedback.doubt, seed, number
    samples = db.map(_draw, material.scenes, feedback.reviews, *arguments)
    return persist(samples, title="Sampling boxes")[0]


def _draw(
    scene: Scene,
    seen: review.Review | None,
    sampler: Sampler,
    calibration: PartialLabels,
    doubt: float,
    seed: int,
    number: int,
) -> list[Samples]:
    if seen and seen.candidates and seen.outcomes:
        suspects = review.suspects(seen.outcomes, calibration, doubt)
        scene = scene.ignoring(seen.candidates.boxes[suspects])
    rng = generator(seed, "samples", number, scene.index)
    return sampler.draw(scene, seen.mistakes if seen else None, rng)


def _fit(
    sampler: Sampler, samples: db.Bag, teams: list[Team], seed: int, number: int
) -> tuple[tuple[Template, ...], tuple[Refiner, ...], list[Team]]:
    """Each SVM and each network is a task, on a bounded sample. Networks go on from last round."""
    views, lessons, count = sampler.views, sampler.lessons, len(sampler.template_positives)
    rng = partial(generator, seed, "fit", number)
    effort = 1.0 if number else 0.5  # the first round has only the voter's easy mistakes
    gathered = [
        delayed(Samples.concatenate)(samples.map(itemgetter(index)))
        for index in range(count + len(lessons))
    ]
    templates = [
        delayed(fit_template)(gathered[view], view, template_grid(views.aspects[view]), rng(view))
        for view in range(count)
    ]
    svms, training = [], []
    for lesson, team, shown in zip(lessons, teams, gathered[count:], strict=True):
        svms.append([delayed(fit_view)(shown, view, rng(view)) for view in range(len(views))])
        train = partial(delayed(network.train_member), shown, shared(lesson), effort)
        training.append([train(shared(each), fold, rng(fold)) for fold, each in enumerate(team)])
    templates, svms, teams = compute(templates, svms, training, title="Fitting the ranker")
    refiners = map(network.as_refiner, [lesson.window for lesson in lessons], teams, svms)
    return tuple(templates), tuple(refiners), teams
