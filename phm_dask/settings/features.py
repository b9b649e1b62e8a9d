"""Settings of the stages that both methods share."""

from pydantic import Field

from phm_dask.settings.section import Section


class FeatureSettings(Section):
    """How key points are found and described."""

    extractor: str = "dog"
    zoom: float | None = Field(None, gt=0, le=4)  # images are resized by this first
    contrast: float | None = Field(None, gt=0)  # least DoG response, in grey levels of 255
    upright: bool = False  # describe without turning to the key point's own angle


class SearchSettings(Section):
    """What to look for. These can change after training."""

    min_size: float | None = Field(None, gt=0)  # the longer side, in pixels
    max_size: float | None = Field(None, gt=0)
    min_angle: float = 0.0  # clockwise from min_angle to max_angle, so -30 to 30 is near upright
    max_angle: float = 360.0
