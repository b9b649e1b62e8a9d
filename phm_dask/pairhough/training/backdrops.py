"""Surroundings for objects that were cropped tightly, and clutter where images offer little.

Next to a repeated edge, a ranker would learn the edge instead of the object.
"""

from collections.abc import Sequence

import cv2
import numpy as np

_FEATHER = 0.05  # of a piece's shorter side


def clutter(shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Return overlapping shapes of all sizes, whose edges resemble those of photographs."""
    image = np.full(shape, 128, np.uint8)
    count = shape[0] * shape[1] // 250 + 1
    lengths = 5 / np.sqrt(rng.uniform(0.002, 1, count))  # equal area in each octave
    contrast = rng.uniform(10, 60)
    for length in lengths[np.argsort(-lengths * rng.lognormal(0, 0.5, count))]:
        sides = length * np.exp(rng.normal(0, 0.6) * np.array([1, -1]))
        box = (tuple(rng.uniform(0, shape[::-1])), tuple(sides), rng.uniform(0, 180))
        grey = (float(np.clip(rng.normal(128, contrast), 0, 255)),)
        if rng.random() < 0.3:
            cv2.ellipse(image, box, grey, -1, cv2.LINE_AA)
        else:
            cv2.fillConvexPoly(image, cv2.boxPoints(box).astype(np.int32), grey, cv2.LINE_AA)
    noisy = cv2.GaussianBlur(image, (0, 0), 0.7) + rng.normal(0, 2, shape)
    return noisy.clip(0, 255).astype(np.uint8)


def collage(
    shape: tuple[int, int], pieces: Sequence[np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """Cover a canvas with pieces of background, or with clutter if there are none."""
    if not pieces:
        return clutter(shape, rng)
    canvas = np.full(shape, pieces[0].mean(), np.uint8)
    step_y, step_x = np.maximum(0.8 * np.min([piece.shape for piece in pieces], axis=0), 1)
    for top in np.arange(-rng.uniform(0.2, 1) * step_y, shape[0], step_y):
        for left in np.arange(-rng.uniform(0.2, 1) * step_x, shape[1], step_x):
            piece = pieces[rng.integers(len(pieces))][:, :: rng.choice([-1, 1])]
            paste(canvas, piece, int(top), int(left), rng)
    return canvas


def paste(
    canvas: np.ndarray, piece: np.ndarray, top: int, left: int, rng: np.random.Generator
) -> None:
    """Blend a piece in. Each side continues outwards by a random margin, so no seam is a cue."""
    feather = max(_FEATHER * min(piece.shape), 2.0)
    margins = rng.integers(0, round(2 * feather) + 1, (2, 2))
    piece = np.pad(piece, margins, mode="edge")
    rows, columns = (np.arange(length) for length in piece.shape)
    ramps = [np.minimum((np.minimum(i, i[::-1]) + 1) / feather, 1) for i in (rows, columns)]
    y, x = rows + top - margins[0, 0], columns + left - margins[1, 0]
    rows, columns = rows[(y >= 0) & (y < canvas.shape[0])], columns[(x >= 0) & (x < canvas.shape[1])]
    if len(rows) and len(columns):
        under = canvas[y[rows[0]] : y[rows[-1]] + 1, x[columns[0]] : x[columns[-1]] + 1]
        over = piece[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        opacity = np.outer(ramps[0][rows], ramps[1][columns])
        under[:] = np.rint(over * opacity + under * (1 - opacity))
