"""What a data set's labels can tell: which classes to score, and how to compare boxes."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from phm_dask.data.dataset import Dataset
from phm_dask.data.image import NamedArray
from phm_dask.errors import PhmError
from phm_dask.files import images, paths
from phm_dask.geometry.boxes import Boxes

Geometry = Literal["oriented", "upright", "tight"]
# The ways to compare a detection with the ground truth, and their titles.
GEOMETRIES: dict[Geometry, str] = {
    "oriented": "Oriented boxes",
    "upright": "Axis-aligned boxes around the oriented ones",
    "tight": "Tight boxes for axis-aligned labels",
}
# Among oriented boxes, some have the angle 0 because their objects are upright or round: an eighth
# in a set of screws and nuts. But few of those lie in images where no box has an angle.
_MOST_UNROTATED, _MOST_IN_UNROTATED_IMAGES = 1 / 3, 0.1


def has_angle(boxes: Boxes) -> np.ndarray:
    """Tell which labels were surely drawn as oriented boxes."""
    return boxes[:, 4] != 0


def suitable_geometry(dataset: Dataset) -> Geometry | None:
    """Return the comparison that suits these labels: none, if they only name whole images."""
    boxes = np.concatenate([item.objects.boxes for item in dataset])
    unrotated = [~has_angle(item.objects.boxes) for item in dataset]
    anywhere, apart = sum(map(np.sum, unrotated)), sum(len(row) for row in unrotated if row.all())
    if anywhere <= _MOST_UNROTATED * len(boxes) and apart <= _MOST_IN_UNROTATED_IMAGES * len(boxes):
        return "oriented"
    if np.array_equal(2 * boxes[:, :2], boxes[:, 2:4]):
        first = next(item.image for item in dataset if len(item.objects))
        present = isinstance(first, NamedArray) or paths.exists(first)
        if present and images.image_shape(first) == tuple(boxes[0, 3:1:-1]):
            return None
    return "tight"


def scored_classes(
    wanted: Sequence[str] | None, detected: Sequence[str], usual: Sequence[str], true: Sequence[str]
) -> tuple[str, ...]:
    """Choose the classes to score. Names that never meet would give AP 0 for a hidden reason."""
    if detected and true and not set(detected) & set(true):
        both = f"the data has {', '.join(true)}, but the detections have {', '.join(detected)}"
        raise PhmError(f"no class can be scored: {both}")
    chosen = usual if wanted is None else wanted
    if unknown := [label for label in chosen if label not in usual]:
        raise PhmError(f"cannot score {unknown[0]!r}: the classes are {', '.join(usual)}")
    if not chosen:
        raise PhmError("there is nothing to score: no class is labelled or detected")
    return tuple(dict.fromkeys(chosen))
