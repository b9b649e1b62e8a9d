"""Settings of the Pair Hough detector."""

from typing import Literal

from pydantic import Field

from phm_dask.settings.section import Section


class CodebookSettings(Section):
    """How descriptors become words."""

    kind: Literal["kmeans", "tree"] = "kmeans"
    words: int | None = Field(None, ge=2, le=1024)
    informative_only: bool = True  # drop words that are no likelier on objects than elsewhere


class PairSettings(Section):
    """Which key points vote together."""

    single: bool = False  # key points vote alone: the paper's PHMs
    reach: int = Field(4, ge=1, le=6)  # octaves of distance, relative to σ, that pairs span
    partners: int = Field(32, ge=1, le=1024)  # of one point, which bounds repetitive textures
    nearest_first: bool = True  # or else in reading order, which depends on the rotation
    context: float = Field(0.0, ge=0, le=1)  # learn from points this many sizes outside the box
    proposals: int = Field(200, ge=1, le=5000)  # modes kept in any image; large ones keep more


class VotingSettings(Section):
    """How votes become proposals."""

    folded: bool = False  # four spaces of angles modulo 180°, in place of the full circle
    bandwidth: float | None = Field(None, gt=0, le=0.5)  # h0 of eq. 11
    density_power: float | None = Field(None, ge=0, le=1.5)  # q of eq. 11
    dense: bool | None = None  # every cell votes too; by default, wherever boxes are refined
    sweep: bool | None = None  # also propose by sliding the HOG templates over all rotations

    def casts_dense_votes(self, ranking: RankingSettings) -> bool:
        return ranking.refine if self.dense is None else self.dense


class RankingSettings(Section):
    """How proposals become scored boxes."""

    refine: bool = True  # small networks correct and rescore the boxes before the SVM ranks them
    colour: bool = True  # with refine, colour and brightness rescore the boxes
    effort: float = Field(1.0, gt=0, le=20)  # multiplies the networks' training steps


class TrainingSettings(Section):
    """How labels are interpreted and multiplied."""

    headings: Literal["auto", "labelled", "discover"] = "auto"
    views: Literal["auto", "pose", "one"] = "auto"  # auto clusters the boxes' shapes
    mirror: bool | None = None  # also learn from mirror images
    augment: bool = True  # also learn from augmented copies
