"""Harris-Laplace and Hessian-Laplace regions together (Mikolajczyk and Schmid).

A corner or blob is a maximum of its measure in the image, at a scale where the Laplacian peaks.
The regions stay circular: there is no affine adaptation.
"""

import cv2
import numpy as np

from phm_dask.features import dog
from phm_dask.features.keypoints import Keypoints
from phm_dask.features.pyramid import Pyramid
from phm_dask.features.scale_space import FIRST_SIGMA, LEVELS, STEPS, gaussian_pyramid
from phm_dask.features.sift import describe, dominant_angles
from phm_dask.settings.features import FeatureSettings

_FIRST_STEP = 2  # of the levels searched in each octave; the finest has σ 1.4
_HARRIS_K = 0.05  # the usual penalty on edges
_INTEGRATION = 1.4  # σ over which Harris's measure pools gradients
_HESSIAN_UNIT = 2.0  # its response at a strength of 1
_CONTEXT = 1.5  # times a region's size that its descriptor sees, so that a corner has a shape
_PIXELS_PER_POINT = 17  # bounds the points of fine textures
_MARGIN = 2  # pixels in which the derivatives reach beyond the level


def harris_hessian(image: np.ndarray, settings: FeatureSettings) -> Keypoints:
    """Find corners and blobs, and describe them as ``dog`` points are."""
    pyramid, contrast = gaussian_pyramid(image), settings.contrast or dog.DEFAULT_CONTRAST
    octaves = range(len(pyramid.layout) // LEVELS)
    found = np.concatenate([_regions(pyramid, octave, contrast) for octave in octaves])
    strongest = np.argsort(-found[:, 2], kind="stable")[: image.size // _PIXELS_PER_POINT]
    x, y, strength, scales, levels = found[np.sort(strongest)].T
    centres, levels = x + 1j * y, levels.astype(np.int64)
    angles = np.zeros(len(centres), np.float32)
    if not settings.upright:
        angles = dominant_angles(pyramid, levels, centres, scales)
    descriptors = describe(pyramid, levels, centres, _CONTEXT * scales, angles)
    zoom = np.exp2(levels // LEVELS, dtype=np.float32)
    xy = np.column_stack([x * zoom, y * zoom])
    return Keypoints(xy, scales * zoom, angles, strength.copy(), descriptors)


def _regions(pyramid: Pyramid, octave: int, contrast: float) -> np.ndarray:
    """Return float32 rows of x, y, strength, σ and level."""
    first, rows = octave * LEVELS + _FIRST_STEP, []
    levels = range(first - 1, first + STEPS + 1)
    greys = {level: pyramid.greys(level) for level in levels}
    laplacians = [
        np.abs(cv2.Laplacian(greys[level], cv2.CV_32F, scale=_sigma(level) ** 2))
        for level in levels
    ]
    inner = (slice(_MARGIN, -_MARGIN),) * 2
    for step, level in enumerate(levels[1:-1]):
        finer, own, coarser = laplacians[step : step + 3]
        selected = own > np.maximum(finer, coarser)
        for strength in _strengths(greys[level], _sigma(level)):
            peaks = (strength == cv2.dilate(strength, np.ones((3, 3)))) & (strength > contrast)
            y, x = np.add(np.nonzero((peaks & selected)[inner]), _MARGIN)
            scale = np.full((len(x), 2), [_sigma(level), level])
            rows.append(np.column_stack([x + 0.5, y + 0.5, strength[y, x], scale]))
    return np.concatenate(rows).astype(np.float32)


def _sigma(level: int) -> float:
    """Return the blur of a level, in its own pixels."""
    return FIRST_SIGMA * 2 ** (level % LEVELS / STEPS)


def _strengths(level: np.ndarray, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the scale-normalised Hessian and Harris measures, as roots in grey levels."""
    dx, dy = (cv2.Sobel(level, cv2.CV_32F, x, 1 - x, scale=sigma / 8) for x in (1, 0))
    xx, xy, yy = (cv2.Sobel(level, cv2.CV_32F, x, 2 - x, scale=sigma**2 / 4) for x in (2, 1, 0))
    moments = (dx * dx, dy * dy, dx * dy)
    a, b, c = (cv2.GaussianBlur(each, (0, 0), _INTEGRATION * sigma) for each in moments)
    blobs = np.sqrt(np.maximum(xx * yy - xy * xy, 0)) / _HESSIAN_UNIT
    return blobs, np.sqrt(np.sqrt(np.maximum(a * b - c * c - _HARRIS_K * (a + b) ** 2, 0)))
