"""A pretrained network's patches as the words of a second high-order kernel.

Its SVMs join the others in scoring whole images. The network sees grey, because the first kernel
has already learned whether colour can be trusted.
"""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from phm_dask.data.image import Image
from phm_dask.detection.calibration import Calibration
from phm_dask.features.codebook import KMeansCodebook
from phm_dask.features.keypoints import Keypoints
from phm_dask.features.network import Network, unit_length
from phm_dask.highorder.padding import content_window
from phm_dask.highorder.patches import Patches
from phm_dask.highorder.support_vectors import SupportVectors
from phm_dask.settings.weak import WeakSettings

# The patches lie on one grid, whose area is that of a square of `_FRAME`, and have no angle.
KERNEL = WeakSettings(invariance="translation", colour=0.0, cell=32.0, words=300)
_FRAME = 224
_SIDES = (224, 308)  # of a square as large as the picture; small objects need the upper one
_MOST_ASPECT = 4.0  # longer pictures are squeezed


@dataclass(frozen=True, eq=False)
class DescribedImage:
    points: Keypoints
    pooled: np.ndarray  # the network's own description of the whole image
    peaks: np.ndarray  # each channel's largest value, to which a small object adds in full

    @classmethod
    def of(cls, image: Image, network: Network) -> Self:
        grey = image.grey[content_window(image.grey)]
        side = np.clip(math.sqrt(grey.size), *_SIDES)
        stretch = np.clip(grey.shape[1] / grey.shape[0], 1 / _MOST_ASPECT, _MOST_ASPECT) ** 0.5
        size = network.side(side * stretch), network.side(side / stretch)
        method = cv2.INTER_AREA if side**2 < grey.size else cv2.INTER_LINEAR
        seen = network.describe(Image(cv2.resize(grey, size, interpolation=method)).rgb[None])
        rows, columns, channels = seen.last[0].shape
        patches, ones = seen.last.reshape(-1, channels), np.ones(rows * columns, np.float32)
        xy = np.indices((rows, columns))[::-1].reshape(2, -1).T * _FRAME / math.sqrt(len(ones))
        points = Keypoints(xy.astype(np.float32), ones, 0 * ones, ones, unit_length(patches))
        return cls(points, seen.pooled[0], patches.max(axis=0))


@dataclass(frozen=True, eq=False)
class NetworkEncoder:
    codebook: KMeansCodebook
    usual_peaks: np.ndarray

    def patches(self, image: DescribedImage, kernel: WeakSettings = KERNEL) -> Patches:
        return Patches.of(image.points, self.codebook.assign(image.points.descriptors), kernel)

    def vector(self, image: DescribedImage) -> np.ndarray:
        """Return what a linear kernel compares. Each half weighs as much as the patches do."""
        return np.append(unit_length(image.pooled), unit_length(image.peaks - self.usual_peaks))


@dataclass(frozen=True, eq=False)
class NetworkSvms:
    """An SVM for each class, on the sum of the high-order kernel and the linear one."""

    network: Network
    encoder: NetworkEncoder
    supports: SupportVectors
    weights: np.ndarray  # (vector, classes), for the linear kernel
    calibrations: tuple[Calibration, ...]  # of the log-odds without the network, and the SVM's

    def probabilities(self, image: Image, log_odds: np.ndarray) -> np.ndarray:
        """Revise each class's ``log_odds``."""
        seen = DescribedImage.of(image, self.network)
        scores = self.supports.decisions(self.encoder.patches(seen, self.supports.kernel.settings))
        evidence = np.column_stack([log_odds, scores + self.encoder.vector(seen) @ self.weights])
        pairs = zip(self.calibrations, evidence, strict=True)
        return np.array([calibration.probability(row) for calibration, row in pairs])
