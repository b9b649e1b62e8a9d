"""From an image to its patches: cut off padding, resize, describe, and look up the words."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from phm_dask.data.image import Image
from phm_dask.features.codebook import KMeansCodebook
from phm_dask.features.dense import dense_patches
from phm_dask.features.extraction import extract
from phm_dask.features.keypoints import Keypoints
from phm_dask.features.pyramid import resized
from phm_dask.geometry.boxes import Boxes, scaled
from phm_dask.highorder.colour import has_colour, patch_colours
from phm_dask.highorder.padding import content_window, on_oblique_padding
from phm_dask.highorder.patches import Patches
from phm_dask.settings.features import FeatureSettings
from phm_dask.settings.weak import WeakSettings

SizeRange = tuple[float, float]  # of a window's longer side

MAX_PIXELS = 400_000  # of an image that is compared whole; time grows with their square
_MIN_PIXELS = 50_000  # to which a small image is shrunk, however large the others are
_USUAL_PIXELS, _MIN_SIDE = 200_000, 80  # what zoom brings the median training image within

# By `weak.patches`. Any located descriptors will do: the codebook and the kernel ask no more.
_PATCH_SOURCES: Mapping[str, Callable[[Image, FeatureSettings], Keypoints]] = {
    "dense": lambda image, features: dense_patches(image.grey, features.upright),
    "keypoints": lambda image, features: extract(image.grey, features),
}


@dataclass(frozen=True, eq=False)
class EncodedImage:
    """An image as the model sees it. Its patches and windows are in its own pixels."""

    grey: np.ndarray
    patches: Patches
    zoom: float
    corner: tuple[int, int]  # x and y of its origin in the image
    coloured: bool  # it was decoded in colour, and is not grey

    def sizes(self, in_image: SizeRange) -> SizeRange:
        return in_image[0] * self.zoom, in_image[1] * self.zoom

    def in_image(self, boxes: Boxes) -> Boxes:
        return scaled(boxes, 1 / self.zoom) + np.array([*self.corner, 0, 0, 0])


@dataclass(frozen=True, eq=False)
class PatchExtractor:
    """Everything before the codebook."""

    zoom: float
    features: FeatureSettings
    weak: WeakSettings
    oblique_padding: bool = False  # drop the patches that see padding at an angle

    @classmethod
    def for_shapes(cls, shapes: np.ndarray, features: FeatureSettings, weak: WeakSettings) -> Self:
        """Choose the zoom for images of these (n, 2) shapes, unless it is set."""
        enlarge = np.clip(_MIN_SIDE / np.median(shapes.min(axis=1)), 1, 4)
        zoom = min(enlarge, math.sqrt(_USUAL_PIXELS / np.median(shapes.prod(axis=1))))
        rotates = weak.invariance == "rotation"
        changes = {"zoom": None, "upright": features.upright or not rotates}
        return cls(features.zoom or float(zoom), features.model_copy(update=changes), weak, rotates)

    def prepare(
        self, image: Image, max_pixels: float = MAX_PIXELS
    ) -> tuple[Image, float, tuple[int, int]]:
        """Return the working image, its zoom, and its corner."""
        rows, columns = content_window(image.grey)
        content = (image.pixels if self.weak.colour else image.grey)[rows, columns]
        area = content.shape[0] * content.shape[1]
        zoom = max(self.zoom, min(math.sqrt(_MIN_PIXELS / area), 1))
        zoom = min(zoom, math.sqrt(max_pixels / area))
        return (
            Image(resized(np.ascontiguousarray(content), zoom)),
            zoom,
            (columns.start, rows.start),
        )

    def describe(self, working: Image) -> Keypoints:
        points = _PATCH_SOURCES[self.weak.patches](working, self.features)
        return points[~on_oblique_padding(working.grey, points)] if self.oblique_padding else points


@dataclass(frozen=True, eq=False)
class Encoder:
    extractor: PatchExtractor
    codebook: KMeansCodebook

    def encode(self, image: Image, max_pixels: float = MAX_PIXELS) -> EncodedImage:
        working, zoom, corner = self.extractor.prepare(image, max_pixels)
        points, weak = self.extractor.describe(working), self.extractor.weak
        words, crowd = self.codebook.assign(points.descriptors), working.grey.size / MAX_PIXELS
        colours = patch_colours(working, points) if weak.colour else None
        patches = Patches.of(points, words, weak, max(crowd, 1), colours)
        return EncodedImage(working.grey, patches, zoom, corner, has_colour(working))

    def with_settings(self, weak: WeakSettings) -> Self:
        """Keep the words, which do not depend on colour."""
        return replace(self, extractor=replace(self.extractor, weak=weak))
