"""Settings of the Pair Hough detector."""

from typing import Literal

from pydantic import Field

from phm_dask.settings.section import Section


class CodebookSettings(Section):
    """How descriptors become words."""

    kind: Literal["kmeans", "tree"] = "kmeans"
    words: int | None = Field(None, ge=2, le=4096)


class PairSettings(Section):
    """Which key points vote together."""


class VotingSettings(Section):
    """How votes become proposals."""


class RankingSettings(Section):
    """How proposals become scored boxes."""


class TrainingSettings(Section):
    """How labels are interpreted and multiplied."""
