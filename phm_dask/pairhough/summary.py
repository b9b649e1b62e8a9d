"""What training decided and measured, in words."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from phm_dask.pairhough.categories import Category
from phm_dask.pairhough.proposals.voter import Voter
from phm_dask.settings.features import SearchSettings

_ENOUGH_SCENES, _ENOUGH_OBJECTS = 10, 30  # with fewer, AP is uncertain by over 5 points
_STEADY_AP = 0.9  # below it, test AP has been up to 15 points higher
_HEADINGS = {
    "labelled": "headings as labelled",
    "half turns": "labelled headings held only up to half turns, and were aligned",
    "quarter turns": "labelled headings held only up to quarter turns, and were aligned",
    "discovered": "headings and sides discovered from axis-aligned boxes",
    "round": "round, so without a heading",
}


@dataclass(frozen=True, eq=False)
class Quality:
    """Measured at IoU 0.5 on training objects, each by stages that were fitted without it."""

    objects: np.ndarray  # per class: how many were held out
    average_precision: np.ndarray  # per class; NaN where none could be held out
    proposal_recall: np.ndarray  # per class: the share that had any proposal near
    precision: float  # at a score of 0.5
    recall: float
    unlabelled: int  # confident detections that were taken for objects without labels
    scenes: int | None  # different ones, with near-duplicates counted once

    @property
    def mean_average_precision(self) -> float:
        """NaN where no class could be held out."""
        measured = self.average_precision[self.objects > 0]
        return float(measured.mean()) if len(measured) else math.nan


def summarise(
    categories: Sequence[Category],
    voter: Voter,
    shrink: float,
    swept: Collection[str],
    quality: Quality | None,
) -> dict[str, str]:
    facts = {"method": "Pair Hough detector"}
    for index, category in enumerate(categories):
        low, high = np.divide(category.size_range(SearchSettings(), shrink), shrink)
        views = int((voter.views.classes == index).sum())
        notes = [
            f"{category.count} object{'s' * (category.count > 1)}",
            _HEADINGS[category.headings],
            f"rotational symmetry of order {category.symmetry}" * (category.symmetry > 1),
            f"{views} views" * (views > 1),
            f"mirrored {category.mirror}" if category.mirror else "not mirrored",
            "swept as well as voted for" * (category.label in swept),
            f"looked for from {low:.0f} to {high:.0f} px",
        ]
        facts[f"class {category.label}"] = "; ".join(filter(None, notes))
    features, words = voter.features, voter.vocabulary.renumbered
    facts["key points"] = (
        f"{features.extractor} at zoom {(features.zoom or 1) * shrink:.2f}; "
        f"{(words >= 0).sum()} of {len(words)} words vote"
    )
    facts["votes"] = (
        f"{len(voter.table.rows):,} under {len(voter.table.keys):,} keys; "
        f"h0 {voter.bandwidth:g}, q {voter.density_power:g}"
        + "; they match the examples' texture"
        * (voter.chance_density < math.inf)
    )
    return facts | (_quality(categories, quality) if quality else {})


def _quality(categories: Sequence[Category], quality: Quality) -> dict[str, str]:
    measured = np.flatnonzero(quality.objects)
    if not len(measured):
        return {
            "held-out quality": "unknown: a class needs 3 different objects to spare one",
            "caution": "scores rest on too few objects and scenes; label a few more to check them",
        }
    facts = {}
    if quality.unlabelled:
        facts["unlabelled objects"] = (
            f"about {quality.unlabelled}; they were left out of the negatives and these figures"
        )
    for index in measured.tolist() if len(categories) > 1 else ():
        facts[f"held-out {categories[index].label}"] = (
            f"AP50 {100 * quality.average_precision[index]:.1f}, "
            f"proposal recall {quality.proposal_recall[index]:.0%}"
        )
    facts["held-out quality"] = (
        f"AP50 {100 * quality.mean_average_precision:.1f} "
        f"on {quality.objects.sum()} objects; "
        f"proposal recall {quality.proposal_recall[measured].mean():.0%}; "
        f"precision {quality.precision:.0%} and recall {quality.recall:.0%} at score 0.5"
    )
    reasons = []
    if quality.scenes is not None and quality.scenes < _ENOUGH_SCENES:
        scenes = "one scene" if quality.scenes == 1 else f"{quality.scenes} different scenes"
        reasons.append(f"it rests on only {scenes}, with near-duplicates counted once")
    if quality.objects[measured].min() < _ENOUGH_OBJECTS:
        reasons.append(f"a class has fewer than {_ENOUGH_OBJECTS} objects")
    if quality.mean_average_precision < _STEADY_AP:
        reasons.append(
            "a few hard scenes or loose labels can set so low a figure, and the finished model "
            "learns from more objects than the held-out ones did"
        )
    if quality.unlabelled:
        reasons.append("test labels that miss objects too will give a lower AP")
    if reasons:
        facts["caution"] = f"the estimate may not hold on new images: {'; '.join(reasons)}"
    return facts
