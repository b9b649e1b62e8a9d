"""The graphs that train a Pair Hough model. `train` reads from the first stage to the last."""

from dataclasses import replace

import numpy as np

from phm_dask.data.dataset import Dataset
from phm_dask.detection.calibration import Calibration
from phm_dask.graphs.cluster import shared
from phm_dask.graphs.pairhough.ranking import draw_samples, fit_stages, validate
from phm_dask.graphs.pairhough.training_set import TrainingSet
from phm_dask.graphs.pairhough.voting import train_voter
from phm_dask.pairhough.model import PairHoughModel
from phm_dask.pairhough.ranking.ranker import Ranker
from phm_dask.pairhough.training.ranking import budget, mlp
from phm_dask.pairhough.training.validation import out_of_fold, probabilities, quality
from phm_dask.pairhough.training.validation.overlap import choose_max_iou
from phm_dask.pairhough.training.voting.bandwidth import choose_sweep
from phm_dask.settings import Settings


def train(
    dataset: Dataset, settings: Settings
) -> tuple[PairHoughModel, list[np.ndarray], list[str]]:
    """Return the model, and pictures of its examples as aligned, with their labels."""
    seed = settings.random_state

    # Read the scenes, and find each class's headings, symmetry and views.
    data, classes = TrainingSet.of(dataset, settings)
    plan, categories, views = data.plan, data.categories, data.views

    # Fit the pair votes, and see whether they find held-out objects well enough.
    voter, trial = train_voter(data, settings)
    swept, varied = choose_sweep(data.examples, views, trial, settings.voting.sweep)

    # Fit the ranker in rounds. Each mines hard negatives from the last one's predictions.
    effort = budget.VARIED if varied else budget.RIGID
    configs = budget.refiner_configs(plan, effort, settings.ranking)
    sampler = budget.make_sampler(plan, effort, categories, views, configs, len(swept) > 0)
    ensembles = [mlp.new_ensemble(config, len(categories), seed) for config in configs]
    priors = probabilities.WITH_REFINERS if configs else probabilities.TEMPLATES_ONLY
    calibration, doubt, max_iou = priors.calibration, np.inf, choose_max_iou(plan)
    seen = validate(
        data,
        budget.RIGID,
        out_of_fold.search_votes,
        voter=shared(voter),
        size_ranges=data.size_ranges,
    )
    for number, (steps, searched) in enumerate(budget.rounds(effort)):
        samples = draw_samples(data, sampler, seen, calibration, doubt, seed, number)
        templates, refiners, ensembles = fit_stages(
            sampler, samples, ensembles, steps, seed, number
        )
        ranker = Ranker(categories, views, templates, refiners, (*priors.columns,), calibration)
        model = PairHoughModel(plan.shrink, voter, swept, ranker, max_iou)
        seen = validate(data, searched, out_of_fold.predict, model=shared(model))
        outcomes = out_of_fold.Outcomes.concatenate(seen.gather("outcomes"))
        calibration = probabilities.calibrate(
            outcomes.evidence, outcomes.found, outcomes.apart, priors
        )
        doubt = quality.level_of_doubt(outcomes, calibration)

    # The last out-of-fold predictions give the scores their meaning, and say how good the model is.
    coverage = out_of_fold.Coverage.concatenate(seen.gather("coverage"))
    ranker = replace(ranker, calibration=Calibration(calibration.weights, calibration.bias))
    measured = quality.measure(outcomes, coverage, calibration, len(categories))
    pictures = [picture for each in classes for picture in each.upright_pictures]
    labels = [each.category.label for each in classes for _ in each.upright_pictures]
    return replace(model, ranker=ranker, quality=measured), pictures, labels
