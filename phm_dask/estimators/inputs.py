"""Checks of a training set, made before any heavy work."""

import difflib
from collections.abc import Sequence

import numpy as np

from phm_dask.data.dataset import Dataset, LabelledImage
from phm_dask.errors import PhmError
from phm_dask.files import paths
from phm_dask.files.formats import load_dataset
from phm_dask.files.missing import require_images
from phm_dask.graphs.presence import require_visible


def training_set(source: Dataset | paths.PathLike, labels: Sequence[str] | None) -> Dataset:
    """Load a data set if need be, keep the wanted classes, and name every missing image."""
    dataset = source if isinstance(source, Dataset) else load_dataset(source)
    dataset = chosen_classes(dataset, labels)
    if not dataset.labels:
        raise PhmError("there is nothing to learn from: the data set has no labelled object")
    require_images(dataset)
    require_visible(*(item.image for item in dataset))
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
