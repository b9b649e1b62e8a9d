"""A close look at one label and one detection."""

import numpy as np

from phm_dask.geometry.boxes import Boxes, sizes, transformed
from phm_dask.pictures.drawing import Colour, as_rgb, draw_boxes
from phm_dask.pictures.sheets import fitted

LABEL_COLOUR: Colour = (64, 224, 255)
DETECTION_COLOUR: Colour = (255, 150, 70)
_SIDE = 200


def window_around(box: Boxes, shape: tuple[int, int]) -> tuple[slice, slice]:
    """Return the rows and columns around one box: a square, as far as the image allows."""
    side = np.minimum(max(32, round(1.7 * sizes(box)[0])), shape)
    top, left = np.clip(np.rint(box[0, 1::-1] - side / 2), 0, shape - side).astype(int).tolist()
    return slice(top, top + int(side[0])), slice(left, left + int(side[1]))


def close_up(
    pixels: np.ndarray, window: tuple[slice, slice], truth: Boxes, found: Boxes
) -> np.ndarray:
    """Draw boxes, given in the whole image's coordinates, on the pixels of a window.

    An axis-aligned box gets no arrow, since it may have no heading.
    """
    canvas = as_rgb(fitted(pixels, _SIDE))
    zoom = _SIDE / max(pixels.shape[:2])
    matrix = zoom * np.array([[1, 0, -window[1].start], [0, 1, -window[0].start]])
    for boxes, colour in ((truth, LABEL_COLOUR), (found, DETECTION_COLOUR)):
        draw_boxes(canvas, transformed(boxes, matrix), colour, arrows=bool(boxes[:, 4].any()))
    return canvas
