"""The cascade of refiners, or the paper's ranking by templates alone."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from phm_dask.detection.calibration import Calibration
from phm_dask.geometry.boxes import Boxes, sizes
from phm_dask.geometry.overlap import share_outside
from phm_dask.pairhough import evidence
from phm_dask.pairhough.categories import Category, Views, common_period
from phm_dask.pairhough.proposals.source import Proposals, Search
from phm_dask.pairhough.ranking.box_series import BoxSeries
from phm_dask.pairhough.ranking.candidates import Candidates, likeliest
from phm_dask.pairhough.ranking.cascade import Cascade
from phm_dask.pairhough.ranking.refiner import Predictions, Refiner
from phm_dask.pairhough.templates import HogTemplate
from phm_dask.pairhough.working_image import WorkingImage

_WORTH_A_BATCH = 1.1  # times the proposals that have been refined
_SURE_MATCH, _UNMATCHED = 0.7, 0.4  # logs of votes over chance
_SURE_CLASS = 10.0  # a logit
_ODD_SIZE = 0.02  # the likelihood of any size, since images may be taken from another distance
_MOST_COLOUR = 4.0  # log-odds; an object of an unseen colour must still be able to win
_MOST_OUTSIDE = 0.3  # a box that shows even less gets no more credit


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
            return self._candidates(best, image, search)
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
        if others:
            opinions = [
                last,
                *(other.predict(image, last.boxes, fold, mirrors) for other in others),
            ]
            logits = np.mean([opinion.logits for opinion in opinions], axis=0)
            last = Predictions(last.boxes, logits, np.mean([o.margins for o in opinions], axis=0))
        colour = self.colour.predict(image, last.boxes, fold, mirrors) if self.colour else None
        refined = self._candidates(last, image, search, colour)
        if not (search.matches and evidence.MATCH in self.evidence):
            return refined
        # Where one object shows the very texture, a box that does not is less likely another.
        sureness = np.clip(search.matches.scores.max() - _SURE_MATCH, 0, 1)
        refined.evidence[:, self.evidence.index(evidence.MATCH)] = -_UNMATCHED * sureness
        return Candidates.concatenate([refined, self._matched(search.matches)])

    def _matched(self, matches: Proposals) -> Candidates:
        """Votes that match an example's texture place and name it better than refiners can."""
        column = np.array(self.evidence) == evidence.MATCH
        unbiased = matches.scores - self.calibration.bias / self.calibration.weights[column]
        table = np.outer(unbiased, column)
        classes, count = self.views.classes[matches.views], len(matches)
        class_evidence = np.zeros((count, len(self.categories), len(self.class_evidence)))
        class_evidence[np.arange(count), classes] = _SURE_CLASS
        return Candidates(matches.boxes, classes, np.ones(count), table, class_evidence)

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
        found = self._candidates(seen, image, search, last=False)
        if self.cascade.thrifty:  # so that boxes which differ only by a symmetry can merge
            found.boxes[:, 4] %= self._periods[found.classes]
        return found.boxes, self.calibration.log_odds(found.evidence)

    @cached_property
    def _periods(self) -> np.ndarray:
        return np.array([category.period for category in self.categories])

    @cached_property
    def _largest(self) -> np.ndarray:
        return np.array([category.largest for category in self.categories])

    def _candidates(
        self,
        seen: Predictions,
        image: WorkingImage,
        search: Search,
        colour: Predictions | None = None,
        last: bool = True,
    ) -> Candidates:
        """Pick each box's class, and gather its evidence. What is not known yet counts as 0."""
        size, count = sizes(seen.boxes), len(self.categories)
        class_evidence = np.zeros((len(seen), count, len(self.class_evidence)))
        classes, certainty = np.zeros(len(seen), np.int64), np.ones(len(seen))
        if count > 1:
            logits = {evidence.MLP: seen.logits, evidence.SIZE: self._size_logits(size)}
            if colour is not None:
                logits[evidence.COLOUR] = colour.logits
            if last and evidence.PAIR_VOTES in self.class_evidence:
                logits[evidence.PAIR_VOTES] = self._class_support(seen.boxes, search)
            for index, name in enumerate(self.class_evidence):
                class_evidence[..., index] = logits.get(name, 0)
            classes, certainty = likeliest(class_evidence @ self.class_weights)
        views = self.views.nearest(classes, seen.boxes)
        own_margins = np.where(classes[:, None] == self.views.classes, seen.margins, -np.inf)
        columns = {
            evidence.SVM: own_margins.max(axis=1),
            evidence.MLP: seen.scores,
            evidence.SMALLNESS: np.log(size / self.views.small[views]).clip(-1, 0),
            evidence.LARGENESS: np.log(self._largest[classes] / size).clip(-0.5, 0),
            evidence.OUTSIDE: share_outside(seen.boxes, image.shape).clip(0, _MOST_OUTSIDE),
            **{name: support(seen.boxes, views) for name, support in search.supports.items()},
        }
        if colour is not None:
            columns[evidence.COLOUR] = colour.scores.clip(-_MOST_COLOUR, _MOST_COLOUR)
        table = np.empty((len(seen), len(self.evidence)))
        for index, name in enumerate(self.evidence):
            table[:, index] = columns.get(name, 0)
        return Candidates(seen.boxes, classes, certainty, table, class_evidence)

    def _size_logits(self, size: np.ndarray) -> np.ndarray:
        """Size separates look-alike classes, but never decides alone."""
        mean, spread = np.array([(c.log_size, c.log_size_spread) for c in self.categories]).T
        misfit = (np.log(size)[:, None] - mean) / spread
        return np.log(np.exp(-0.5 * misfit**2) * (0.1 / spread) + _ODD_SIZE)

    def _class_support(self, boxes: Boxes, search: Search) -> np.ndarray:
        """Return the (n, classes) log density of pair votes."""
        count = len(self.categories)
        each, classes = np.repeat(boxes, count, axis=0), np.tile(np.arange(count), len(boxes))
        support = search.supports[evidence.PAIR_VOTES](each, self.views.nearest(classes, each))
        return support.reshape(len(boxes), count)
