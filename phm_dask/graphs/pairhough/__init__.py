"""The graphs that train a Pair Hough model. `train` reads from the first stage to the last."""

from dataclasses import replace

import numpy as np

from phm_dask.data.dataset import Dataset
from phm_dask.files.networks import load_network
from phm_dask.graphs.pairhough.calibration import calibrated
from phm_dask.graphs.pairhough.pretrained import with_network
from phm_dask.graphs.pairhough.proposals import start_dense_voter, train_voter
from phm_dask.graphs.pairhough.ranking import RankerTraining
from phm_dask.graphs.pairhough.training_set import TrainingSet
from phm_dask.pairhough.model import PairHoughModel
from phm_dask.pairhough.training.ranking.budget import FIRST_ROUND, RIGID, VARIED, is_varied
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

    # Fit the sources of proposals. The dense votes take longest, and go on in the background.
    dense = start_dense_voter(data, RIGID, settings)
    voter = train_voter(data, settings)

    # Fit the ranker to the pair votes' false positives, and see how it does on held-out objects.
    ranking = RankerTraining.start(data, voter, None, RIGID, settings).fit(FIRST_ROUND)
    ranking = replace(ranking, dense=dense()).mine()
    if is_varied(ranking.quality):  # then larger networks, trained for longer, are worth it
        dense = start_dense_voter(data, VARIED, settings)
        ranking = (
            RankerTraining.start(data, voter, dense(), VARIED, settings).fit(FIRST_ROUND).mine()
        )

    # Fit it again, to its own hard negatives. Held-out objects then calibrate the scores.
    model = calibrated(ranking.fit(1.0))
    if network:
        model = with_network(model, data, network, settings.random_state)

    pictures = [picture for each in classes for picture in each.upright_pictures]
    return model, pictures, [each.category.label for each in classes for _ in each.upright_pictures]
