"""Labelled images, whatever file they came from."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from phm_dask.columns import Columns
from phm_dask.geometry.boxes import Boxes, as_boxes


@dataclass(frozen=True, eq=False)
class Objects(Columns):
    """The labelled objects of one image."""

    boxes: Boxes
    labels: np.ndarray  # str
    difficult: np.ndarray  # neither required nor a false alarm
    truncated: np.ndarray  # cut by the image's edge or by another object
    poses: np.ndarray  # a view tag in lower case, such as "left", or ""

    @classmethod
    def of(
        cls,
        boxes: ArrayLike = (),
        labels: ArrayLike = (),
        difficult: ArrayLike = False,
        truncated: ArrayLike = False,
        poses: ArrayLike = "",
    ) -> Self:
        """Build from plain sequences, or from one value for all rows."""
        rows = as_boxes(boxes)
        columns = ((labels, str), (difficult, bool), (truncated, bool), (poses, str))
        return cls(rows, *(np.broadcast_to(np.array(v, t), len(rows)).copy() for v, t in columns))


@dataclass(frozen=True, eq=False)
class LabelledImage:
    """An image's absolute path or URL, and its objects. With none, it is background."""

    image: str
    objects: Objects


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled images in a fixed order. It holds no pixels."""

    images: tuple[LabelledImage, ...]

    def __len__(self) -> int:
        return len(self.images)

    def __iter__(self) -> Iterator[LabelledImage]:
        return iter(self.images)

    @property
    def labels(self) -> tuple[str, ...]:
        """The class names, sorted."""
        return tuple(sorted({str(label) for item in self for label in item.objects.labels}))
