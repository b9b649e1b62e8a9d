"""The supervised detector."""

import numpy as np

from phm_dask.data.dataset import Dataset
from phm_dask.estimators.base import Estimator
from phm_dask.pairhough.model import PairHoughModel


class PairHoughDetector(Estimator):
    """Finds objects at any rotation and scale, from boxes around a few of them.

    After `fit`, ``examples_`` holds grey pictures of training objects, turned so that their
    headings point right, and ``example_labels_`` their classes. They are not saved with the model.
    """

    model_type = PairHoughModel
    model_: PairHoughModel
    examples_: list[np.ndarray]
    example_labels_: list[str]

    def _train(self, dataset: Dataset) -> PairHoughModel:
        from phm_dask.graphs.pairhough.ranker import train_ranker
        from phm_dask.graphs.pairhough.scenes import Material
        from phm_dask.graphs.pairhough.voter import train_voter

        material, studies = Material.of(dataset, self.settings)
        self.examples_ = [picture for study in studies for picture in study.portraits]
        self.example_labels_ = [study.category.label for study in studies for _ in study.portraits]
        return train_ranker(material, *train_voter(material, self.settings), self.settings)
