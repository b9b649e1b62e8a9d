"""Checks of a training set, made before any heavy work."""

import difflib
from collections.abc import Sequence

import numpy as np

from phm_dask.data.dataset import Dataset, LabelledImage
from phm_dask.errors import PhmError
from phm_dask.files.formats import load_dataset
from phm_dask.files.formats.marks import require_all_labels
from phm_dask.files.formats.splits import Split
from phm_dask.files.missing import require_images
from phm_dask.graphs.presence import require_visible
lazy from phm_dask.files.formats.datasets import Data


def as_dataset(source: Data, split: Split = "train") -> Dataset:
    """Return the labelled images that a data set, a path, a table or a list stands for."""
    dataset = load_dataset(source, split)
    require_all_labels(dataset)
    return dataset


def training_set(source: Data, labels: Sequence[str] | None) -> Dataset:
    """Load a data set if need be, keep the wanted classes, and name every missing image."""
    dataset = load_dataset(source, "train")
    require_images(dataset, "`phm train --skip-missing` goes on without them")
    require_all_labels(dataset)
    dataset = chosen_classes(dataset, labels)
    if not dataset.labels:
        raise PhmError("there is nothing to learn from: the data set has no labelled object")
    require_visible(*(item.image for item in dataset if isinstance(item.image, str)))
    return dataset


def chosen_classes(dataset: Dataset, labels: Sequence[str] | None) -> Dataset:
    """Keep every image, and the objects of these classes. The others become background."""
    if labels is None:
        return dataset
    labels = [labels] if isinstance(labels, str) else list(labels)
    known = dataset.labels
    for label in labels:
        if label not in known:
            close = difflib.get_close_matches(label, known, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"it has {', '.join(known)}"
            raise PhmError(f"the data set has no label {label!r}; {hint}")
    kept = (
        LabelledImage(item.image, item.objects[np.isin(item.objects.labels, labels)])
        for item in dataset
    )
    return Dataset(tuple(kept))
