"""Labels and detections in the formats of labelling tools, one module a format."""

from phm_dask.files.formats.datasets import (
    dataset_from_frame,
    is_detections,
    load_dataset,
    read_contents,
    read_detections,
)
from phm_dask.files.formats.sources import list_images, list_sources
from phm_dask.files.formats.writing import EXPORT_FORMATS, check_output, write_annotations

__all__ = [
    "EXPORT_FORMATS",
    "check_output",
    "dataset_from_frame",
    "is_detections",
    "list_images",
    "list_sources",
    "load_dataset",
    "read_contents",
    "read_detections",
    "write_annotations",
]
