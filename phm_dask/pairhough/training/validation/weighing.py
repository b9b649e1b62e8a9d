"""How the columns of evidence are weighed: by their priors, and then as held-out objects show."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from phm_dask.detection.calibration import Calibration
from phm_dask.pairhough import evidence
from phm_dask.pairhough.categories import Category, Views
from phm_dask.pairhough.ranking.cascade import Cascade
from phm_dask.pairhough.ranking.ranker import Ranker
from phm_dask.pairhough.ranking.refiner import Refiner
from phm_dask.pairhough.templates import HogTemplate
from phm_dask.pairhough.training.validation.out_of_fold import Outcomes
from phm_dask.pairhough.training.validation.probabilities import (
    PartialLabels,
    Prior,
    Priors,
    calibrate,
    fit_class_weights,
)
from phm_dask.settings.detector import RankingSettings

# Objects in new scenes score lower than held-out ones from the same few scenes. So many log-odds,
# divided by the number of different scenes, make up for that.
_NEW_SCENES, _MOST_FOR_NEW_SCENES = 3.5, 2.0
_NEW_OBJECTS, _MOST_FOR_NEW_OBJECTS = 4.0, 1.8  # likewise for few examples of a class
_MATCH, _WITHOUT_MATCH = 3.5, 0.55  # a match's weight, and the factor on all other evidence
# From so few examples, votes and colours carry over to new scenes better than shapes do.
_FROM_FEW = {evidence.SVM: 0.6, evidence.MLP: 0.6, evidence.PAIR_VOTES: 1.6, evidence.COLOUR: 1.3}


@dataclass(frozen=True, eq=False)
class Weighing:
    priors: Priors  # of the evidence for an object
    class_priors: Priors  # and for its class
    calibration: PartialLabels
    class_weights: np.ndarray
    doubt: float = math.inf  # log-odds above which a false positive among objects is not mined

    @classmethod
    def prior(cls, settings: RankingSettings, dense: bool) -> Self:
        objects = {
            evidence.SVM: Prior(1.8 if settings.refine else 2.2, 0.8),
            evidence.PAIR_VOTES: Prior(0.6, 0.4) if dense else Prior(1.1, 0.2),
            # Training has no very small objects, but must not conclude that there never are any.
            evidence.SMALLNESS: Prior(0.9 if settings.refine else 0.3, 0.45, most=1.8),
        }
        classes = {evidence.MLP: Prior(0.5, 0.3), evidence.SIZE: Prior(1.0, 0.2, most=1.2)}
        if dense:  # it has seen every training object, so those would overrate it
            objects[evidence.DENSE_VOTES] = Prior(0.6, 0.1, most=0.9)
            objects[evidence.SURE_VOTE] = Prior(0.3, 0.03, most=0.35)
        if settings.refine:
            objects[evidence.OUTSIDE] = Prior(5.0, 3.0, most=12)
            objects[evidence.LARGENESS] = Prior(0.5, 6.0, most=8)  # for look-alikes in other sizes
            objects[evidence.MLP], classes[evidence.PAIR_VOTES] = Prior(0.35, 0.22), Prior(0.7, 0.5)
        if settings.refine and settings.colour:
            objects[evidence.COLOUR] = Prior(0.7, 0.15, most=1.1)
            classes[evidence.COLOUR] = Prior(0.9, 0.4)
        priors, class_priors = Priors(objects, 0.5), Priors(classes, 0.0)
        return cls(priors, class_priors, priors.calibration, class_priors.calibration.weights)

    def fitted(self, outcomes: Outcomes, repeats: int = 1) -> Self:
        """Fit to out-of-fold predictions, which show each object ``repeats`` times."""
        seen = outcomes[outcomes.held_out]
        calibration = calibrate(seen.evidence, seen.found, seen.apart, self.priors, repeats)
        found = seen[seen.found]
        weights = fit_class_weights(
            found.class_evidence, found.true_classes, self.class_priors, repeats
        )
        doubt = _level_of_doubt(outcomes, calibration)
        return replace(self, calibration=calibration, class_weights=weights, doubt=doubt)

    def for_new_scenes(self, different_scenes: int, objects: float) -> Self:
        """``objects`` counts the examples of a usual class."""
        shift = min(_NEW_SCENES / different_scenes, _MOST_FOR_NEW_SCENES)
        shift += min(_NEW_OBJECTS / objects, _MOST_FOR_NEW_OBJECTS)
        return replace(
            self, calibration=replace(self.calibration, bias=self.calibration.bias + shift)
        )

    def with_matches(self, classes: int) -> Self:
        """Add the evidence of matched texture, and make a box without a match less sure."""
        columns = {**self.priors.columns, evidence.MATCH: Prior(_MATCH, 0)}
        # Without a match, the class is little better than a guess.
        bias = _WITHOUT_MATCH * self.calibration.bias - math.log(classes) / 2
        trust, class_trust = (
            np.array([_FROM_FEW.get(name, 1) for name in priors.columns])
            for priors in (self.priors, self.class_priors)
        )
        weights = np.append(_WITHOUT_MATCH * trust * self.calibration.weights, _MATCH)
        return replace(
            self,
            priors=replace(self.priors, columns=columns),
            calibration=replace(self.calibration, weights=weights, bias=bias),
            class_weights=class_trust * self.class_weights,
        )

    def ranker(
        self,
        categories: tuple[Category, ...],
        views: Views,
        templates: tuple[HogTemplate, ...],
        refiners: tuple[Refiner, ...],
        cascade: Cascade,
    ) -> Ranker:
        """Join fitted stages under these weights. A refiner of colours comes last."""
        has_colour = evidence.COLOUR in self.priors.columns
        return Ranker(
            categories,
            views,
            templates,
            refiners[:-1] if has_colour else refiners,
            refiners[-1] if has_colour else None,
            tuple(self.priors.columns),
            Calibration(self.calibration.weights, self.calibration.bias),
            tuple(self.class_priors.columns),
            tuple(self.class_weights.tolist()),
            cascade,
            mirrored=True,
        )


def _level_of_doubt(outcomes: Outcomes, calibration: Calibration) -> float:
    """It is that of a weak true object, but never spares more false positives than are hits."""
    odds = calibration.log_odds(outcomes.evidence)
    hits, alarms = odds[outcomes.found], -np.sort(-odds[outcomes.apart & outcomes.among_objects])
    if not len(hits):
        return np.inf
    return max([np.percentile(hits, 15), *alarms[int(0.7 * len(hits)) :][:1]])
