"""What an extractor returns."""

from dataclasses import dataclass

import numpy as np

from phm_dask.columns import Columns


@dataclass(frozen=True, eq=False)
class Keypoints(Columns):
    """The key points of one image, in the coordinates of boxes."""

    xy: np.ndarray  # (n, 2) float32
    scale: np.ndarray  # float32 σ in pixels; the descriptor sees about 12 σ across
    angle: np.ndarray  # float32 radians, clockwise on screen
    strength: np.ndarray  # float32 detector response; larger is more distinct
    descriptors: np.ndarray  # (n, d) float32, or uint8 for packed bits
