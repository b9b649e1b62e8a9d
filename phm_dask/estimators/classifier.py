"""The estimator that learns from image labels alone, and its kernel as a function."""

import logging
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
lazy import dask.array as da
lazy import dask.dataframe as dd

from phm_dask.data.dataset import Dataset
from phm_dask.data.image import Source
from phm_dask.errors import PhmError
from phm_dask.estimators.arguments import check_image, checked_path
from phm_dask.estimators.base import Estimator
from phm_dask.estimators.parameters import checked_layer, dotted
from phm_dask.files import paths
from phm_dask.files.config import Layer, load_settings
from phm_dask.files.images import ImageSource, read_image
from phm_dask.graphs.tasks import Classify
from phm_dask.highorder.model import HighOrderModel
from phm_dask.settings import Settings
from phm_dask.settings.root import DETECTOR_NETWORK
from phm_dask.settings.unused import refuse_unused
lazy from phm_dask.estimators.base import Data
lazy from phm_dask.estimators.detector import PairHoughDetector
lazy from phm_dask.estimators.inputs import training_set
lazy from phm_dask.files.formats import list_sources
lazy from phm_dask.files.formats.sources import Sources
lazy from phm_dask.files.networks import load_network
lazy from phm_dask.graphs.batches import table
lazy from phm_dask.graphs.gram import Blocks, gram_array
lazy from phm_dask.graphs.highorder import localised, train
lazy from phm_dask.graphs.patches import fit_encoder
lazy from phm_dask.graphs.report import Report
lazy from phm_dask.graphs.writing import write_scores


class HighOrderClassifier(Estimator[HighOrderModel]):
    """Categorises images and localises objects, knowing only which labels each image has.

    It takes the keywords of `PairHoughDetector`, with these differences.

    Parameters
    ----------
    weak : dict, optional
        Settings of the kernel, its SVM and the windows, such as ``weak={"order": 2}``.
    codebook, pairs, voting, ranking, training : dict, optional
        Settings of a detector, which must keep their defaults here: give them to `then_detector`.

    Attributes
    ----------
    model_ : HighOrderModel
        The fitted model. Its ``labels`` are the class names.

    Examples
    --------
    >>> stripes = np.kron(np.arange(12) % 2, np.full((96, 8), 255)).astype(np.uint8)
    >>> data = Dataset.from_arrays([stripes, stripes.T] * 3, None, ["bars", "rows"] * 3)
    >>> classifier = HighOrderClassifier(weak={"words": 8, "invariance": "translation"}).fit(data)
    >>> classifier.score(data)
    1.0
    """

    model_type = HighOrderModel
    kind = "weak"

    def _train(self, dataset: Dataset) -> HighOrderModel:
        return train(dataset, self.settings)

    def scores(self, image: ImageSource) -> dict[str, float]:
        """Score one image for each class. No scheduler is used.

        Parameters
        ----------
        image : path, URL, Pillow image, or (height, width) or (height, width, bands) array

        Returns
        -------
        dict of str to float
            The probability that the image holds each class.

        Examples
        --------
        >>> from phm_dask import load_model
        >>> classifier = load_model("tests/stored/format-1/weak.zarr")
        >>> scores = classifier.scores("tests/stored/format-1/scenes/single-000.png")
        >>> tuple(scores) == classifier.model_.labels
        True
        """
        check_image(image)
        model, bands = self._model, self.detection_settings.bands
        chances = model.classify(read_image(image, bands, colour=model.uses_colour))
        return dict(zip(model.labels, chances.tolist(), strict=True))

    def classify(self, images: Sources) -> dd.DataFrame:
        """Score many images, lazily.

        Parameters
        ----------
        images : path, folder, glob, URL, Dataset or array, or a list of them

        Returns
        -------
        dask.dataframe.DataFrame
            A row of image, label and score for each image and class.
        """
        return table(Classify(self._model, self.detection_settings), list_sources(images))

    def classify_to(
        self, images: Sources, path: paths.PathLike, *, overwrite: bool = False
    ) -> Report:
        """Write the table of `classify`, as ``phm classify`` does. Parquet streams, and resumes."""
        task = Classify(self._model, self.detection_settings)
        return write_scores(task, images, checked_path("path", path), overwrite)

    def then_detector(
        self, dataset: Data, *, config: Layer = None, **settings: object
    ) -> PairHoughDetector:
        """Localise the labelled classes in a data set, and train a detector on those windows.

        Parameters
        ----------
        dataset : Dataset, path or DataFrame
            Images with labels. Their boxes are not used.
        config : path or dict, optional
            A YAML file of the detector's settings.
        **settings
            Keywords of `PairHoughDetector`, such as ``ranking={"effort": 0.5}``. The detector
            starts from the settings that both methods share.

        Returns
        -------
        PairHoughDetector
        """
        shared = self.detection_settings.model_dump(exclude={"weak"})
        own = load_settings(shared, checked_layer(config), dotted(settings))
        refuse_unused(own, "detector")  # before the work
        boxed = localised(training_set(dataset, None), self._model, self.detection_settings)
        if not boxed.labels:
            raise PhmError("the weak model localised nothing, so no detector can learn from it")
        count = sum(len(item.objects) for item in boxed)
        logging.getLogger("phm_dask").info("Training a detector on %d model-labelled boxes", count)
        return PairHoughDetector._from_settings(own).fit(boxed)


