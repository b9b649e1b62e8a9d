"""Labelled images, whatever file they came from."""

from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass
from typing import Self, overload

import numpy as np
from numpy.typing import ArrayLike

from phm_dask.columns import Columns
from phm_dask.data.image import NamedArray, Source
from phm_dask.errors import PhmError
from phm_dask.geometry.boxes import Boxes, as_boxes


@dataclass(frozen=True, eq=False)
class Objects(Columns):
    """The labelled objects of one image."""

    boxes: Boxes
    labels: np.ndarray  # str
    difficult: np.ndarray  # neither required nor a false positive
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
    """An image's absolute path, URL or array, and its objects. With none, it is background."""

    image: Source
    objects: Objects


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Labelled images in a fixed order, from `load_dataset` or `Dataset.from_arrays`.

    One index gives a labelled image. A slice, an array of indices or a mask gives a data set, so
    scikit-learn's splitters work.

    Attributes
    ----------
    images : tuple of LabelledImage
        Each has an ``image``, and ``objects`` with (n, 5) ``boxes`` and n ``labels``.
    """

    images: tuple[LabelledImage, ...]

    def __post_init__(self) -> None:
        items = self.images if isinstance(self.images, Sequence) else [self.images]
        if not all(isinstance(item, LabelledImage) for item in items):
            raise PhmError("make a Dataset with load_dataset(path) or Dataset.from_arrays(...)")

    @classmethod
    def from_arrays(
        cls,
        images: Sequence[np.ndarray] | np.ndarray,
        boxes: Sequence[ArrayLike] | np.ndarray | None,
        labels: Sequence[ArrayLike] | np.ndarray,
    ) -> Self:
        """Make a data set from images in memory. They are named array-0, array-1 and so on.

        Parameters
        ----------
        images : sequence of arrays, each (height, width) or (height, width, bands)
            Colour is in RGB order. The pixels are not copied.
        boxes : sequence of (n, 5) arrays, or None
            Each image's rows of cx, cy, width, height and angle, in pixels and degrees clockwise.
            An image with no rows is background. With None, the labels name whole images.
        labels : sequence
            Each image's n class names, or one name for all of its boxes.

        Returns
        -------
        Dataset

        Examples
        --------
        >>> images = [np.zeros((90, 120, 3), np.uint8)] * 2
        >>> data = Dataset.from_arrays(images, [[[60, 45, 40, 16, 30]], []], [["nut"], []])
        >>> data
        <Dataset of 2 images and 1 objects: nut>
        >>> len(data[:1]), data[0].objects.boxes.shape
        (1, (1, 5))
        """
        given = {"images": images, "boxes": labels if boxes is None else boxes, "labels": labels}
        for name, values in given.items():
            if isinstance(values, str) or not isinstance(values, Sized):
                raise PhmError(f"{name} needs an entry for each image, not {type(values).__name__}")
            if len(values) != len(images):
                raise PhmError(f"there are {len(images)} images, but {name} has {len(values)}")
        arrays = [_named(f"array-{number}", pixels) for number, pixels in enumerate(images)]
        rows = [None] * len(arrays) if boxes is None else boxes
        return cls(tuple(map(_labelled_array, arrays, rows, labels, strict=True)))

    def __len__(self) -> int:
        return len(self.images)

    def __iter__(self) -> Iterator[LabelledImage]:
        return iter(self.images)

    @overload
    def __getitem__(self, index: int | np.integer) -> LabelledImage: ...
    @overload
    def __getitem__(self, index: slice | Sequence[int] | np.ndarray) -> Self: ...
    def __getitem__(
        self, index: int | np.integer | slice | Sequence[int] | np.ndarray
    ) -> LabelledImage | Self:
        if isinstance(index, int | np.integer):
            return self.images[index]
        return type(self)(tuple(self.images[row] for row in np.arange(len(self))[index]))

    @property
    def shape(self) -> tuple[int]:
        """The number of images. Without a shape, scikit-learn would split this into lists."""
        return (len(self),)

    @property
    def labels(self) -> tuple[str, ...]:
        """The class names, sorted."""
        return tuple(sorted({str(label) for item in self for label in item.objects.labels}))

    def __repr__(self) -> str:
        objects = sum(len(item.objects) for item in self)
        return f"<Dataset of {len(self)} images and {objects} objects: {', '.join(self.labels)}>"


def _named(name: str, pixels: object) -> NamedArray:
    if not isinstance(pixels, np.ndarray):
        raise PhmError(f"{name} must be a NumPy array, not {type(pixels).__name__}")
    if pixels.ndim not in (2, 3) or (pixels.ndim == 3 and pixels.shape[2] > max(len(pixels), 4)):
        raise PhmError(f"{name} must be (height, width) or (height, width, bands): {pixels.shape}")
    return NamedArray(name, pixels)


def _labelled_array(image: NamedArray, boxes: ArrayLike | None, labels: ArrayLike) -> LabelledImage:
    names = np.asarray(labels, object)
    if names.ndim > 1 or not all(map(_is_label, names.flat)):
        raise PhmError(f"the labels of {image} must be names or whole numbers, not {labels!r}")
    if boxes is None:
        height, width = image.pixels.shape[:2]
        boxes = [[width / 2, height / 2, width, height, 0]] * names.size
    wanted = f"the boxes of {image} must be (n, 5) rows of cx, cy, width, height and angle"
    try:
        rows = np.asarray(boxes, np.float64)
    except TypeError, ValueError:
        raise PhmError(wanted) from None
    if rows.size and (rows.ndim != 2 or rows.shape[1] != 5):
        raise PhmError(f"{wanted}, but have the shape {rows.shape}")
    rows = rows.reshape(-1, 5)
    if not np.isfinite(rows).all() or (rows[:, 2:4] <= 0).any():
        raise PhmError(f"the boxes of {image} must be finite, with sides above 0")
    if names.ndim and len(names) != len(rows):
        raise PhmError(f"{image} has {len(rows)} boxes, but {len(names)} labels")
    return LabelledImage(image, Objects.of(rows, names))


def _is_label(value: object) -> bool:
    return isinstance(value, str | int | np.integer) and value != ""
