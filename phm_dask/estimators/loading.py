"""Opening a saved model as the estimator that made it."""

from importlib import import_module
from typing import cast

from phm_dask.estimators.arguments import checked_path
from phm_dask.estimators.base import ESTIMATORS
from phm_dask.estimators.parameters import checked_layer, dotted
from phm_dask.files import paths
from phm_dask.files.config import Layer, changed_after_training
from phm_dask.storage import store
lazy from phm_dask.estimators.classifier import HighOrderClassifier
lazy from phm_dask.estimators.detector import PairHoughDetector

# Only the method that the model needs is imported.
_MODULES = {"PairHoughModel": "detector", "HighOrderModel": "classifier"}


def load_model(
    path: paths.PathLike, *layers: Layer, config: Layer = None, **changes: object
) -> PairHoughDetector | HighOrderClassifier:
    """Load a saved model as the estimator that made it. No code from the model is run.

    Parameters
    ----------
    path : path or URL
        What `save` or ``phm train`` wrote.
    config : path or dict, optional
        A YAML file, for the settings that can change after training.
    *layers : path or dict
        More of those settings, which override ``config``.
    **changes
        Keywords such as ``search={"max_size": 300}``, which override both.

    Returns
    -------
    PairHoughDetector or HighOrderClassifier

    Examples
    --------
    >>> detector = load_model("tests/stored/format-1/default.zarr", search={"max_size": 200})
    >>> type(detector).__name__, detector.settings.search.max_size
    ('PairHoughDetector', 200.0)
    """
    stored = store.open_model(checked_path("the model", path))
    if stored.kind in _MODULES:
        import_module(f"phm_dask.estimators.{_MODULES[stored.kind]}")
    if stored.kind not in ESTIMATORS:
        raise store.from_newer_release(stored.path)
    model, trained = stored.read()
    given = map(checked_layer, (config, *layers))
    settings = changed_after_training(trained, *given, dotted(changes))
    estimator = ESTIMATORS[stored.kind]._from_settings(settings)
    estimator.model_, estimator.trained_settings_ = model, settings
    return cast("PairHoughDetector | HighOrderClassifier", estimator)
