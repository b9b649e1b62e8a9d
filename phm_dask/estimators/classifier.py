"""The estimator that learns from image labels alone, and its kernel as a function."""

import logging
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from phm_dask.data.dataset import Dataset
from phm_dask.errors import PhmError
from phm_dask.estimators.base import Estimator
from phm_dask.files import paths
from phm_dask.files.images import ImageSource, read_image
from phm_dask.graphs.tasks import Classify
from phm_dask.highorder.model import HighOrderModel

if TYPE_CHECKING:
    import dask.array as da
    import dask.dataframe as dd

    from phm_dask.estimators.detector import PairHoughDetector
    from phm_dask.graphs.writing import Report


class HighOrderClassifier(Estimator):
    """Categorises images and localises objects, knowing only which labels each image has."""

    model_type = HighOrderModel
    model_: HighOrderModel

    def _train(self, dataset: Dataset) -> HighOrderModel:
        from phm_dask.graphs.highorder import train

        return train(dataset, self.settings)

    def scores(self, image: ImageSource) -> dict[str, float]:
        """Return the probability of each class in one path or array. No scheduler is used."""
        model, bands = self._model, self.detection_settings.bands
        chances = model.classify(read_image(image, bands, colour=model.uses_colour))
        return dict(zip(self.model_.labels, chances.tolist(), strict=True))

    def classify(self, images: Any) -> "dd.DataFrame":
        """Score files, folders, globs, URLs or a data set, as a lazy table of image,label,score."""
        return self._table(Classify, images)

    def classify_to(
        self, images: Any, path: paths.PathLike, *, overwrite: bool = False
    ) -> "Report":
        """Classify and write the table, as ``phm classify`` does. Parquet streams, and resumes."""
        from phm_dask.graphs.writing import write_scores

        task = Classify(self._model, self.detection_settings)
        return write_scores(task, images, paths.absolute(path), overwrite)

    def then_detector(self, dataset: Dataset | paths.PathLike) -> "PairHoughDetector":
        """Localise the labelled classes in a data set, and train a detector on those windows."""
        from phm_dask.estimators.detector import PairHoughDetector
        from phm_dask.estimators.inputs import training_set
        from phm_dask.graphs.highorder import localised

        boxed = localised(training_set(dataset, None), self._model, self.detection_settings)
        if not boxed.labels:
            raise PhmError("the weak model localised nothing, so no detector can learn from it")
        count = sum(len(item.objects) for item in boxed)
        logging.getLogger("phm_dask").info("Training a detector on %d model-labelled boxes", count)
        return PairHoughDetector(**self.get_params()).fit(boxed)


def gram_matrix(
    images: Any, others: Any = None, *, by_order: bool = False, **settings: Any
) -> "da.Array":
    """Return the high-order kernel between every two images, as a lazy float32 Dask array.

    Collections are folders, globs, data sets, or lists of paths and arrays. The codebook is fitted
    to the columns, which are ``others`` if given. So ``gram_matrix(train)`` and
    ``gram_matrix(test, train)`` suit ``fit`` and ``predict`` of scikit-learn's precomputed kernels.

    ``by_order`` gives (orders, rows, columns) in place of the combined kernel. ``settings`` are the
    keywords of `HighOrderClassifier`, such as ``weak={"order": 2}``.
    """
    from phm_dask.graphs.gram import Blocks, gram_array
    from phm_dask.graphs.patches import fit_encoder

    chosen = HighOrderClassifier(**settings).settings
    rows, columns = _listed(images), None if others is None else _listed(others)
    encoder = fit_encoder(columns or rows, chosen)
    across = Blocks.of(columns, encoder, chosen) if columns else None
    return gram_array(Blocks.of(rows, encoder, chosen), across, chosen.weak, by_order)


def _listed(collection: Any) -> list[ImageSource]:
    """List images in order. Repeats stay, so that rows line up with the caller's labels."""
    from phm_dask.files.formats import list_images

    if isinstance(collection, np.ndarray) and collection.ndim == 2:
        raise PhmError("a Gram matrix compares several images: give a list of arrays, not one")
    sources = [collection] if isinstance(collection, str | os.PathLike | Dataset) else collection
    images: list[ImageSource] = []
    for source in sources:
        images += [source] if isinstance(source, np.ndarray) else list_images(source)
    if not images:
        raise PhmError("a Gram matrix needs at least one image")
    return images
