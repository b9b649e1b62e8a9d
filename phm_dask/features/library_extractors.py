"""The key points of OpenCV and mahotas, in this project's units.

Each library measures response in its own way. Here every strength is rescaled to about the DoG
response of an equally clear feature, so that one ``contrast`` setting serves them all.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import cv2
import numpy as np

from phm_dask.errors import PhmError
from phm_dask.features import dog
from phm_dask.features.keypoints import Keypoints
from phm_dask.features.pyramid import GREY_LEVEL
from phm_dask.features.scale_space import FIRST_SIGMA, LEVELS, STEPS, gaussian_pyramid
from phm_dask.features.sift import describe, dominant_angles
from phm_dask.settings.features import FeatureSettings

_PIXELS_PER_POINT = 64  # bounds the points of fine textures
_MARGIN = 48  # BRISK and SURF drop points near the edge, which in a tight crop is all of them
_ORB_PATCH = 31
_ORB_UNIT, _BRISK_UNIT = 12.0, 16.0  # each one's response at a strength of 1


def sift(image: np.ndarray, settings: FeatureSettings) -> Keypoints:
    """OpenCV's SIFT, with RootSIFT descriptors."""
    finder = cv2.SIFT.create(
        _most_points(image),
        contrastThreshold=_contrast(settings) * 3 / 255,  # OpenCV divides by its 3 scales
        enable_precise_upscale=True,
    )
    if settings.upright:
        found, descriptors = _described(finder, image, _upright(finder.detect(image)))
    else:
        found, descriptors = finder.detectAndCompute(image, None)
    histograms = np.asarray(descriptors if found else [], np.float32).reshape(-1, 128)
    roots = np.sqrt(histograms / np.maximum(histograms.sum(axis=1, keepdims=True), 1))
    return _keypoints(found, roots, size_in_sigmas=2, unit=1 / 255)


def orb(image: np.ndarray, settings: FeatureSettings) -> Keypoints:
    """FAST corners with 256-bit steered BRIEF descriptors."""
    finder = cv2.ORB.create(
        _most_points(image),
        edgeThreshold=4,
        scoreType=cv2.ORB_FAST_SCORE,
        patchSize=_ORB_PATCH,
        fastThreshold=round(_contrast(settings) * _ORB_UNIT),
    )
    found = finder.detect(image) if min(image.shape) > 8 else ()
    found, bits = _described(finder, image, _upright(found) if settings.upright else found)
    points = _keypoints(found, bits, size_in_sigmas=12, unit=_ORB_UNIT)
    # ORB scales up the corner of a coarse pixel, not its centre.
    return replace(points, xy=points.xy + (points.scale[:, None] * 12 / _ORB_PATCH - 1) / 2)


def brisk(image: np.ndarray, settings: FeatureSettings) -> Keypoints:
    """AGAST corners with 512-bit BRISK descriptors, which always rotate with the key point."""
    padded = np.pad(image, _MARGIN, mode="edge")
    finder = _brisk_finder(round(_contrast(settings) * _BRISK_UNIT))
    found, bits = _described(finder, padded, _strongest(finder.detect(padded), image))
    points = _without_margin(_keypoints(found, bits, size_in_sigmas=6, unit=_BRISK_UNIT), image)
    return points[points.strength >= _contrast(settings)]


