"""Surroundings for objects that were cropped tightly, and clutter where images offer little.

Next to a repeated edge, a ranker would learn the edge instead of the object.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from phm_dask.features.pyramid import resized

_REACH = 0.4  # of a piece's shorter side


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
    shape: tuple[int, ...], pieces: Sequence[np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """Cover a canvas with pieces of background, or with clutter if there are none."""
    if not pieces:
        return np.tile(clutter((shape[0], shape[1]), rng).T, (*shape[2:], 1, 1)).T.copy()
    canvas = np.full(shape, pieces[0].mean(), np.uint8)
    zoom = np.exp(rng.uniform(0, 1.2))  # enlarged pieces give calmer, larger structures
    step_y, step_x = np.maximum(
        1.1 * zoom * np.min([piece.shape[:2] for piece in pieces], axis=0), 1
    )
    for top in np.arange(-rng.uniform(0.2, 1) * step_y, shape[0], step_y):
        for left in np.arange(-rng.uniform(0.2, 1) * step_x, shape[1], step_x):
            piece = pieces[int(rng.integers(len(pieces)))][:, :: rng.choice([-1, 1])]
            paste(canvas, resized(np.ascontiguousarray(piece), zoom), int(top), int(left), rng)
    return canvas


def paste(
    canvas: np.ndarray, piece: np.ndarray, top: int, left: int, rng: np.random.Generator
) -> None:
    """Blend a piece in with no seam to learn.

    Its edge continues outwards and fades slowly, while the canvas's fine detail starts at once.
    """
    reach = max(round(_REACH * min(piece.shape[:2])), 2)
    fade, detail = (_ramps(piece.shape, reach, share, rng) for share in (1.0, rng.uniform(0.2, 1)))
    piece = np.pad(
        piece,
        [(reach, reach)] * 2 + [(0, 0)] * (piece.ndim - 2),
        mode="reflect" if rng.random() < 0.3 else "edge",
    )
    corner = np.array([top, left]) - reach
    first, last = np.maximum(corner, 0), np.minimum(corner + piece.shape[:2], canvas.shape[:2])
    if (first < last).all():
        under = canvas[first[0] : last[0], first[1] : last[1]]
        part = tuple(map(slice, first - corner, last - corner, strict=True))
        smooth = cv2.blur(under, (reach | 1, reach | 1)).astype(np.float32)
        blend = smooth + fade[part] * (piece[part] - smooth) + (1 - detail[part]) * (under - smooth)
        under[:] = np.rint(blend.clip(0, 255))


def _ramps(
    shape: tuple[int, ...], reach: int, share: float, rng: np.random.Generator
) -> np.ndarray:
    """Return 1 on a padded piece, falling to 0 within a random part of the padding on each side."""
    profiles = []
    for length in shape[:2]:
        outside = reach - np.arange(length + 2 * reach, dtype=np.float32)
        before, after = share * reach * rng.uniform(0.3, 1, 2)
        profiles.append((1 - np.maximum(outside / before, outside[::-1] / after)).clip(0, 1))
    return np.outer(*profiles).reshape(len(profiles[0]), -1, *[1] * len(shape[2:]))
