"""Checks of a training set, made before any heavy work."""

import difflib
from collections.abc import Sequence

import numpy as np

from phm_dask.errors import PhmError
from phm_dask.files import paths
from phm_dask.geometry.dataset import Dataset, LabelledImage
from phm_dask.graphs.presence import require_images


def training_set(source: Dataset | paths.PathLike, labels: Sequence[str] | None) -> Dataset:
    """Load a data set if need be, keep the wanted classes, and name every missing image."""
    from phm_dask.files.formats import load_dataset

    dataset = source if isinstance(source, Dataset) else load_dataset(source)
    if labels is not None:
        dataset = _only(dataset, [labels] if isinstance(labels, str) else list(labels))
    if not dataset.labels:
        raise PhmError("there is nothing to learn from: the data set has no labelled object")
    require_images([item.image for item in dataset])
    return dataset


def _only(dataset: Dataset, labels: list[str]) -> Dataset:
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
