"""What both estimators share: settings, fitting, detection and storage.

Dask and pandas are imported where they are used, so that `predict` starts without them.
"""

import html
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, Self

from phm_dask.errors import PhmError
from phm_dask.files import paths, store
from phm_dask.geometry.dataset import Dataset
from phm_dask.settings import Settings, changed_after_training, load_settings
from phm_dask.settings.root import AFTER_TRAINING

if TYPE_CHECKING:
    from collections.abc import Sequence

_PARAMETERS = ("config", *Settings.model_fields)
_MODULES = {"PairHoughModel": "detector", "HighOrderModel": "classifier"}
_ESTIMATORS: dict[str, type["Estimator"]] = {}  # by the name of their model's class


class Estimator:
    """A scikit-learn style estimator. A subclass gives ``model_type`` and ``_train``.

    ``config`` is a YAML file of settings. The other keywords override it: ``random_state``,
    ``bands``, and a dictionary for each group, such as ``search={"min_size": 20}``.
    """

    model_type: ClassVar[type]
    model_: Any
    trained_settings_: Settings

    def __init_subclass__(cls) -> None:
        _ESTIMATORS.setdefault(cls.model_type.__name__, cls)

    def __init__(self, *, config: Any = None, **settings: Any) -> None:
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

    def fit(self, dataset: Dataset | paths.PathLike, labels: "Sequence[str] | None" = None) -> Self:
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


def load_model(path: paths.PathLike, *, config: Any = None, **changes: Any) -> Any:
    """Load a saved model as the estimator that made it. No code from the model is run.

    ``config`` and keywords such as ``search={"max_size": 300}`` change how it detects.
    """
    stored = store.open_model(paths.absolute(path))
    if stored.kind in _MODULES:
        import_module(f"phm_dask.estimators.{_MODULES[stored.kind]}")
    if stored.kind not in _ESTIMATORS:
        raise store.from_newer_release(stored.path)
    kind = _ESTIMATORS[stored.kind]
    model, trained = stored.read(kind.model_type)
    changes = {name.replace("__", "."): value for name, value in changes.items()}
    settings = changed_after_training(trained, config, changes)
    estimator = kind(**settings.model_dump(exclude_defaults=True))
    estimator.model_, estimator.trained_settings_ = model, settings
    return estimator
