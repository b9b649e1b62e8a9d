"""An object's true sides, from its heading and the axis-aligned box around it."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from phm_dask.geometry.boxes import axis_aligned_sides

MOST_SHAPES = 80  # boxes that an outline needs at most
_ROUNDNESS = np.array([1.0, 1.2, 1.5, 2.0, 4.0])
_ASPECTS = np.exp(np.arange(-2.72, 2.73, 0.08))
# Minus a log prior. A cross is about as wide as long, but loose labels make long objects seem one.
_UNLIKELY = 6 * np.abs(np.log(_ASPECTS))[:, None] * np.maximum(_ROUNDNESS - 1.5, 0)
_PER_DEGREE = 2  # entries in the table of shapes
_LABEL_NOISE = 0.04  # of the log of a drawn box's width / height
_SIZE_NOISE = 0.02  # of the log of its size
_SHAPE_SPREAD = 0.15  # of the log of width / height among a class's objects
_ANGLE_NOISE = 2.5  # degrees, of a heading that matching found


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
        stretch, rotation = (a.ravel() for a in np.mgrid[-0.6:0.61:0.05, -6:6.1:1.0])
        tried = angles[:, None] + rotation
        aspects = self.aspect * np.exp(stretch)
        sides, misfit = _solve(bounds[:, None], tried, aspects, self.roundness)
        cost = (misfit / _LABEL_NOISE) ** 2
        cost += (stretch / _SHAPE_SPREAD) ** 2 + (rotation / _ANGLE_NOISE) ** 2
        best = np.arange(len(angles)), cost.argmin(axis=1)
        return sides[best], tried[best]


def fit_outline(
    bounds: np.ndarray,
    angles: np.ndarray,
    offsets: np.ndarray,
    preference: np.ndarray,
    prior: bool = True,
) -> tuple[Outline, float]:
    """Return the outline, and the offset of its axis from the angles, that explain the bounds.

    The bounds' shapes cannot tell a square from a disc. What does is that objects' sizes should
    not depend on their angles. ``preference`` for each offset decides where bounds cannot.
    Without the ``prior``, a long object may be slimmer than an ellipse, as a key is.
    """
    rows = np.rint((angles[:, None] + offsets) * _PER_DEGREE).astype(int) % (180 * _PER_DEGREE)
    shapes, lengths = (
        own.astype(np.float32)[:, None, None, None] - expected[rows]
        for own, expected in zip(_shape_and_length(bounds), _table(), strict=True)
    )
    scatter = np.abs(lengths - lengths.mean(axis=0)).mean(axis=0)
    costs = np.log(np.abs(shapes).mean(axis=0) + _LABEL_NOISE / 2) + np.log(scatter + _SIZE_NOISE)
    costs += prior * _UNLIKELY / len(bounds)
    best = (costs.min(axis=(1, 2)) - preference).argmin()
    # Few boxes allow many outlines, and the mean of those is safer than the best.
    weights = np.exp(len(bounds) * (costs[best].min() - costs[best]))
    aspect = np.exp(np.average(np.log(_ASPECTS), weights=weights.sum(axis=1)))
    roundness = 1 / np.average(1 / _ROUNDNESS, weights=weights.sum(axis=0))
    return Outline(float(aspect), float(roundness)), float(offsets[best])


def fit_roundness(bounds: np.ndarray, boxes: np.ndarray) -> float:
    """Return the roundness with which oriented boxes give these axis-aligned sides."""
    errors = [np.abs(np.log(axis_aligned_sides(boxes, each) / bounds)).sum() for each in _ROUNDNESS]
    return float(_ROUNDNESS[np.argmin(errors)])


@cache
def _table() -> tuple[np.ndarray, np.ndarray]:
    """Return `_shape_and_length` of bounds, by the angle, aspect and roundness of their object."""
    angles = np.arange(0, 180, 1 / _PER_DEGREE)[:, None]
    bounds = np.stack([_bounds(angles, _ASPECTS, each) for each in _ROUNDNESS], axis=2)
    return _shape_and_length(bounds.astype(np.float32))


def _shape_and_length(bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return logs. A sum of sides measures a long object's size better than their product."""
    return np.log(bounds[..., 0] / bounds[..., 1]), np.log(bounds[..., 0] + bounds[..., 1])


def _bounds(angles: np.ndarray, aspects: np.ndarray | float, roundness: float) -> np.ndarray:
    """Return the axis-aligned sides around objects of width 1."""
    shapes = np.ones((*np.broadcast_shapes(angles.shape, np.shape(aspects)), 5))
    shapes[..., 3], shapes[..., 4] = 1 / aspects, angles
    return axis_aligned_sides(shapes.reshape(-1, 5), roundness).reshape(*shapes.shape[:-1], 2)


def _solve(
    bounds: np.ndarray, angles: np.ndarray, aspects: np.ndarray | float, roundness: float
) -> tuple[np.ndarray, np.ndarray]:
    shape, length = _shape_and_length(bounds)
    unit_shape, unit_length = _shape_and_length(_bounds(angles, aspects, roundness))
    widths = np.exp(length - unit_length)
    return np.stack([widths, widths / aspects], axis=-1), shape - unit_shape
