"""All settings under one root."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field, PositiveInt, field_validator

from phm_dask.settings.detector import (
    CodebookSettings,
    PairSettings,
    RankingSettings,
    TrainingSettings,
    VotingSettings,
)
from phm_dask.settings.features import FeatureSettings, SearchSettings
from phm_dask.settings.section import Section
from phm_dask.settings.weak import WeakSettings

# Everything else is built into the model.
AFTER_TRAINING = ("bands", "search", "tiles")


class TileSettings(Section):
    """How a large image is cut up. These can change after training."""

    size: int | None = Field(None, ge=64)  # a tile's side in pixels, overlap included
    overlap: int | None = Field(None, ge=0)  # pixels that neighbouring tiles share


class Settings(Section):
    """The settings of both kinds of model."""

    random_state: int = Field(0, ge=0)
    bands: tuple[PositiveInt, ...] | None = Field(None, min_length=1)  # of a multiband image
    features: FeatureSettings = Field(default_factory=FeatureSettings)
    search: SearchSettings = Field(default_factory=SearchSettings)
    tiles: TileSettings = Field(default_factory=TileSettings)
    codebook: CodebookSettings = Field(default_factory=CodebookSettings)
    pairs: PairSettings = Field(default_factory=PairSettings)
    voting: VotingSettings = Field(default_factory=VotingSettings)
    ranking: RankingSettings = Field(default_factory=RankingSettings)
    training: TrainingSettings = Field(default_factory=TrainingSettings)
    weak: WeakSettings = Field(default_factory=WeakSettings)

    @field_validator("bands", mode="before")
    @classmethod
    def _split_bands(cls, value: object) -> object:
        """Accept 4 and 4,3,2 as well as a list."""
        return str(value).split(",") if isinstance(value, int | str) else value


def flattened(values: Mapping[str, Any] | BaseModel, prefix: str = "") -> dict[str, Any]:
    """Return nested settings under dotted keys."""
    flat = {}
    for key, value in dict(values).items():
        if isinstance(value, Mapping | BaseModel):  # an empty group stays, as a heading alone
            flat.update(flattened(value, f"{prefix}{key}.") or {f"{prefix}{key}": None})
        else:
            flat[f"{prefix}{key}"] = value
    return flat
