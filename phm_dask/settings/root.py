"""All settings under one root."""

import os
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
# What `pretrained: true` means. A detector describes many crops an image, and a weak model one.
DETECTOR_NETWORK = "timm/mobilenetv3_large_100.ra_in1k"
WEAK_NETWORK = "timm/vit_small_patch14_dinov2.lvd142m"


class TileSettings(Section):
    """How a large image is cut up. These can change after training."""

    size: int | None = Field(None, ge=64)  # a tile's side in pixels, overlap included
    overlap: int | None = Field(None, ge=0)  # pixels that neighbouring tiles share


class Settings(Section):
    """The settings of both kinds of model."""

    random_state: int = Field(0, ge=0)
    bands: tuple[PositiveInt, ...] | None = Field(None, min_length=1)  # of a multiband image
    pretrained: bool | str = False  # or a network's name on the hub, or its folder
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

    @field_validator("pretrained", mode="before")
    @classmethod
    def _name_or_switch(cls, value: object) -> object:
        if not isinstance(value, bool | str | os.PathLike | None) or value == "":
            raise ValueError("give true, false, a network's name or a folder")
        return os.fspath(value) if isinstance(value, os.PathLike) else value or False

    def network(self, default: str) -> str | None:
        """Return the name or folder of the pretrained network that training should try."""
        return default if self.pretrained is True else self.pretrained or None


def flattened(values: Mapping[str, Any] | BaseModel, prefix: str = "") -> dict[str, Any]:
    """Return nested settings under dotted keys."""
    flat = {}
    for key, value in dict(values).items():
        if isinstance(value, Mapping | BaseModel):  # an empty group stays, as a heading alone
            flat.update(flattened(value, f"{prefix}{key}.") or {f"{prefix}{key}": None})
        else:
            flat[f"{prefix}{key}"] = value
    return flat
