"""From a grey image to its patches: cut off padding, resize, describe, and look up the words."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from phm_dask.features.codebook import KMeansCodebook
from phm_dask.features.dense import dense_patches
from phm_dask.features.extraction import extract
from phm_dask.features.keypoints import Keypoints
from phm_dask.features.pyramid import resized
from phm_dask.geometry.boxes import Boxes, scaled
from phm_dask.highorder.patches import Patches
from phm_dask.settings.features import FeatureSettings
from phm_dask.settings.weak import WeakSettings

SizeRange = tuple[float, float]  # of a window's longer side

MAX_PIXELS = 400_000  # of an image that is compared whole; time grows with their square
_MIN_PIXELS = 50_000  # to which a small image is shrunk, however large the others are
_USUAL_PIXELS, _MIN_SIDE = 200_000, 80  # what zoom brings the median training image within
_SAME_GREY = 16  # levels by which JPEG noise moves a plain border
_RINGING = 10  # lines beside a sharp edge that JPEG disturbs


@dataclass(frozen=True, eq=False)
class EncodedImage:
    """An image as the model sees it. Its patches and windows are in its own pixels."""

    grey: np.ndarray
    patches: Patches
    zoom: float
    corner: tuple[int, int]  # x and y of its origin in the image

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

    @classmethod
    def for_shapes(cls, shapes: np.ndarray, features: FeatureSettings, weak: WeakSettings) -> Self:
        """Choose the zoom for images of these (n, 2) shapes, unless it is set."""
        enlarge = np.clip(_MIN_SIDE / np.median(shapes.min(axis=1)), 1, 4)
        zoom = min(enlarge, math.sqrt(_USUAL_PIXELS / np.median(shapes.prod(axis=1))))
        changes = {"zoom": None, "upright": features.upright or weak.invariance != "rotation"}
        return cls(features.zoom or float(zoom), features.model_copy(update=changes), weak)

    def prepare(
        self, grey: np.ndarray, max_pixels: float = MAX_PIXELS
    ) -> tuple[np.ndarray, float, tuple[int, int]]:
        """Return the working image, its zoom, and its corner."""
        top, bottom, left, right = map(_padding, (grey, grey[::-1], grey.T, grey.T[::-1]))
        content = grey[top : grey.shape[0] - bottom, left : grey.shape[1] - right]
        zoom = max(self.zoom, min(math.sqrt(_MIN_PIXELS / content.size), 1))
        zoom = min(zoom, math.sqrt(max_pixels / content.size))
        return resized(np.ascontiguousarray(content), zoom), zoom, (left, top)

    def describe(self, working: np.ndarray) -> Keypoints:
        if self.weak.patches == "dense":
            return dense_patches(working, self.features.upright)
        return extract(working, self.features)


@dataclass(frozen=True, eq=False)
class Encoder:
    extractor: PatchExtractor
    codebook: KMeansCodebook

    def encode(self, grey: np.ndarray, max_pixels: float = MAX_PIXELS) -> EncodedImage:
        working, zoom, corner = self.extractor.prepare(grey, max_pixels)
        points = self.extractor.describe(working)
        words, crowd = self.codebook.assign(points.descriptors), max(working.size / MAX_PIXELS, 1)
        patches = Patches.of(points, words, self.extractor.weak.burst, crowd)
        return EncodedImage(working, patches, zoom, corner)


def _padding(grey: np.ndarray) -> int:
    """Count the first rows that are a plain border ending in a straight edge.

    Collections often pad some classes and not others, and the edge would be learned as the class.
    """
    if len(grey) < 2 * _RINGING or np.ptp(grey[0]) > _SAME_GREY:
        return 0
    differing = (np.abs(grey[: len(grey) // 3] - np.int16(grey[0, 0])) > _SAME_GREY).mean(axis=1)
    first = int(np.argmax(differing > 0))
    edge = np.flatnonzero(differing[first : first + _RINGING] > 0.5)
    return first + int(edge[0]) + 2 if len(edge) else 0
