"""The objects of the generated scenes. Each points along +x, and none is its own mirror image."""

from collections.abc import Callable
from functools import cache

import numpy as np
from PIL import Image, ImageDraw


@cache
def sprite(kind: str) -> np.ndarray:
    """Return an RGBA picture of one of `KINDS`, cropped to the object."""
    page = Image.new("RGBA", (400, 240))
    _PAINTERS[kind](ImageDraw.Draw(page))
    return np.array(page.crop(page.getbbox()))


def _fish(pen: ImageDraw.ImageDraw) -> None:
    orange, rust, white, dark = "#f58220", "#c9481a", "#fff6e8", "#2a1a14"
    pen.polygon([(110, 130), (6, 52), (34, 128), (14, 186)], rust, dark, 5)
    pen.polygon([(150, 84), (128, 10), (214, 28), (280, 70)], rust, dark, 5)
    pen.polygon([(214, 184), (196, 226), (268, 188)], rust, dark, 5)
    for start in (165, 195, 225):
        pen.line([(start + 14, 76), (start - 14, start // 5 - 8)], white, 6)
    pen.ellipse((84, 62, 396, 198), orange, dark, 6)
    pen.polygon(
        [(268, 67), (296, 73), (280, 130), (298, 187), (270, 193), (252, 130)], white, dark, 5
    )
    pen.polygon(
        [(146, 82), (170, 74), (184, 124), (166, 185), (144, 178), (158, 124)], white, dark, 5
    )
    pen.polygon([(244, 138), (196, 136), (212, 174)], dark)
    for x, y, radius in ((216, 98, 11), (120, 122, 9), (316, 160, 7)):
        pen.circle((x, y), radius, dark)
    pen.circle((338, 112), 19, white, dark, 4)
    pen.circle((341, 112), 9, dark)
    pen.line([(388, 146), (350, 152)], dark, 6)


def _key(pen: ImageDraw.ImageDraw) -> None:
    brass, shine, dark, hole = "#e3b94f", "#fff0b8", "#4a3510", (0, 0, 0, 0)
    teeth = [(370, 176), (346, 176), (340, 146), (318, 146), (312, 190), (286, 190), (278, 150)]
    blade = [
        (130, 88),
        (372, 88),
        (396, 116),
        *teeth,
        (256, 150),
        (240, 176),
        (216, 140),
        (130, 140),
    ]
    pen.polygon(blade, brass, dark, 5)
    pen.line([(186, 108), (356, 108)], dark, 9)
    pen.rectangle((150, 72, 180, 156), shine, dark, 5)
    pen.circle((84, 116), 80, brass, dark, 6)
    pen.arc((22, 54, 146, 178), 215, 330, shine, 11)
    pen.circle((50, 116), 23, hole, dark, 6)
    pen.polygon([(96, 84), (134, 112), (98, 122)], dark)
    pen.circle((100, 158), 13, dark)


def _board(pen: ImageDraw.ImageDraw) -> None:
    green, gold, steel, dark = "#1f8a5b", "#f2d16b", "#e4e9ee", "#14181c"
    pen.polygon([(4, 14), (300, 14), (344, 58), (344, 226), (4, 226)], green, "#0c3d28", 6)
    pen.rectangle((286, 118, 396, 196), steel, dark, 5)
    pen.rectangle((346, 136, 372, 152), dark)
    pen.rectangle((346, 164, 372, 180), dark)
    for x in (112, 142, 172):
        pen.rectangle((x - 7, 44, x + 7, 166), steel)
    pen.rectangle((92, 62, 192, 148), dark)
    pen.circle((114, 84), 9, steel)
    pen.line([(192, 126), (236, 126), (262, 156), (286, 156)], gold, 8)
    pen.line([(40, 92), (40, 160), (76, 196), (150, 196)], gold, 8)
    pen.circle((252, 66), 28, steel, dark, 5)
    pen.pieslice((224, 38, 280, 94), 100, 230, dark)
    pen.rectangle((176, 182, 246, 210), "#f4f0e0", dark, 4)
    pen.circle((42, 52), 20, dark, gold, 9)


_PAINTERS: dict[str, Callable[[ImageDraw.ImageDraw], None]] = {
    "board": _board,
    "fish": _fish,
    "key": _key,
}
KINDS = tuple(_PAINTERS)
