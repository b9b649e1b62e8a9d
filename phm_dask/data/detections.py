"""What a model found in one image."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd

from phm_dask.columns import Columns
from phm_dask.geometry.boxes import BOX_COLUMNS, Boxes, as_boxes, axis_aligned


@dataclass(frozen=True, eq=False)
class Detections(Columns):
    """One row per object, best first. There are zero rows when nothing was found.

    Attributes
    ----------
    boxes : (n, 5) float array
        Rows of cx, cy, width, height and angle, in pixels and degrees clockwise.
    labels : (n,) str array
    scores : (n,) float array
        Calibrated probabilities.
    roundness : (n,) float array
        Each object's outline in its box: 1 fills the corners, and 2 is the inscribed ellipse.

    Examples
    --------
    >>> found = Detections.of([[50, 40, 30, 10, 90], [9, 9, 8, 8, 0]], ["bolt", "nut"], [0.9, 0.2])
    >>> found[found.scores > 0.5].axis_aligned_boxes.round().tolist()
    [[50.0, 40.0, 10.0, 30.0, 0.0]]
    """

    boxes: Boxes
    labels: np.ndarray
    scores: np.ndarray
    roundness: np.ndarray

    @classmethod
    def of(
        cls,
        boxes: ArrayLike = (),
        labels: ArrayLike = (),
        scores: ArrayLike = (),
        roundness: ArrayLike = 1.0,
    ) -> Self:
        """Build from plain sequences; with no arguments, the empty result."""
        rows = as_boxes(boxes)
        outline = np.broadcast_to(roundness, len(rows)).astype(np.float64)
        return cls(rows, np.asarray(labels, str), np.asarray(scores, np.float64), outline)

    @property
    def axis_aligned_boxes(self) -> Boxes:
        """The axis-aligned box around each object: tight where training learned the outline."""
        return axis_aligned(self.boxes, self.roundness)

    def to_pandas(self) -> pd.DataFrame:
        """Return the native table's columns, without ``image``."""
        geometry = dict(zip(BOX_COLUMNS, self.boxes.T, strict=True))
        return pd.DataFrame({"label": self.labels, **geometry, "score": self.scores})

    def _repr_html_(self) -> str:
        return self.to_pandas().to_html(float_format="{:.2f}".format, max_rows=40)
