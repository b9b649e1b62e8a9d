"""SIFT angles and RootSIFT descriptors, each from one small resampled patch."""

import numpy as np

from phm_dask.compiled import kernel
from phm_dask.features.gradients import Pooling, gradient_histograms
from phm_dask.features.pyramid import Pyramid

_ANGLE_BINS = 24
_ANGLE_WINDOW = Pooling.linear(1, 7, taper=0.25)
_DESCRIPTOR_WINDOW = Pooling.linear(4, 12, taper=0.5)


def dominant_angles(
    pyramid: Pyramid, levels: np.ndarray, centres: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """Return the commonest gradient direction, in radians, around complex centres in levels."""
    frames = np.column_stack([centres, scales, 1j * scales])
    window = _ANGLE_WINDOW
    histograms = gradient_histograms(pyramid, levels, frames, window, window, _ANGLE_BINS)
    return _peaks(histograms.reshape(-1, _ANGLE_BINS))


def describe(
    pyramid: Pyramid,
    levels: np.ndarray,
    centres: np.ndarray,
    scales: np.ndarray,
    angles: np.ndarray,
) -> np.ndarray:
    """Return (n, 128) unit descriptors of patches 12 σ across."""
    step = scales * np.exp(1j * angles)
    frames = np.column_stack([centres, step, 1j * step])
    window = _DESCRIPTOR_WINDOW
    descriptors = gradient_histograms(pyramid, levels, frames, window, window, 8).reshape(-1, 128)
    _take_roots(descriptors)
    return descriptors


@kernel
def _peaks(histograms: np.ndarray) -> np.ndarray:
    """Smooth each circular histogram, and place its highest peak by a parabola."""
    bins = histograms.shape[1]
    angles = np.empty(len(histograms), np.float32)
    ring, smooth = np.empty(bins + 6, np.float32), np.empty(bins + 2, np.float32)
    for n in range(len(histograms)):
        for b in range(bins):
            ring[b + 3] = histograms[n, b]
        for b in range(3):
            ring[b], ring[bins + 3 + b] = ring[bins + b], ring[3 + b]
        for b in range(bins + 2):
            smooth[b] = ring[b] + 4 * (ring[b + 1] + ring[b + 3]) + 6 * ring[b + 2] + ring[b + 4]
        top = 1
        for b in range(2, bins + 1):
            top = b if smooth[b] > smooth[top] else top
        bend = 2 * smooth[top] - smooth[top - 1] - smooth[top + 1]
        shift = (smooth[top + 1] - smooth[top - 1]) / (2 * bend) if bend > 0 else 0.0
        angles[n] = (top - 1 + shift) * 2 * np.pi / bins
    return angles


@kernel
def _take_roots(descriptors: np.ndarray) -> None:
    """RootSIFT: Euclidean distance between the results is Hellinger distance between histograms."""
    for n in range(len(descriptors)):
        total = np.float32(1e-12)
        for j in range(descriptors.shape[1]):
            total += descriptors[n, j]
        for j in range(descriptors.shape[1]):
            descriptors[n, j] = np.sqrt(abs(descriptors[n, j]) / total)
