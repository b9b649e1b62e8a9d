"""What both estimators share: settings, fitting, detection and storage.

Dask and pandas are imported where they are used, so that `predict` starts without them.
"""

import html
from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from phm_dask.data.dataset import Dataset
from phm_dask.data.detections import Detections
from phm_dask.errors import PhmError
from phm_dask.files import images, paths
from phm_dask.files.config import Layer, changed_after_training, load_settings
from phm_dask.graphs.tasks import Detect, Task, check_min_score
from phm_dask.settings import Settings
from phm_dask.settings.root import AFTER_TRAINING
from phm_dask.storage import store
from phm_dask.tiling import find_tiled

if TYPE_CHECKING:
    import dask.dataframe as dd

    from phm_dask.graphs.report import Report

_PARAMETERS = ("config", *Settings.model_fields)
_MAX_EXPLAINED_PIXELS = 2**26  # it is not tiled
_MODULES = {"PairHoughModel": "detector", "HighOrderModel": "classifier"}
_ESTIMATORS: dict[str, type["Estimator"]] = {}  # by the name of their model's class


class Estimator:
    """A scikit-learn style estimator. A subclass gives ``model_type`` and ``_train``.

    ``config`` is a YAML file of settings. The other keywords override it: ``random_state``,
    ``bands``, and a dictionary for each group, such as ``search={"min_size": 20}``.
    """

    model_type: ClassVar[type[Any]]
    model_: Any
    trained_settings_: Settings

    def __init_subclass__(cls) -> None:
        _ESTIMATORS.setdefault(cls.model_type.__name__, cls)

    def __init__(self, *, config: Layer = None, **settings: Any) -> None:
        self.__dict__.update(dict.fromkeys(_PARAMETERS))
        self.set_params(config=config, **settings)

    def __setattr__(self, name: str, value: Any) -> None:
        self.__dict__.pop("settings", None)  # the cached ones may be out of date now
        super().__setattr__(name, value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _PARAMETERS}

    def set_params(self, **params: Any) -> Self:
        """Set keywords of the constructor, or single settings such as ``search__min_size``."""
        for name, value in params.items():
            group, _, key = name.partition("__")
            if group not in _PARAMETERS:
                load_settings({name.replace("__", "."): value})  # raises, and suggests a name
                raise PhmError(f"write the keyword {name} as {name.replace('.', '__')}")
            setattr(self, group, {**dict(getattr(self, group) or {}), key: value} if key else value)
        return self

    @cached_property
    def settings(self) -> Settings:
        """The settings that the parameters add up to."""
        given = {name: value for name, value in self.get_params().items() if value is not None}
        return load_settings(given.pop("config", None), given)

    def fit(self, dataset: Dataset | paths.PathLike, labels: Sequence[str] | None = None) -> Self:
        """Train on a data set or its path. Objects outside ``labels`` count as background."""
        from phm_dask.estimators.inputs import training_set
        from phm_dask.graphs.threads import one_thread

        settings = self.settings
        dataset = training_set(dataset, labels)
        import_module("scipy.linalg")  # its own BLAS can be limited only once it is loaded
        with one_thread():  # sums come out alike on every machine
            self.model_ = self._train(dataset)
        self.trained_settings_ = settings
        return self

    def _train(self, dataset: Dataset) -> Any:
        raise NotImplementedError

    def predict(self, image: images.ImageSource, min_score: float = 0.5) -> Detections:
        """Detect in one path or array, best first. A large image is tiled. No scheduler is used."""
        check_min_score(min_score)
        return find_tiled(self._model, image, self.detection_settings, min_score)

    def detect(self, sources: Any, min_score: float = 0.5) -> "dd.DataFrame":
        """Detect in files, folders, globs, URLs or a data set, as a lazy native table."""
        return self._table(Detect, sources, min_score=min_score)

    def detect_to(
        self,
        sources: Any,
        path: paths.PathLike,
        *,
        min_score: float = 0.5,
        format: str | None = None,
        overlays: paths.PathLike | None = None,
        overwrite: bool = False,
    ) -> "Report":
        """Detect and write the results, as ``phm detect`` does. Parquet streams, and resumes."""
        from phm_dask.graphs.writing import write_detections

        task = Detect(self._model, self.detection_settings, min_score)
        folder = None if overlays is None else paths.absolute(overlays)
        return write_detections(task, sources, paths.absolute(path), format, folder, overwrite)

    def _table(self, kind: type[Task], sources: Any, **options: Any) -> "dd.DataFrame":
        from phm_dask.files.formats import list_images
        from phm_dask.graphs.batches import table

        return table(kind(self._model, self.detection_settings, **options), list_images(sources))

    def explain(self, image: images.ImageSource, min_score: float = 0.5) -> np.ndarray:
        """Return an RGB picture of why the model decided as it did."""
        from phm_dask.pictures.explaining import explanation_picture

        model, settings = self._model, self.detection_settings
        decoded = images.read_image(image, settings.bands, colour=model.uses_colour)
        if decoded.grey.size > _MAX_EXPLAINED_PIXELS:
            raise PhmError(
                f"an explanation shows at most {_MAX_EXPLAINED_PIXELS:,} pixels: crop the image"
            )
        picture, reasons = (
            images.read_rgb(image, settings.bands),
            model.explain(decoded, settings.search, min_score),
        )
        return explanation_picture(picture, reasons, labels=model.labels, min_score=min_score)

    def save(self, path: paths.PathLike, overwrite: bool = False) -> None:
        """Save the model and its settings as a zarr group, on any fsspec file system."""
        store.save_model(paths.absolute(path), self._model, self.detection_settings, overwrite)

    @property
    def detection_settings(self) -> Settings:
        """The settings of training, with the current values of those that can change after it."""
        self._require_model()
        current = {name: getattr(self.settings, name) for name in AFTER_TRAINING}
        return self.trained_settings_.model_copy(update=current)

    @property
    def _model(self) -> Any:
        self._require_model()
        return self.model_

    def _require_model(self) -> None:
        if not hasattr(self, "model_"):
            raise PhmError(f"this {type(self).__name__} has no model yet: call fit, or load_model")

    def summary(self) -> dict[str, str]:
        """What training decided, and how good the model is."""
        return self._model.summary()

    def __repr__(self) -> str:
        given = (f"{k}={v!r}" for k, v in self.get_params().items() if v is not None)
        return paths.redact(f"{type(self).__name__}({', '.join(given)})")

    def _repr_html_(self) -> str:
        facts = self.summary() if hasattr(self, "model_") else {"model": "not fitted"}
        cell = '<{0} style="text-align: left">{1}</{0}>'.format
        rows = "".join(
            f"<tr>{cell('th', html.escape(name))}{cell('td', html.escape(fact))}</tr>"
            for name, fact in facts.items()
        )
        return f"<code>{html.escape(repr(self))}</code><table>{rows}</table>"


def load_model(path: paths.PathLike, *layers: Layer, config: Layer = None, **changes: Any) -> Any:
    """Load a saved model as the estimator that made it. No code from the model is run.

    A ``config`` file, dictionaries, and keywords such as ``search={"max_size": 300}`` change how
    it detects, in that order.
    """
    stored = store.open_model(paths.absolute(path))
    if stored.kind in _MODULES:
        import_module(f"phm_dask.estimators.{_MODULES[stored.kind]}")
    if stored.kind not in _ESTIMATORS:
        raise store.from_newer_release(stored.path)
    kind = _ESTIMATORS[stored.kind]
    model, trained = stored.read()
    changes = {name.replace("__", "."): value for name, value in changes.items()}
    settings = changed_after_training(trained, config, *layers, changes)
    estimator = kind(**settings.model_dump(exclude_defaults=True))
    estimator.model_, estimator.trained_settings_ = model, settings
    return estimator
