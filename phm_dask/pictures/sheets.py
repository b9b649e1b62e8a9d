"""Many small pictures on one sheet."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from phm_dask.pictures.drawing import PAPER, as_rgb, text_strip

_GAP = 6


def contact_sheet(
    patches: Sequence[np.ndarray],
    captions: Sequence[str] | None = None,
    side: int = 96,
    columns: int | None = None,
) -> np.ndarray:
    """Lay grey or RGB patches out in rows, each resized so that its longer side is ``side``."""
    tiles = [fitted(as_rgb(patch), side) for patch in patches]
    height = max((tile.shape[0] for tile in tiles), default=side)
    width = max((tile.shape[1] for tile in tiles), default=side)
    cells = [_centred(tile, height, width) for tile in tiles]
    if captions is not None:
        size = 10 if side < 200 else 15
        strips = [text_strip(caption, width, size) for caption in captions]
        cells = [np.vstack(pair) for pair in zip(cells, strips, strict=True)]
    step_x, step_y = width + _GAP, (cells[0].shape[0] if cells else height) + _GAP
    columns = columns or max(1, min(len(cells), math.ceil(math.sqrt(len(cells) * step_y / step_x))))
    rows = max(1, math.ceil(len(cells) / columns))
    sheet = np.full((rows * step_y + _GAP, columns * step_x + _GAP, 3), PAPER, np.uint8)
    for index, cell in enumerate(cells):
        top, left = _GAP + index // columns * step_y, _GAP + index % columns * step_x
        sheet[top : top + cell.shape[0], left : left + width] = cell
    return sheet


def fitted(picture: np.ndarray, side: int) -> np.ndarray:
    """Resize a picture so that its longer side is ``side``."""
    zoom = side / max(picture.shape[:2])
    size = [max(1, round(length * zoom)) for length in picture.shape[1::-1]]
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)


def _centred(tile: np.ndarray, height: int, width: int) -> np.ndarray:
    cell = np.full((height, width, 3), PAPER, np.uint8)
    top, left = (height - tile.shape[0]) // 2, (width - tile.shape[1]) // 2
    cell[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
    return cell
