"""What an extractor returns."""

from dataclasses import dataclass

import numpy as np

from phm_dask.columns import Columns


@dataclass(frozen=True, eq=False)
class Keypoints(Columns):
    """The key points of one image, in the coordinates of boxes.

    Attributes
    ----------
    xy : (n, 2) float32 array
    scale : (n,) float32 array
        σ in pixels. The descriptor sees about 12 σ across.
    angle : (n,) float32 array
        Radians, clockwise on screen.
    strength : (n,) float32 array
        The detector's response. Larger is more distinct.
    descriptors : (n, d) float32 array, or uint8 for packed bits
    """

    xy: np.ndarray
    scale: np.ndarray
    angle: np.ndarray
    strength: np.ndarray
    descriptors: np.ndarray
