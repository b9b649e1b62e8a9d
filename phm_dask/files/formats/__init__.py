"""Reading and writing labels and detections.

- `datasets`, `sources` and `writing` are the ways in; `merging` joins several data sets.
- `loading` finds what a path holds, by `folders`, `members`, `lists` and `splits`, and `readers`
  gives each file to its format.
- `external` has the formats of other tools, and `table` the native table and its CSV relatives.
- A reader takes a `documents.Document`, locates images with a `finder.Finder`, and returns
  `marks.Entry` records. A writer takes an `exports.Export`.
"""

from phm_dask.files.formats.datasets import (
    dataset_from_frame,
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
    "list_images",
    "list_sources",
    "load_dataset",
    "read_contents",
    "read_detections",
    "write_annotations",
]
