"""Settings of the stages that both methods share."""

import math
from typing import Self

from pydantic import Field, model_validator

from phm_dask.settings.section import Section


class FeatureSettings(Section):
    """How key points are found and described."""

    extractor: str = "dog"
    zoom: float | None = Field(None, gt=0, le=4)  # images are resized by this first
    contrast: float | None = Field(None, gt=0)  # least DoG response, in grey levels of 255
    upright: bool = False  # describe without rotating to the key point's own angle
    fixed_point: bool = True  # the scale space of `dog` is in int16, which is quicker


class SearchSettings(Section):
    """What to look for. These can change after training."""

    min_size: float | None = Field(None, gt=0)  # the longer side, in pixels
    max_size: float | None = Field(None, gt=0)
    min_angle: float = 0.0  # clockwise from min_angle to max_angle, so -30 to 30 is near upright
    max_angle: float = 360.0

    @model_validator(mode="after")
    def _ranges_are_not_empty(self) -> Self:
        if self.min_size and self.max_size and self.min_size >= self.max_size:
            raise ValueError("min_size must be less than max_size")
        if self.min_angle == self.max_angle:
            raise ValueError("min_angle and max_angle must differ, such as -15 and 15")
        return self

    @property
    def angle_span(self) -> float:
        """The degrees from ``min_angle`` clockwise to ``max_angle``."""
        return (self.max_angle - self.min_angle) % 360 or 360

    def size_range(self, low: float, high: float) -> tuple[float, float]:
        """Override a learned range. A limit that is set pushes the other one out of its way."""
        low = self.min_size or min(low, (self.max_size or math.inf) / 2)
        return low, self.max_size or max(high, 2 * low)
