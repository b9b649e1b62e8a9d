"""The supervised detector."""

import numpy as np

from phm_dask.data.dataset import Dataset
from phm_dask.estimators.base import Estimator
from phm_dask.pairhough.model import PairHoughModel
lazy from phm_dask.graphs.pairhough import train


class PairHoughDetector(Estimator[PairHoughModel]):
    """Finds objects at any rotation, from boxes around a few of them.

    Parameters
    ----------
    config : path or dict, optional
        A YAML file of settings, which the other keywords override. ``phm settings`` lists them all.
    random_state : int, optional
        The seed of training.
    bands : int or sequence of int, optional
        The bands to read from multiband images, counted from 1.
    pretrained : bool, str or path, optional
        Whether to try a pretrained network; or its name on the Hugging Face hub, or its folder.
        This needs ``pip install 'phm_dask[pretrained]'``.
    features, codebook, pairs, voting, ranking, training : dict, optional
        Settings of training, by group, such as ``ranking={"effort": 0.5}``.
    search, tiles : dict, optional
        Settings that can also change after training, such as ``search={"min_size": 20}``.
    weak : dict, optional
        Settings of `HighOrderClassifier`, which must keep their defaults here.

    Attributes
    ----------
    model_ : PairHoughModel
        The fitted model. Its ``labels`` are the class names.
    examples_, example_labels_ : list of (height, width) arrays, and list of str
        Training objects, rotated so that their headings point right. They are not saved.

    Examples
    --------
    >>> from phm_dask import load_dataset
    >>> data = load_dataset("tests/stored/format-1/scenes/labels.csv")
    >>> detector = PairHoughDetector(ranking={"refine": False}).fit(data[:2], labels=["fish"])
    >>> detector.model_.labels
    ('fish',)
    """

    model_type = PairHoughModel
    examples_: list[np.ndarray]
    example_labels_: list[str]

    def _train(self, dataset: Dataset) -> PairHoughModel:
        model, self.examples_, self.example_labels_ = train(dataset, self.settings)
        return model
