"""SIFT angles and RootSIFT descriptors, each from one small resampled patch."""

import numpy as np

from phm_dask.compiled import kernel
from phm_dask.features.gradients import Pooling, gradient_histograms, unbatched
from phm_dask.features.pyramid import Pyramid
from phm_dask.simd import LANES, full, load, sqrt, store, where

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
    return _peaks(histograms.reshape(-1, _ANGLE_BINS, LANES))[: len(frames)]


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
    descriptors = gradient_histograms(pyramid, levels, frames, window, window, 8)
    _take_roots(descriptors)
    return unbatched(descriptors, len(frames))


@kernel
def _peaks(batches: np.ndarray) -> np.ndarray:
    """Smooth each circular histogram, and place its highest peak by a parabola."""
    angles = np.empty(len(batches) * LANES, np.float32)
    smooth = np.empty((_ANGLE_BINS + 2, LANES), np.float32)
    for n in range(len(batches)):
        for b in range(_ANGLE_BINS + 2):
            total = full(np.float32(0), LANES)
            for k, weight in enumerate((1, 4, 6, 4, 1)):
                total += weight * load(batches[n], (b + k - 3) % _ANGLE_BINS * LANES, LANES)
            store(smooth, b * LANES, total)
        highest, angle = full(np.float32(-1), LANES), full(np.float32(0), LANES)
        for b in range(_ANGLE_BINS):
            before, own = load(smooth, b * LANES, LANES), load(smooth, (b + 1) * LANES, LANES)
            after = load(smooth, (b + 2) * LANES, LANES)
            bend, higher = 2 * own - before - after, own > highest
            angle = where(higher, b + where(bend > 0, (after - before) / (2 * bend), 0), angle)
            highest = where(higher, own, highest)
        store(angles, n * LANES, angle * (2 * np.pi / _ANGLE_BINS))
    return angles


@kernel
def _take_roots(batches: np.ndarray) -> None:
    """RootSIFT: Euclidean distance between the results is Hellinger distance between histograms."""
    for n in range(len(batches)):
        batch = batches[n]
        total = full(np.float32(1e-12), LANES)
        for at in range(0, batch.size, LANES):
            total += load(batch, at, LANES)
        for at in range(0, batch.size, LANES):
            store(batch, at, sqrt(load(batch, at, LANES) / total))
