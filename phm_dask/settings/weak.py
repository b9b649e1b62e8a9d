"""Settings of learning from image labels alone."""

from typing import Literal

from pydantic import Field

from phm_dask.settings.section import Section


class WeakSettings(Section):
    """The high-order kernel, its SVM, and the windows that it gives."""

    patches: Literal["dense", "keypoints"] = "dense"  # key points come from features.extractor
    words: int = Field(1000, ge=2, le=8192)
    burst: float = Field(0.5, ge=0, le=1)  # each of a word's n patches weighs n to minus this
    compensate: bool = True  # the patches of a common word that vote weigh as much as all did
    order: int = Field(3, ge=1, le=10)  # patches in a feature; 1 is a bag of words
    combined: bool = True  # add the lower orders
    mu: float = Field(1.0, ge=1e-9, le=1)  # in the combined kernel, order n weighs mu^(1 - n)
    normalisation: Literal["root", "cosine", "l1"] = "root"
    invariance: Literal["translation", "scale", "rotation"] | None = None  # with those before it
    colour: float | None = Field(None, ge=0, le=100)  # how much a difference in it weakens a vote
    cell: float = Field(32.0, ge=1)  # pixels of translation in a Hough bin
    scale_step: float = Field(0.5, ge=0.1, le=4)  # octaves in a Hough bin
    cost: float | None = Field(None, gt=0)  # the SVM's C
    mirror: bool = True  # also learn from mirror images, for the classes that are not handed
    windows: Literal["votes", "integral", "branch_and_bound"] = "votes"
    classify_by_windows: bool = True  # add the best window's evidence to the SVM's score
    window_power: float | None = Field(None, ge=0, le=1)  # a subwindow scores sum / patches^power