def harris_laplace(image: np.ndarray, settings: FeatureSettings) -> Keypoints:
    """Harris corners at the scale where the Laplacian peaks, described as ``dog`` points are."""
    finder = _from_contrib("HarrisLaplaceFeatureDetector", "harris-laplace").create(
        DOG_thresh=_contrast(settings) / 255, maxCorners=_most_points(image)
    )
    found = finder.detect(image) if min(image.shape) >= 16 else ()
    points = _keypoints(found, np.empty((len(found), 0)), size_in_sigmas=6, unit=1)
    points = replace(points, xy=points.xy - 0.5)  # this finder already counts from the corner
    pyramid = gaussian_pyramid(image)
    steps = np.rint(STEPS * np.log2(points.scale / FIRST_SIGMA)).astype(np.int64)
    octaves = np.clip((steps - 1) // STEPS, 0, len(pyramid.layout) // LEVELS - 1)
    levels = octaves * LEVELS + np.clip(steps - octaves * STEPS, 0, LEVELS - 2)
    shrink = np.exp2(-octaves, dtype=np.float32)
    centres, scales = (points.xy[:, 0] + 1j * points.xy[:, 1]) * shrink, points.scale * shrink
    angles = np.zeros_like(scales)
    if not settings.upright:
        angles = dominant_angles(pyramid, levels, centres, scales)
    # OpenCV reports no response for these points, so take the DoG's.
    first, height, width = pyramid.layout[levels].T
    row, column = np.minimum(centres.imag, height - 1), np.minimum(centres.real, width - 1)
    pixel = first + row.astype(np.int64) * width + column.astype(np.int64)
    difference = pyramid.pixels[pixel + height * width] - pyramid.pixels[pixel]
    strength = np.abs(difference) / np.float32(GREY_LEVEL)
    descriptors = describe(pyramid, levels, centres, scales, angles)
    points = Keypoints(points.xy, points.scale, angles, strength, descriptors)
    return points[strength >= _contrast(settings)]


def surf(image: np.ndarray, settings: FeatureSettings) -> Keypoints:
    """Fast-Hessian blobs with 64-value SURF descriptors, which always rotate with the key point."""
    try:
        from mahotas.features.surf import surf as find
    except ImportError:
        raise PhmError("the surf extractor needs mahotas: pip install 'phm_dask[surf]'") from None

    rows = find(
        np.pad(image, _MARGIN, mode="edge"),
        threshold=_contrast(settings) ** 2,
        max_points=_most_points(image),
    ).astype(np.float32)
    y, x, scale, determinant, _, angle = rows[:, :6].T
    xy, strength = np.column_stack([x, y]) + 0.5, np.sqrt(determinant)
    angle = np.pi / 2 - angle  # mahotas measures from the y axis, anticlockwise
    return _without_margin(Keypoints(xy, scale, angle, strength, rows[:, 6:]), image)


def _contrast(settings: FeatureSettings) -> float:
    return settings.contrast or dog.DEFAULT_CONTRAST


def _most_points(image: np.ndarray) -> int:
    return image.size // _PIXELS_PER_POINT + 1


def _strongest(found: Sequence[cv2.KeyPoint], image: np.ndarray) -> Sequence[cv2.KeyPoint]:
    return sorted(found, key=lambda point: -point.response)[: _most_points(image)]


def _upright(found: Sequence[cv2.KeyPoint]) -> Sequence[cv2.KeyPoint]:
    """Zero the angles, and drop the copies that differed in nothing else."""
    for point in found:
        point.angle = 0
    return list({(point.pt, point.size): point for point in found}.values())


def _described(
    finder: cv2.Feature2D, image: np.ndarray, found: Sequence[cv2.KeyPoint]
) -> tuple[Sequence[cv2.KeyPoint], np.ndarray]:
    """Describe points. With none, some finders would return None."""
    if found:
        found, descriptors = finder.compute(image, found)
    return found, descriptors if found else np.empty((0, finder.descriptorSize()), np.uint8)


def _keypoints(
    found: Sequence[cv2.KeyPoint], descriptors: np.ndarray, size_in_sigmas: float, unit: float
) -> Keypoints:
    rows = [(*point.pt, point.size, point.angle, point.response) for point in found]
    x, y, size, angle, response = np.array(rows, np.float32).reshape(-1, 5).T
    xy = np.column_stack([x, y]) + 0.5
    return Keypoints(xy, size / size_in_sigmas, np.radians(angle), response / unit, descriptors)


def _without_margin(points: Keypoints, image: np.ndarray) -> Keypoints:
    xy = points.xy - _MARGIN
    return replace(points, xy=xy)[((xy >= 0) & (xy < image.shape[::-1])).all(axis=1)]


@cache
def _brisk_finder(threshold: int) -> cv2.Feature2D:
    """Building BRISK's sampling pattern takes longer than using it on an image."""
    return _from_contrib("BRISK", "brisk").create(threshold)


def _from_contrib(name: str, extractor: str) -> Any:
    """Return a class that only OpenCV's contrib build has."""
    found = getattr(getattr(cv2, "xfeatures2d", None), name, None)
    if found is None:
        raise PhmError(
            f"the {extractor} extractor needs OpenCV's contrib build: pip uninstall -y "
            "opencv-python-headless && pip install opencv-contrib-python-headless"
        )
    return found
