"""Boxes, arrows and text on RGB pictures."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont
lazy from matplotlib import get_data_path

from phm_dask.data.detections import Detections
from phm_dask.geometry.boxes import Boxes, centres, corners, headings

Colour = tuple[int, int, int]
PAPER: Colour = (255, 255, 255)
INK: Colour = (25, 28, 33)
CLASS_COLOURS: tuple[Colour, ...] = (
    (255, 214, 10),
    (64, 224, 255),
    (255, 120, 200),
    (130, 245, 110),
    (255, 150, 70),
    (190, 160, 255),
    (255, 255, 255),
    (255, 110, 110),
)
_SUBPIXEL_BITS = 4
_ARROW = np.array([0.3, 0.65, 0.56 + 0.05j, 0.65, 0.56 - 0.05j])  # in widths, from the centre


def as_rgb(picture: np.ndarray) -> np.ndarray:
    """Return a fresh RGB copy of a grey or RGB picture with values from 0 to 255."""
    pixels = np.clip(picture, 0, 255).astype(np.uint8, order="C")
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels


def overlay(picture: np.ndarray, found: Detections, labels: Sequence[str] = ()) -> np.ndarray:
    """Return the picture with each detection's box, heading arrow, label and score.

    Give the model's ``labels`` so that a class has the same colour in every picture.
    """
    canvas = as_rgb(picture)
    names = list(dict.fromkeys([*labels, *sorted(found.labels)]))
    colours = [CLASS_COLOURS[names.index(label) % len(CLASS_COLOURS)] for label in found.labels]
    typical = np.median(found.boxes[:, 2:4].max(axis=1)) if len(found) else 0.0
    weight = float(np.clip(typical / 150, 1, max(1, max(canvas.shape) / 800)))
    for box, colour in zip(found.boxes, colours, strict=True):
        draw_boxes(canvas, box[None], colour, round(1.5 * weight), arrows=True)
    page = Image.fromarray(canvas)
    pen, font = ImageDraw.Draw(page), _font(round(11 * weight))
    for row, outline in reversed(list(enumerate(corners(found.boxes)))):  # the best on top
        text = f"{found.labels[row] if len(names) > 1 else ''} {found.scores[row]:.2f}".strip()
        x, y = outline[outline[:, 1].argmin()]
        _, _, width, height = pen.textbbox((0, 0), text, font)
        x = float(np.clip(x - width / 2, 2, max(2, page.width - width - 2)))
        y = float(np.clip(y - height - 3, 0, max(0, page.height - height - 2)))
        pen.rectangle((x - 2, y, x + width + 1, y + height + 1), colours[row])
        pen.text((x, y), text, INK, font)
    return np.array(page)


def draw_boxes(
    canvas: np.ndarray, boxes: Boxes, colour: Colour, thickness: int = 2, arrows: bool = False
) -> None:
    """Draw outlines in place. An arrow runs along the heading, out through the box's front."""
    lines = list(corners(boxes)[:, [0, 1, 2, 3, 0]])
    if arrows:
        arrow = centres(boxes)[:, None] + boxes[:, 2:3] * _ARROW * headings(boxes)[:, None]
        lines += list(np.stack([arrow.real, arrow.imag], axis=-1))
    draw_lines(canvas, lines, INK, thickness + 2)  # a dark rim shows on any background
    draw_lines(canvas, lines, colour, thickness)


def draw_lines(
    canvas: np.ndarray, lines: Sequence[np.ndarray], colour: Colour, thickness: int = 1
) -> None:
    """Draw smooth open lines in place, each through its (n, 2) points in box coordinates."""
    fixed = [np.rint((line - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32) for line in lines]
    if fixed:
        cv2.polylines(canvas, fixed, False, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)


def text_strip(text: str, width: int, size: int = 11) -> np.ndarray:
    """Return one line of dark text on white, cut off at ``width``."""
    strip = Image.new("RGB", (width, round(1.5 * size)), PAPER)
    ImageDraw.Draw(strip).text((1, size // 8), text, INK, _font(size))
    return np.array(strip)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Pillow's own font has no accents; this one also has Greek and Cyrillic."""
    return ImageFont.truetype(f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf", size)
