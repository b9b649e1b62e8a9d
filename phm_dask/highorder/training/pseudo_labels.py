"""A weak model's windows as ground truth, on which a detector can be trained."""

from collections.abc import Sequence

import numpy as np

from phm_dask.data.dataset import Dataset, LabelledImage, Objects
from phm_dask.data.detections import Detections


def pseudo_labelled(
    dataset: Dataset, found: Sequence[Detections], labels: Sequence[str]
) -> Dataset:
    """Replace each image's objects by the windows found for the labels that the image has.

    A window is kept if it is likelier right than wrong, or is the best of its image and better
    than most such. An image in which some label gets no window is left out.
    """
    floors, kept = {}, []
    for label in labels:
        best = [own.scores[own.labels == label].max() for own in found if label in own.labels]
        floors[label] = np.median(best or [1.0])
    for item, windows in zip(dataset, found, strict=True):
        sure = windows.scores >= 0.5
        for label, first in zip(*np.unique(windows.labels, return_index=True), strict=True):
            sure[first] |= windows.scores[first] >= floors[label]
        if set(windows.labels[sure]) == set(item.objects.labels) & set(labels):
            objects = Objects.of(windows.boxes[sure], windows.labels[sure])
            kept.append(LabelledImage(item.image, objects))
    return Dataset(tuple(kept))
