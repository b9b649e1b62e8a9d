"""An object's true sides, from its heading and the axis-aligned box around it."""

from dataclasses import dataclass

import numpy as np

from phm_dask.geometry.boxes import axis_aligned_sides

_ROUNDNESS = (1.0, 1.3, 2.0, 4.0)
_ASPECTS = np.exp(np.arange(-2.72, 2.73, 0.08))
_LABEL_NOISE = 0.04  # of the log of a drawn box's width / height


@dataclass(frozen=True)
class Outline:
    """The shape that a class shares: its width / height, and how it fills its box."""

    aspect: float
    roundness: float

    def solve(self, bounds: np.ndarray, angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the sides that fill (..., 2) bounds at these angles, and the log misfit."""
        return _solve(bounds, angles, self.aspect, self.roundness)

    def fit_each(self, bounds: np.ndarray, angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return sides and angles, each object straying from the class as its label demands."""
        stretch, rotation = (a.ravel() for a in np.mgrid[-0.6:0.61:0.05, -8:8.1:1.0])
        tried = angles[:, None] + rotation
        aspects = self.aspect * np.exp(stretch)
        sides, misfit = _solve(bounds[:, None], tried, aspects, self.roundness)
        cost = (misfit / _LABEL_NOISE) ** 2 + (stretch / 0.15) ** 2 + (rotation / 2.5) ** 2
        best = np.arange(len(angles)), cost.argmin(axis=1)
        return sides[best], tried[best]


def fit_outline(
    bounds: np.ndarray, angles: np.ndarray, offsets: np.ndarray, preference: np.ndarray
) -> tuple[Outline, float]:
    """Return the outline, and the offset of its axis from the angles, that explain the bounds.

    The bounds' shapes cannot tell a square from a disc. What does is that objects' sizes should
    not depend on their angles. ``preference`` for each offset decides where bounds cannot.
    """
    best = (np.inf, Outline(1.0, 1.0), 0.0)
    for offset, bonus in zip(offsets, preference, strict=True):
        for roundness in _ROUNDNESS:
            sides, misfit = _solve(bounds, angles + offset, _ASPECTS[:, None], roundness)
            log_size = np.log(sides[..., 0])
            scatter = np.abs(log_size - np.median(log_size, axis=1, keepdims=True)).mean(axis=1)
            cost = np.log(np.abs(misfit).mean(axis=1) + _LABEL_NOISE / 2) + np.log(scatter + 0.02)
            cost -= bonus
            if cost.min() < best[0]:
                best = cost.min(), Outline(float(_ASPECTS[cost.argmin()]), roundness), float(offset)
    return best[1:]


def _solve(
    bounds: np.ndarray, angles: np.ndarray, aspects: np.ndarray | float, roundness: float
) -> tuple[np.ndarray, np.ndarray]:
    angles, aspects = np.broadcast_arrays(angles, aspects)
    shapes = np.zeros((*angles.shape, 5))
    shapes[..., 2], shapes[..., 3], shapes[..., 4] = aspects, 1, angles
    expected = axis_aligned_sides(shapes.reshape(-1, 5), roundness).reshape(*angles.shape, 2)
    # The longer side of an axis-aligned box is the better measure of a long object's size.
    scale = bounds.sum(axis=-1) / expected.sum(axis=-1)
    ratio = np.log(bounds / expected)
    return shapes[..., 2:4] * scale[..., None], ratio[..., 0] - ratio[..., 1]
