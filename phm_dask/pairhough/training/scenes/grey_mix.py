"""The mix of red, green and blue in which objects that differ only in colour have edges too."""

import cv2
import numpy as np

from phm_dask.geometry.boxes import centres, headings, padded
from phm_dask.pairhough.training.scenes.scene import Scene
from phm_dask.pairhough.working_image import LUMA, Mix

_CHROMAS = [(1, -1, 0), (0, 1, -1), (-1, 0, 1)]
_MIXES = np.array([LUMA, *(np.add(LUMA, sign * np.array(c)) for c in _CHROMAS for sign in (1, -1))])
_SAMPLES, _MOST_IN_SCENE = 16, 12
_MUCH_CLEARER = 2.0  # luma is sharper and steadier than chroma, so it stays unless beaten by this


def edge_strengths(scene: Scene) -> np.ndarray:
    """Return a row for each of some examples: its class, and its strong edges in each mix."""
    examples, rows = scene.examples[:_MOST_IN_SCENE], []
    windows, colours = padded(examples.boxes, 0.3), scene.working.colours
    for centre, heading, box in zip(
        centres(windows), headings(windows) / _SAMPLES, windows, strict=True
    ):
        patch = colours.patch(centre, heading * box[2], 1j * heading * box[3], _SAMPLES) @ _MIXES.T
        dx, dy = (cv2.Sobel(patch, cv2.CV_64F, *order) for order in ((1, 0), (0, 1)))
        rows.append(np.sqrt((dx**2 + dy**2).mean(axis=(0, 1))))
    return np.column_stack([examples.classes, np.reshape(rows, (-1, len(_MIXES)))])


def choose_mix(rows: np.ndarray) -> Mix:
    """Take the mix in which the faintest class is clearest."""
    faintest = np.min(
        [np.median(rows[rows[:, 0] == c, 1:], axis=0) for c in set(rows[:, 0])], axis=0
    )
    best = faintest.argmax()
    return (
        tuple(_MIXES[best].round(3).tolist())
        if faintest[best] > _MUCH_CLEARER * faintest[0]
        else LUMA
    )
