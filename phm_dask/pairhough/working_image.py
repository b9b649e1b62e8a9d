"""An image at a model's working scale, with the features that its stages share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phm_dask.features.hog import hog_pyramid
from phm_dask.features.pyramid import Pyramid


@dataclass(frozen=True, eq=False)
class WorkingImage:
    """Each feature is computed on first use. A thread works on one such image at a time."""

    grey: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.grey.shape

    @cached_property
    def pyramid(self) -> Pyramid:
        return hog_pyramid(self.grey)
