"""What both estimators share: fitting, detection, scoring and saving.

Dask and pandas are imported where they are used, so that `predict` starts without them.
"""

import html
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from typing import ClassVar, Self

import numpy as np
lazy import pandas as pd

from phm_dask.data.dataset import Dataset
from phm_dask.data.detections import Detections
from phm_dask.data.thresholds import MinScore
from phm_dask.detection.model import Model
from phm_dask.errors import PhmError
from phm_dask.estimators.arguments import (
    check_image,
    checked_labels,
    checked_path,
    checked_score,
    checked_step,
    chosen_labels,
)
from phm_dask.estimators.collection_jobs import CollectionJobs
from phm_dask.estimators.parameters import Parameters
from phm_dask.files import images, paths
from phm_dask.graphs.tasks import Count, Detect
from phm_dask.settings import Settings
from phm_dask.settings.root import AFTER_TRAINING
from phm_dask.settings.unused import Kind, refuse_unused
from phm_dask.storage import store
from phm_dask.tiling import find_tiled
lazy from phm_dask.estimators.inputs import as_dataset, training_set
lazy from phm_dask.graphs.evaluation import ModelPredictor, run_evaluation
lazy from phm_dask.graphs.threads import one_thread
lazy from phm_dask.pictures.explaining import explanation_picture

type Data = Dataset | paths.PathLike | pd.DataFrame


ESTIMATORS: dict[str, type[Estimator]] = {}  # by the name of their model's class
_MAX_EXPLAINED_PIXELS = 2**26  # it is not tiled


class Estimator[ModelT: Model](Parameters, CollectionJobs):
    """A scikit-learn style estimator. A subclass gives ``model_type`` and ``_train``."""

    model_type: ClassVar[type]
    kind: ClassVar[Kind] = "detector"  # decides which settings it takes
    model_: ModelT
    trained_settings_: Settings

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        ESTIMATORS.setdefault(cls.model_type.__name__, cls)

    def fit(self, dataset: Data, labels: Sequence[str] | None = None) -> Self:
        """Train the model. The class's own docstring has an example.

        Parameters
        ----------
        dataset : Dataset, path or DataFrame, or a list of them
            Labelled images. A DataFrame has the columns of a CSV file of labels.
        labels : sequence of str, optional
            The classes to learn, by default all. Other objects count as background.

        Returns
        -------
        self
        """
        refuse_unused(self.settings, self.kind)
        return self._fit(training_set(dataset, checked_labels(labels)))

    def _fit(self, dataset: Dataset) -> Self:
        settings = self.settings
        import_module("scipy.linalg")  # its own BLAS can be limited only once it is loaded
        with one_thread():  # sums come out alike on every machine
            self.model_ = self._train(dataset)
        self.trained_settings_ = settings
        return self

    def _train(self, dataset: Dataset) -> ModelT:
        raise NotImplementedError

    def predict(self, image: images.ImageSource, min_score: MinScore = 0.5) -> Detections:
        """Detect in one image. A large image is tiled, and no scheduler is used.

        Parameters
        ----------
        image : path, URL, Pillow image, or (height, width) or (height, width, bands) array
            Colour is in RGB order.
        min_score : float, or dict of str to float
            The least probability of a detection, from 0 to 1. Classes that a dict omits keep 0.5.

        Returns
        -------
        Detections
            (n, 5) ``boxes``, with n ``labels`` and ``scores``, best first.

        Examples
        --------
        >>> from phm_dask import load_model
        >>> detector = load_model("tests/stored/format-1/default.zarr")
        >>> detector.predict("tests/stored/format-1/scenes/single-000.png").boxes.shape
        (1, 5)
        """
        check_image(image)
        task = self._task(Detect, min_score)
        return task.kept(find_tiled(task.model, image, task.settings, task.min_score.lowest))

    def _task[TaskT: (Detect, Count)](
        self,
        kind: type[TaskT],
        min_score: MinScore,
        labels: Sequence[str] | None = None,
        every: int = 1,
    ) -> TaskT:
        model, settings = self._model, self.detection_settings
        thresholds = checked_score(min_score, model.labels)
        only = chosen_labels(labels, model.labels)
        return kind(model, settings, thresholds, only, checked_step(every))

    def score(self, dataset: Data, y: object = None) -> float:
        """Return the leading figure of `evaluate`, from 0 to 1, for scikit-learn's searches.

        Parameters
        ----------
        dataset : Dataset, path or DataFrame
            Labelled images.
        y : ignored

        Returns
        -------
        float
            Mean AP50 by the comparison that suits the boxes, or without boxes top-1 accuracy.

        Examples
        --------
        >>> from phm_dask import load_model
        >>> detector = load_model("tests/stored/format-1/default.zarr")
        >>> detector.score("tests/stored/format-1/scenes/labels.csv") > 0.8
        True
        """
        predictor = ModelPredictor(self._model, self.detection_settings)
        return run_evaluation(predictor, as_dataset(dataset, "test")).score

    def explain(self, image: images.ImageSource, min_score: MinScore = 0.5) -> np.ndarray:
        """Draw why the model decided as it did. The parameters are those of `predict`.

        Returns
        -------
        (height, width, 3) uint8 array
            An RGB picture with a panel for each stage.
        """
        check_image(image)
        model, settings = self._model, self.detection_settings
        thresholds = checked_score(min_score, model.labels)
        decoded = images.read_image(image, settings.bands, colour=model.uses_colour)
        if decoded.grey.size > _MAX_EXPLAINED_PIXELS:
            raise PhmError(
                f"an explanation shows at most {_MAX_EXPLAINED_PIXELS:,} pixels: crop the image"
            )
        lowest = float(thresholds.of(model.labels).min())
        reasons = model.explain(decoded, settings.search, lowest)
        found = reasons.detections  # the picture shows those that reach its one threshold
        shown = found[thresholds.reached_by(found) | (found.scores < lowest)]
        reasons = replace(reasons, detections=shown)
        picture = images.read_rgb(image, settings.bands)
        return explanation_picture(picture, reasons, labels=model.labels, min_score=lowest)

    def save(self, path: paths.PathLike, overwrite: bool = False) -> None:
        """Save the model and its settings as a zarr group, on any fsspec file system."""
        path = checked_path("path", path)
        store.save_model(path, self._model, self.detection_settings, overwrite)

    def summary(self) -> dict[str, str]:
        """Return what training decided, and how good the model is."""
        return self._model.summary()

    @cached_property
    def detection_settings(self) -> Settings:
        """The settings of training, with the current values of those that can change after it."""
        self._require_model()
        current = {name: getattr(self.settings, name) for name in AFTER_TRAINING}
        return self.trained_settings_.model_copy(update=current)

    @property
    def _model(self) -> ModelT:
        self._require_model()
        return self.model_

    def _require_model(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise PhmError(f"this {type(self).__name__} has no model yet: call fit, or load_model")

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def _repr_html_(self) -> str:
        facts = self.summary() if self.__sklearn_is_fitted__() else {"model": "not fitted"}
        cell = '<{0} style="text-align: left">{1}</{0}>'.format
        rows = "".join(
            f"<tr>{cell('th', html.escape(name))}{cell('td', html.escape(fact))}</tr>"
            for name, fact in facts.items()
        )
        return f"<code>{html.escape(repr(self))}</code><table>{rows}</table>"
