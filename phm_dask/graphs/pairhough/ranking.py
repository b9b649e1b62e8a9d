"""The graphs of the ranker's training: search the scenes, sample boxes, and fit to them."""

from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Self

import dask.bag as db
import numpy as np
from dask.delayed import delayed

from phm_dask.graphs.cluster import compute, persist, shared
from phm_dask.graphs.pairhough.searching import Searched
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
from phm_dask.pairhough.training.validation.out_of_fold import OutOfFold
from phm_dask.pairhough.training.validation.overlap import choose_max_iou
from phm_dask.pairhough.training.validation.quality import measure, without_suspects
from phm_dask.pairhough.training.validation.weighing import Weighing
from phm_dask.seeds import generator
from phm_dask.settings import Settings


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
    searched: Searched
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
        sampler = budgets.make_sampler(
            data.plan, budget, data.categories, data.views, data.cutouts, settings
        )
        ensembles = [
            mlp.new_ensemble(c, len(data.categories), settings.random_state)
            for c in sampler.configs
        ]
        sources = shared((voter, dense) if dense else (voter,))
        searched = Searched.of(
            data, RIGID, out_of_fold.search_votes, sources=sources, size_ranges=data.size_ranges
        )
        weighing = Weighing.prior(settings.ranking, dense is not None)
        return cls(data, voter, dense, budget, settings, sampler, weighing, searched, ensembles)

    def fit(self, effort: float) -> Self:
        """Sample boxes, and fit each SVM and MLP in a task of its own. MLPs go on from before."""
        share = effort if self.budget is RIGID else 1.0  # varied classes need every sample
        sampler = replace(self.sampler.thinned(share), searched=self.searched.count)
        seed = self.settings.random_state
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
            train = partial(delayed(mlp.train_mlp), shown, shared(config), effort)
            members = zip(config.folds, ensemble, strict=True)
            ensembles.append([train(shared(each), fold, rng(fold + 1)) for fold, each in members])
        templates, svms, ensembles = compute(templates, svms, ensembles, title="Fitting the ranker")
        descriptors = [config.descriptor for config in configs]
        refiners = tuple(map(mlp.as_refiner, descriptors, ensembles, svms, strict=True))
        return replace(
            self,
            ensembles=ensembles,
            rounds=self.rounds + 1,
            templates=tuple(templates),
            refiners=refiners,
        )

    def mine(self) -> Self:
        """Predict out of fold, for hard negatives and for the first weights of the evidence."""
        model = shared(self.model(self.weighing, budgets.mining_cascade(self.budget)))
        searched = Searched.of(self.data, self.budget, out_of_fold.predict, model=model)
        outcomes, coverage = searched.gather()
        weighing = self.weighing.fitted(outcomes)
        quality = measure(outcomes, coverage, weighing, self.data.different_scenes)
        return replace(self, searched=searched, weighing=weighing, quality=quality)

    def model(self, weighing: Weighing, cascade: Cascade) -> PairHoughModel:
        data = self.data
        ranker = weighing.ranker(
            data.categories, data.views, self.templates, self.refiners, cascade
        )
        swept = np.arange(len(data.views) if self.settings.voting.sweep else 0)
        max_iou = choose_max_iou(data.plan)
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
