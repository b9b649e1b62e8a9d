"""Patches on a grid at every half octave, wherever the image is not flat.

Blob detectors fire at different places on different members of a category, and hardly at all on
smooth outlines. A grid covers every member alike.
"""

import cv2
import numpy as np

from phm_dask.features.gradients import Pooling, gradient_histograms, unbatched
from phm_dask.features.keypoints import Keypoints
from phm_dask.features.pyramid import GREY_LEVEL, Pyramid, halve, resized
from phm_dask.features.sift import dominant_angles

PATCH = 18  # pixels across the finest patch
_SAMPLES, _STRIDE = 12, 6  # across a patch and between patches, in a level's own pixels
_CELLS, _BINS = 3, 8
_WINDOW = Pooling.linear(_CELLS, _SAMPLES, taper=0.5)
_CLEAR, _FLAT = 6.0, 1.0  # mean grey levels of change over two samples
_ANGLE_SIGMA = 1.5  # samples; the window that gives a patch's angle then spans the patch


def dense_patches(image: np.ndarray, upright: bool) -> Keypoints:
    """Describe a grey image by RootSIFT on 3×3 cells, at each patch's angle unless ``upright``."""
    pyramid = _pyramid(image)
    grids = [_grid(height, width) for _, height, width in pyramid.layout]
    centres = np.concatenate(grids)
    levels = np.repeat(np.arange(len(grids)), [len(grid) for grid in grids])
    angles = np.zeros(len(centres), np.float32)
    if not upright:
        angles = dominant_angles(pyramid, levels, centres, np.full(len(centres), _ANGLE_SIGMA))
    step = np.exp(1j * angles)
    frames = np.column_stack([centres, step, 1j * step])
    histograms = gradient_histograms(pyramid, levels, frames, _WINDOW, _WINDOW, _BINS)
    histograms = unbatched(histograms, len(centres))
    totals = histograms.sum(axis=1)
    strength = totals / (2 * GREY_LEVEL * _WINDOW.weights.sum() ** 2)
    kept = strength > np.clip(np.percentile(strength, 75), _FLAT, _CLEAR)  # faint images keep some
    scales = PATCH / _SAMPLES * np.exp2(levels[kept] / 2, dtype=np.float32)
    xy = np.column_stack([centres[kept].real, centres[kept].imag]).astype(np.float32)
    descriptors = np.sqrt(np.abs(histograms[kept]) / totals[kept, None])
    return Keypoints(xy * scales[:, None], scales, angles[kept], strength[kept], descriptors)


def _pyramid(image: np.ndarray) -> Pyramid:
    """Return levels half an octave apart, down to the last that holds a patch."""
    image = np.pad(image, [(0, max(PATCH - side, 0)) for side in image.shape], mode="edge")
    finest = [resized(image, _SAMPLES / PATCH / 2 ** (level / 2)) for level in range(2)]
    shapes = [level.shape for level in finest]
    while min(shapes[-2]) >= 2 * _SAMPLES:
        shapes.append((shapes[-2][0] // 2, shapes[-2][1] // 2))
    pyramid = Pyramid.allocate(shapes, "dense", np.float32)
    for level in range(len(shapes)):
        if level < len(finest):
            pyramid.put(level, finest[level])
        else:
            halve(pyramid[level - 2], pyramid[level])
    for level in range(len(shapes)):
        cv2.GaussianBlur(pyramid[level], (3, 3), 0.5, pyramid[level])
    return pyramid


def _grid(height: int, width: int) -> np.ndarray:
    """Return complex centres, spread evenly about the middle."""
    counts = [max(1, (side - 4) // _STRIDE) for side in (width, height)]
    x, y = ((np.arange(count) - (count - 1) / 2) * _STRIDE for count in counts)
    return (x + width / 2 + 1j * (y[:, None] + height / 2)).ravel()
