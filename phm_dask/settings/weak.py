"""Settings of learning from image labels alone."""

from typing import Literal

from pydantic import Field

from phm_dask.settings.section import Section

Invariance = Literal["translation", "scale", "rotation"]  # each includes those before it


class WeakSettings(Section):
    """The high-order kernel, its SVM, and the windows that it gives."""

    order: int = Field(3, ge=1, le=10)  # patches in a feature; 1 is a bag of words
    invariance: Invariance = "scale"
