"""The graphs of the ranker's training: search the scenes, sample boxes, and fit to them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter, itemgetter
from typing import Self

import dask.bag as db
import numpy as np
from dask.delayed import delayed

from phm_dask.graphs.cluster import compute, persist, shared
from phm_dask.graphs.pairhough.training_set import TrainingSet
from phm_dask.pairhough.model import PairHoughModel
from phm_dask.pairhough.proposals.dense import DenseVoter
from phm_dask.pairhough.proposals.voter import Voter
from phm_dask.pairhough.ranking.cascade import Cascade
from phm_dask.pairhough.ranking.refiner import Refiner
from phm_dask.pairhough.summary import Quality
from phm_dask.pairhough.templates import HogTemplate
from phm_dask.pairhough.training.ranking import budget as budgets
from phm_dask.pairhough.training.ranking import mlp
from phm_dask.pairhough.training.ranking.budget import RIGID, Budget
from phm_dask.pairhough.training.ranking.samples import Sampler, Samples
from phm_dask.pairhough.training.ranking.svm import fit_template, fit_view
from phm_dask.pairhough.training.scenes.scene import Scene
from phm_dask.pairhough.training.validation import out_of_fold
from phm_dask.pairhough.training.validation.out_of_fold import Coverage, Outcomes, OutOfFold
from phm_dask.pairhough.training.validation.overlap import choose_max_iou
from phm_dask.pairhough.training.validation.quality import measure, without_suspects
from phm_dask.pairhough.training.validation.weighing import Weighing
from phm_dask.seeds import generator
from phm_dask.settings import Settings


@dataclass(frozen=True, eq=False)
class _Searched:
    """Out-of-fold predictions, which stay on the workers."""

    results: db.Bag  # for each scene, an `OutOfFold` or None
    count: int

    @classmethod
    def of(
        cls, data: TrainingSet, budget: Budget, search: Callable[..., OutOfFold], **keywords: object
    ) -> Self:
        chosen = data.some(budget.scenes, budget.pixels)
        results = data.scenes.map(_if_chosen, shared(chosen), search, **keywords)
        return cls(persist(results, title="Searching held-out objects")[0], len(chosen))

    def gather(self) -> tuple[Outcomes, Coverage]:
        (parts,) = compute(self.results.filter(bool).map(attrgetter("outcomes", "coverage")))
        outcomes, coverage = zip(*parts, strict=True)
        return Outcomes.concatenate(outcomes), Coverage.concatenate(coverage)


@dataclass(frozen=True, eq=False)
class _Trial:
    """How held-out objects fare under one cascade."""

    cascade: Cascade
    outcomes: Outcomes
    coverage: Coverage
    quality: Quality


@dataclass(frozen=True, eq=False)
class RankerTraining:
    """Training between two steps. Each step returns the next such state."""

    data: TrainingSet
    voter: Voter
    dense: DenseVoter | None
    budget: Budget
    settings: Settings
    sampler: Sampler
    weighing: Weighing
    searched: _Searched
    ensembles: list[list[mlp.Mlp]]  # each refiner's MLPs
    rounds: int = 0
    templates: tuple[HogTemplate, ...] = ()
    refiners: tuple[Refiner, ...] = ()
    quality: Quality | None = None

    @classmethod
    def start(
        cls,
        data: TrainingSet,
        voter: Voter,
        dense: DenseVoter | None,
        budget: Budget,
        settings: Settings,
    ) -> Self:
        """Gather the proposals, which are the first negatives."""
        sampler = budgets.make_sampler(data.plan, budget, data.categories, data.views, settings)
        ensembles = [
            mlp.new_ensemble(c, len(data.categories), settings.random_state)
            for c in sampler.configs
        ]
        sources = shared((voter, dense) if dense else (voter,))
        searched = _Searched.of(
            data, RIGID, out_of_fold.search_votes, sources=sources, size_ranges=data.size_ranges
        )
        weighing = Weighing.prior(settings.ranking, dense is not None)
        return cls(data, voter, dense, budget, settings, sampler, weighing, searched, ensembles)

    def fit(self, effort: float) -> Self:
        """Sample boxes, and fit each SVM and MLP in a task of its own. MLPs go on from before."""
        sampler, seed = (
            replace(self.sampler.thinned(effort), searched=self.searched.count),
            self.settings.random_state,
        )
        nodes = shared(sampler), shared(self.weighing)
        drawing = db.map(_draw, self.data.scenes, self.searched.results, *nodes, seed, self.rounds)
        (samples,) = persist(drawing, title="Sampling boxes")

        views, configs, count = sampler.views, sampler.configs, len(sampler.templates)
        rng = partial(generator, seed, "fit", self.rounds)
        gathered = [
            delayed(Samples.concatenate)(samples.map(itemgetter(index)))
            for index in range(count + len(configs))
        ]
        templates = [
            delayed(fit_template)(gathered[view], view, config.grid, rng(view))
            for view, config in enumerate(sampler.templates)
        ]
        svms, ensembles = [], []
        for config, ensemble, shown in zip(configs, self.ensembles, gathered[count:], strict=True):
            svms.append(
                [
                    delayed(fit_view)(shown, view, config.folds, rng(view))
                    for view in range(len(views))
                ]
            )
            train, members = (
                partial(delayed(mlp.train_mlp), shown, shared(config), effort),
                zip(config.folds, ensemble, strict=True),
            )
            ensembles.append([train(shared(each), fold, rng(fold + 1)) for fold, each in members])
        templates, svms, ensembles = compute(templates, svms, ensembles, title="Fitting the ranker")
        refiners = tuple(
            map(mlp.as_refiner, [config.descriptor for config in configs], ensembles, svms)
        )
        return replace(
            self,
            ensembles=ensembles,
            rounds=self.rounds + 1,
            templates=tuple(templates),
            refiners=refiners,
        )

    def mine(self) -> Self:
        """Predict out of fold, for hard negatives and for the first weights of the evidence."""
        model = shared(self._model(self.weighing, budgets.mining_cascade(self.budget)))
        searched = _Searched.of(self.data, self.budget, out_of_fold.predict, model=model)
        outcomes, coverage = searched.gather()
        weighing = self.weighing.fitted(outcomes)
        quality = measure(outcomes, coverage, weighing, self.data.different_scenes)
        return replace(self, searched=searched, weighing=weighing, quality=quality)

    def calibrated(self) -> PairHoughModel:
        """Predict out of fold for the estimate, and under changed conditions too for the scores."""
        scenes, repeats = self.data.different_scenes, budgets.repeats_for(self.data.plan)
        objects = len(self.data.examples)
        narrow, *wider = budgets.cascades_to_try(self.budget, objects, scenes)
        trial = self._trial(narrow)
        if wider and self.refiners and budgets.may_gain(trial.quality):
            wide = self._trial(wider[0])
            gain = wide.quality.mean_average_precision - trial.quality.mean_average_precision
            trial = wide if gain > budgets.WORTHWHILE else trial
        changed, _ = self._predict(
            trial.cascade,
            out_of_fold.predict_changed,
            repeats=repeats,
            seed=self.settings.random_state,
        )
        weighing = self.weighing.fitted(
            Outcomes.concatenate([trial.outcomes, changed]), 1 + repeats
        )
        quality = measure(trial.outcomes, trial.coverage, weighing, scenes)
        weighing = weighing.for_new_scenes(scenes, objects)
        if self.voter.chance_density < math.inf:
            weighing = weighing.with_matches()
        return replace(self._model(weighing, trial.cascade), quality=quality)

    def _trial(self, cascade: Cascade) -> _Trial:
        outcomes, coverage = self._predict(cascade, out_of_fold.predict)
        quality = measure(outcomes, coverage, self.weighing, self.data.different_scenes)
        return _Trial(cascade, outcomes, coverage, quality)

    def _predict(
        self, cascade: Cascade, predict: Callable[..., OutOfFold], **keywords: object
    ) -> tuple[Outcomes, Coverage]:
        model = shared(self._model(self.weighing, cascade))
        return _Searched.of(self.data, RIGID, predict, model=model, **keywords).gather()

    def _model(self, weighing: Weighing, cascade: Cascade) -> PairHoughModel:
        data = self.data
        ranker = weighing.ranker(
            data.categories, data.views, self.templates, self.refiners, cascade
        )
        swept, max_iou = (
            np.arange(len(data.views) if self.settings.voting.sweep else 0),
            choose_max_iou(data.plan),
        )
        return PairHoughModel(
            data.plan.shrink,
            data.mix,
            self.voter,
            self.dense,
            swept,
            ranker,
            max_iou,
            data.has_colour,
        )


def _if_chosen(
    scene: Scene, chosen: frozenset[int], search: Callable[..., OutOfFold], **keywords: object
) -> OutOfFold | None:
    return search(scene, **keywords) if scene.index in chosen else None


def _draw(
    scene: Scene,
    seen: OutOfFold | None,
    sampler: Sampler,
    weighing: Weighing,
    seed: int,
    number: int,
) -> list[Samples]:
    rng = generator(seed, "samples", number, scene.index)
    if seen is None:
        return sampler.draw(scene, None, rng)
    return sampler.draw(without_suspects(scene, seen, weighing), seen.hard_negatives, rng)
