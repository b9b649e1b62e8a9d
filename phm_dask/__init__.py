"""Find objects at any rotation and scale in large image collections."""

# Each name is imported on first use, so that the command line starts at once.
lazy from phm_dask.data.dataset import Dataset
lazy from phm_dask.data.detections import Detections
lazy from phm_dask.errors import PhmError
lazy from phm_dask.estimators.classifier import HighOrderClassifier, gram_matrix
lazy from phm_dask.estimators.detector import PairHoughDetector
lazy from phm_dask.estimators.evaluation import evaluate
lazy from phm_dask.estimators.loading import load_model
lazy from phm_dask.evaluation.result import Evaluation
lazy from phm_dask.features.extractors import get_extractor, register_extractor
lazy from phm_dask.features.keypoints import Keypoints
lazy from phm_dask.files.formats import (
    dataset_from_frame,
    load_dataset,
    read_detections,
    write_annotations,
)
lazy from phm_dask.graphs.cluster import cluster

__version__ = "0.2.0"
__all__ = [
    "Dataset",
    "Detections",
    "Evaluation",
    "HighOrderClassifier",
    "Keypoints",
    "PairHoughDetector",
    "PhmError",
    "cluster",
    "dataset_from_frame",
    "evaluate",
    "get_extractor",
    "gram_matrix",
    "load_dataset",
    "load_model",
    "read_detections",
    "register_extractor",
    "write_annotations",
]
