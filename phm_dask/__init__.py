"""Find objects at any rotation and scale in large image collections."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from phm_dask.data.dataset import Dataset as Dataset
    from phm_dask.data.detections import Detections as Detections
    from phm_dask.errors import PhmError as PhmError
    from phm_dask.estimators.classifier import HighOrderClassifier as HighOrderClassifier
    from phm_dask.estimators.classifier import gram_matrix as gram_matrix
    from phm_dask.estimators.detector import PairHoughDetector as PairHoughDetector
    from phm_dask.estimators.evaluation import evaluate as evaluate
    from phm_dask.estimators.loading import load_model as load_model
    from phm_dask.evaluation.result import Evaluation as Evaluation
    from phm_dask.features.extractors import get_extractor as get_extractor
    from phm_dask.features.extractors import register_extractor as register_extractor
    from phm_dask.features.keypoints import Keypoints as Keypoints
    from phm_dask.files.formats import dataset_from_frame as dataset_from_frame
    from phm_dask.files.formats import load_dataset as load_dataset
    from phm_dask.files.formats import read_detections as read_detections
    from phm_dask.files.formats import write_annotations as write_annotations
    from phm_dask.graphs.cluster import cluster as cluster

__version__ = "0.2.0"

# Each name is imported on first use, so that the command line starts at once.
_HOMES = {
    "Dataset": "data.dataset",
    "Detections": "data.detections",
    "Evaluation": "evaluation.result",
    "HighOrderClassifier": "estimators.classifier",
    "Keypoints": "features.keypoints",
    "PairHoughDetector": "estimators.detector",
    "PhmError": "errors",
    "cluster": "graphs.cluster",
    "dataset_from_frame": "files.formats",
    "evaluate": "estimators.evaluation",
    "get_extractor": "features.extractors",
    "gram_matrix": "estimators.classifier",
    "load_dataset": "files.formats",
    "load_model": "estimators.loading",
    "read_detections": "files.formats",
    "register_extractor": "features.extractors",
    "write_annotations": "files.formats",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
