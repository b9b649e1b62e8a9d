"""One picture of why a model decided as it did: a panel for each kind of evidence."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from phm_dask.data.explanation import Explanation
from phm_dask.geometry.boxes import scaled
from phm_dask.pictures.drawing import CLASS_COLOURS, Colour, as_rgb, draw_lines, overlay
from phm_dask.pictures.sheets import contact_sheet, fitted

_PANEL_SIDES = (640, 1400)  # small images are enlarged and large ones shrunk, to stay readable
_MOST_POINTS, _MOST_PAIRS = 4000, 800  # more would hide the image
_FOR: Colour = (255, 150, 70)
_AGAINST: Colour = (70, 150, 255)


def explanation_picture(
    picture: np.ndarray, why: Explanation, labels: Sequence[str] = (), min_score: float = 0.5
) -> np.ndarray:
    """Return key points, voting pairs, the vote map or patch scores, and boxes, side by side."""
    side = int(np.clip(max(picture.shape[:2]), *_PANEL_SIDES))
    zoom, picture = side / max(picture.shape[:2]), as_rgb(fitted(picture, side))
    dim = dimmed(picture)
    points, scales = why.points * zoom, why.scales * zoom

    panels = {f"{len(points):,} key points": draw_key_points(dim, points, scales, why.angles)}
    if len(why.pairs):
        panels[f"{len(why.pairs):,} pairs that voted for the detections"] = draw_pairs(
            dim, why.pairs * zoom
        )
    if len(why.votes):
        votes = why.votes * [zoom, zoom, 1]
        panels[f"{len(votes):,} votes for an object's centre"] = draw_vote_map(dim, votes)
    if why.patch_scores is not None:
        panels["Patch scores: orange for the class, blue against"] = draw_patch_scores(
            dim, points, scales, why.patch_scores
        )
    found = why.detections[why.detections.scores >= min_score]
    caption = f"Detections with score {min_score:g} or more: {len(found)}"
    if len(why.detections) and not len(found):
        found = why.detections[:1]
        caption = f"Nothing reaches score {min_score:g}; this is the best candidate"
    panels[caption] = overlay(picture, replace(found, boxes=scaled(found.boxes, zoom)), labels)
    return contact_sheet(
        list(panels.values()), list(panels), side, 2 if len(panels) == 4 else len(panels)
    )


def dimmed(picture: np.ndarray) -> np.ndarray:
    """Return a dark grey copy of an RGB picture, on which the evidence stands out."""
    return as_rgb(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) // 2)


def draw_key_points(
    dim: np.ndarray, points: np.ndarray, scales: np.ndarray, angles: np.ndarray | None
) -> np.ndarray:
    """Draw a circle of radius 1.5 σ at each point, with a spoke along its angle."""
    canvas, rows = dim.copy(), _spread(len(points), _MOST_POINTS)
    outline = np.exp(2j * np.pi * np.arange(17) / 16)
    if angles is not None:
        outline = np.append(0, outline) * np.exp(1j * angles[rows, None])
    rings = 1.5 * scales[rows, None] * outline
    draw_lines(
        canvas, list(points[rows, None] + np.stack([rings.real, rings.imag], -1)), CLASS_COLOURS[1]
    )
    return cv2.addWeighted(canvas, 0.75, dim, 0.25, 0)


def draw_pairs(dim: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Draw in faint layers, so that many lines add up to bright and few stay visible."""
    canvas = dim
    for layer in np.array_split(pairs[_spread(len(pairs), _MOST_PAIRS)][::-1], 4):
        lines = canvas.copy()
        draw_lines(lines, list(layer), CLASS_COLOURS[0])
        canvas = cv2.addWeighted(lines, 0.45, canvas, 0.55, 0)
    return canvas


def draw_vote_map(dim: np.ndarray, votes: np.ndarray) -> np.ndarray:
    height, width = dim.shape[:2]
    x, y, weight = votes.T
    binned = np.histogram2d(y, x, (height, width), ((0, height), (0, width)), weights=weight)[0]
    mass = cv2.GaussianBlur(binned, (0, 0), max(height, width) / 200)
    level = np.sqrt(mass.clip(0) / max(mass.max(), 1e-30))  # the root shows the lesser peaks too
    heat = cv2.applyColorMap((255 * level).astype(np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1]
    cover = np.minimum(2 * level, 1)[..., None]
    return as_rgb(dim * (1 - cover) + heat * cover)


def draw_patch_scores(
    dim: np.ndarray, points: np.ndarray, scales: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """Draw a disc for each patch, brighter for stronger evidence, and the strongest on top."""
    canvas, strength = dim.copy(), np.abs(scores)
    full = max(np.percentile(strength, 95), 1e-30) if len(scores) else 1.0
    for row in np.argsort(strength)[-_MOST_POINTS:]:
        share = min(strength[row] / full, 1)
        colour = share * np.array(_FOR if scores[row] > 0 else _AGAINST) + (1 - share) * 80
        centre, radius = points[row].astype(int).tolist(), int(np.clip(scales[row], 3, 12))
        cv2.circle(canvas, centre, radius, colour.tolist(), cv2.FILLED, cv2.LINE_AA)
    return canvas


def _spread(count: int, most: int) -> np.ndarray:
    """Choose at most ``most`` rows, evenly."""
    return np.linspace(0, count - 1, min(count, most)).astype(int)
