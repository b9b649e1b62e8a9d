"""The graphs of one round of the ranker's training: validate, sample and fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter, itemgetter

import dask.bag as db
from dask.delayed import delayed

from phm_dask.graphs.cluster import compute, persist, shared
from phm_dask.graphs.pairhough.training_set import TrainingSet
from phm_dask.pairhough.ranking.refiner import Refiner
from phm_dask.pairhough.templates import HogTemplate, template_grid
from phm_dask.pairhough.training.ranking import mlp
from phm_dask.pairhough.training.ranking.budget import Budget
from phm_dask.pairhough.training.ranking.samples import Sampler, Samples
from phm_dask.pairhough.training.ranking.svm import fit_template, fit_view
from phm_dask.pairhough.training.scenes.scene import Scene
from phm_dask.pairhough.training.validation.out_of_fold import OutOfFold
from phm_dask.pairhough.training.validation.probabilities import PartialLabels
from phm_dask.pairhough.training.validation.quality import without_suspects
from phm_dask.seeds import generator

Ensemble = list[mlp.Mlp]  # one refiner's MLPs, one for each fold


@dataclass(frozen=True, eq=False)
class Validation:
    """Out-of-fold predictions, which stay on the workers."""

    results: db.Bag  # for each scene, an `OutOfFold` or None
    searched: int

    def gather(self, name: str) -> list:
        return compute(self.results.filter(bool).map(attrgetter(name)))[0]


def validate(
    data: TrainingSet, budget: Budget, search: Callable[..., OutOfFold], **keywords: object
) -> Validation:
    chosen = data.some(budget.scenes, budget.pixels)
    results = data.scenes.map(_if_chosen, shared(chosen), search, **keywords)
    return Validation(persist(results, title="Searching held-out objects")[0], len(chosen))


def _if_chosen(
    scene: Scene, chosen: frozenset[int], search: Callable[..., OutOfFold], **keywords: object
) -> OutOfFold | None:
    return search(scene, **keywords) if scene.index in chosen else None


def draw_samples(
    data: TrainingSet,
    sampler: Sampler,
    seen: Validation,
    calibration: PartialLabels,
    doubt: float,
    seed: int,
    number: int,
) -> db.Bag:
    nodes = shared(replace(sampler, searched=seen.searched)), shared(calibration)
    samples = db.map(_draw, data.scenes, seen.results, *nodes, doubt, seed, number)
    return persist(samples, title="Sampling boxes")[0]


def _draw(
    scene: Scene,
    seen: OutOfFold | None,
    sampler: Sampler,
    calibration: PartialLabels,
    doubt: float,
    seed: int,
    number: int,
) -> list[Samples]:
    rng = generator(seed, "samples", number, scene.index)
    if seen is None:
        return sampler.draw(scene, None, rng)
    return sampler.draw(without_suspects(scene, seen, calibration, doubt), seen.hard_negatives, rng)


def fit_stages(
    sampler: Sampler,
    samples: db.Bag,
    ensembles: list[Ensemble],
    effort: float,
    seed: int,
    number: int,
) -> tuple[tuple[HogTemplate, ...], tuple[Refiner, ...], list[Ensemble]]:
    """Each SVM and each MLP is a task, on a bounded sample. MLPs go on from last round."""
    views, configs, count = sampler.views, sampler.configs, len(sampler.template_positives)
    rng = partial(generator, seed, "fit", number)
    gathered = [
        delayed(Samples.concatenate)(samples.map(itemgetter(index)))
        for index in range(count + len(configs))
    ]
    templates = [
        delayed(fit_template)(gathered[view], view, template_grid(views.aspects[view]), rng(view))
        for view in range(count)
    ]
    svms, training = [], []
    for config, ensemble, shown in zip(configs, ensembles, gathered[count:], strict=True):
        svms.append([delayed(fit_view)(shown, view, rng(view)) for view in range(len(views))])
        train = partial(delayed(mlp.train_mlp), shown, shared(config), effort)
        training.append(
            [train(shared(each), fold, rng(fold)) for fold, each in enumerate(ensemble)]
        )
    templates, svms, ensembles = compute(templates, svms, training, title="Fitting the ranker")
    refiners = map(mlp.as_refiner, [config.descriptor for config in configs], ensembles, svms)
    return tuple(templates), tuple(refiners), ensembles
