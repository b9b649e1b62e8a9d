"""The cascade of refiners, or the paper's ranking by templates alone."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from phm_dask.detection.calibration import Calibration
from phm_dask.geometry.boxes import Boxes
from phm_dask.pairhough.categories import Category, Views, common_period
from phm_dask.pairhough.proposals.source import Search
from phm_dask.pairhough.ranking.box_series import BoxSeries
from phm_dask.pairhough.ranking.candidates import Candidates
from phm_dask.pairhough.ranking.cascade import Cascade
from phm_dask.pairhough.ranking.refiner import Predictions, Refiner
from phm_dask.pairhough.ranking.scorer import Scorer
from phm_dask.pairhough.templates import HogTemplate
from phm_dask.pairhough.working_image import WorkingImage

_WORTH_A_BATCH = 1.1  # times the proposals that have been refined


@dataclass(frozen=True, eq=False)
class Ranker:
    """``refiners`` is a coarse one, a fine one and any second opinions; or none, as in the paper.

    ``templates`` has one for each view, or none if the model neither sweeps nor ranks by them.
    """

    categories: tuple[Category, ...]
    views: Views
    templates: tuple[HogTemplate, ...]
    refiners: tuple[Refiner, ...]
    colour: Refiner | None  # rescores the boxes that the others have placed
    evidence: tuple[str, ...]  # the columns that the calibration weighs
    calibration: Calibration
    class_evidence: tuple[str, ...]  # the columns that tell classes apart
    class_weights: tuple[float, ...]
    cascade: Cascade
    mirrored: bool  # the last stage also sees mirror images, where a class allows them
    series: BoxSeries = field(default_factory=BoxSeries)  # used only without refiners

    def rank(self, image: WorkingImage, search: Search, fold: int) -> Candidates:
        if not self.refiners:
            best = self.series.predict(self.templates, self.views, image, search.proposals, fold)
            return self._scorer.candidates(best, image, search)
        # Each stage moves the boxes. Then the hopeless go, and those that converged on another.
        coarse, fine, *others = self.refiners
        one = max(fold, 0) if self.cascade.thrifty else fold  # one member can place the boxes
        boxes, odds = self._first_stage(image, search, one)
        started = len(boxes)
        for stage, refiner in enumerate((coarse, fine)):
            boxes = self.cascade.after(stage, boxes, odds, started)
            boxes, odds = self._moved(refiner.predict(image, boxes, one), image, search)
        boxes = self.cascade.after(2, boxes, odds, started)
        mirrors = [category.mirror for category in self.categories] if self.mirrored else ()
        last = fine.predict(image, boxes, fold, mirrors)
        opinions = [other.predict(image, last.boxes, fold, mirrors) for other in others]
        last = Predictions.mean([last, *opinions])
        colour = self.colour.predict(image, last.boxes, fold, mirrors) if self.colour else None
        refined = self._scorer.candidates(last, image, search, colour)
        return self._scorer.with_matches(refined, search.matches, self.calibration)

    def _first_stage(
        self, image: WorkingImage, search: Search, fold: int
    ) -> tuple[Boxes, np.ndarray]:
        """Refine the best proposals, and then more for as long as they turn out to be objects."""
        waiting = self.cascade.ordered(search.proposals, common_period(self.categories))
        boxes, odds = waiting[:0], np.empty(0)
        while True:
            wanted = min(self.cascade.wanted(image.grey.size, boxes, odds), len(waiting))
            if wanted <= _WORTH_A_BATCH * len(boxes):
                return boxes, odds
            seen = self.refiners[0].predict(image, waiting[len(boxes) : wanted], fold)
            moved, their_odds = self._moved(seen, image, search)
            boxes, odds = np.vstack([boxes, moved]), np.append(odds, their_odds)

    def _moved(
        self, seen: Predictions, image: WorkingImage, search: Search
    ) -> tuple[Boxes, np.ndarray]:
        """Return the boxes after a stage that is not the last, and their log-odds."""
        found = self._scorer.candidates(seen, image, search, last=False)
        if self.cascade.thrifty:  # so that boxes which differ only by a symmetry can merge
            found.boxes[:, 4] %= self._periods[found.classes]
        return found.boxes, self.calibration.log_odds(found.evidence)

    @cached_property
    def _periods(self) -> np.ndarray:
        return np.array([category.period for category in self.categories])

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(
            self.categories, self.views, self.evidence, self.class_evidence, self.class_weights
        )
