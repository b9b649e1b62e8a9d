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
        from phm_dask.graphs.pairhough import train

        model, self.examples_, self.example_labels_ = train(dataset, self.settings)
        return model
