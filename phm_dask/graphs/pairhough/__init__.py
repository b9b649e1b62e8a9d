"""The graphs that train a Pair Hough model. `train` reads from the first stage to the last."""

from dataclasses import replace

import numpy as np

from phm_dask.data.dataset import Dataset
from phm_dask.files.networks import load_network
from phm_dask.graphs.pairhough.calibration import calibrated
from phm_dask.graphs.pairhough.dense import DenseTraining
from phm_dask.graphs.pairhough.pretrained import with_network
from phm_dask.graphs.pairhough.ranking import RankerTraining
from phm_dask.graphs.pairhough.training_set import TrainingSet
from phm_dask.graphs.pairhough.voting import train_voter
from phm_dask.pairhough.model import PairHoughModel
from phm_dask.pairhough.proposals.voter import Voter
from phm_dask.pairhough.training.ranking.budget import FIRST_ROUND, RIGID, VARIED, Budget, is_varied
from phm_dask.settings import Settings
from phm_dask.settings.root import DETECTOR_NETWORK


def train(
    dataset: Dataset, settings: Settings
) -> tuple[PairHoughModel, list[np.ndarray], list[str]]:
    """Return the model, and pictures of its examples as aligned, with their labels."""
    name = settings.network(DETECTOR_NETWORK)
    network = load_network(name) if name else None  # before the work, since it may fail

    # Read the scenes, and find each class's headings, symmetry and views.
    data, classes = TrainingSet.of(dataset, settings)

    # Fit the sources of proposals: pair votes, and meanwhile dense votes.
    is_dense = settings.voting.casts_dense_votes(settings.ranking)
    dense = DenseTraining(data, RIGID, settings) if is_dense else None
    voter = train_voter(data, settings)

    # Fit the ranker to their false positives, and see how it does on held-out objects.
    ranking = _first_round(data, voter, dense, RIGID, settings)
    if is_varied(ranking.quality):  # then larger networks, trained for longer, are worth it
        dense = DenseTraining(data, VARIED, settings) if is_dense else None
        ranking = _first_round(data, voter, dense, VARIED, settings)

    # Fit it again, to its own hard negatives. Held-out objects then calibrate the scores.
    model = calibrated(ranking.fit(1.0))
    if network:
        model = with_network(model, data, network, settings.random_state)

    pictures = [picture for each in classes for picture in each.upright_pictures]
    return model, pictures, [each.category.label for each in classes for _ in each.upright_pictures]


def _first_round(
    data: TrainingSet, voter: Voter, dense: DenseTraining | None, budget: Budget, settings: Settings
) -> RankerTraining:
    draft = dense.draft() if dense else None
    ranking = RankerTraining.start(data, voter, draft, budget, settings).fit(FIRST_ROUND)
    return replace(ranking, dense=dense.finished() if dense else None).mine()