def train_weak_then_detector(dataset: Dataset, settings: Settings) -> PairHoughDetector:
    """Train a weak model and then its detector, from settings that either of them may use."""
    refuse_unused(settings, ["weak", "detector"])
    if name := settings.network(DETECTOR_NETWORK):
        load_network(name)  # it may fail. Only the detector needs it, since it moves no window.
    weak = HighOrderClassifier(config=settings, pretrained=False)._fit(training_set(dataset, None))
    return weak.then_detector(dataset, pretrained=settings.pretrained)


def gram_matrix(
    images: Sources, others: Sources | None = None, *, by_order: bool = False, **settings: Any
) -> da.Array:
    """Compute the high-order kernel between every two images, lazily.

    ``gram_matrix(train)`` and ``gram_matrix(test, train)`` suit ``fit`` and ``predict`` of
    scikit-learn's precomputed kernels.

    Parameters
    ----------
    images : folder, glob, Dataset, or list of paths and arrays
        The rows.
    others : the same, optional
        The columns, by default ``images``. The codebook is fitted to the columns.
    by_order : bool
        Whether to give each order apart, in place of the combined kernel.
    **settings
        Keywords of `HighOrderClassifier`, such as ``weak={"order": 2}``.

    Returns
    -------
    (rows, columns) or (orders, rows, columns) float32 dask.array.Array

    Examples
    --------
    >>> gram_matrix("tests/stored/format-1/scenes/*.png", weak={"words": 20}).shape
    (5, 5)
    """
    chosen = HighOrderClassifier(**settings).settings
    refuse_unused(chosen, "weak")
    if chosen.pretrained:
        raise PhmError("setting pretrained has no effect on a Gram matrix")
    rows, columns = _listed(images), None if others is None else _listed(others)
    encoder = fit_encoder(columns or rows, chosen)
    across = Blocks.of(columns, encoder, chosen) if columns else None
    return gram_array(Blocks.of(rows, encoder, chosen), across, chosen.weak, by_order)


def _listed(collection: Sources) -> list[Source]:
    """List images in order. Repeats stay, so that rows line up with the caller's labels."""
    if isinstance(collection, np.ndarray) and collection.ndim == 2:
        raise PhmError("a Gram matrix compares several images: give a list of arrays, not one")
    if isinstance(collection, Dataset):
        images = [item.image for item in collection]
    elif isinstance(collection, str | os.PathLike) or not isinstance(collection, Iterable):
        images = list_sources(collection)
    else:
        images = [image for source in collection for image in list_sources(source)]
    if not images:
        raise PhmError("a Gram matrix needs at least one image")
    return images
