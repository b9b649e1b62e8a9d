"""The second stage: from rough proposals to well-placed boxes, each with a class and evidence."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from phm_dask.features.pyramid import Pyramid
from phm_dask.geometry.boxes import Boxes, sizes
from phm_dask.geometry.overlap import suppress
from phm_dask.pairhough.calibration import Candidates
from phm_dask.pairhough.categories import Category, Proposals, Views
from phm_dask.pairhough.refiner import Refiner, Verdicts
from phm_dask.tweak import tweak
from phm_dask.pairhough.templates import Template

Support = Callable[[Boxes, np.ndarray], np.ndarray]  # the density of votes at boxes of views

_NO_SUPPORT = 0.02  # added to that density, so that its logarithm has a floor
_TRIED_SIZES = (0.85, 1.0, 1.18)  # of boxes in a round hypothesis, when nothing refines them
_ODD_SIZE = 0.02  # the likelihood of any size, since images may be taken from another distance


@dataclass(frozen=True, eq=False)
class Ranker:
    """``refiners`` is a coarse one and a fine one, or none, as in the paper.

    ``templates`` has one for each view, or none if the model neither sweeps nor ranks by them.
    """

    categories: tuple[Category, ...]
    views: Views
    templates: tuple[Template, ...]
    refiners: tuple[Refiner, ...]

    def rank(self, pyramid: Pyramid, proposals: Proposals, support: Support, fold: int) -> Candidates:
        if not self.refiners:
            return self._best_boxes(pyramid, proposals, support, fold)
        # Each look moves the boxes. Then the hopeless go, and those that have converged on another.
        coarse, fine = self.refiners
        room = tweak("room", 0.25) * len(proposals) ** 0.8 + 10
        first = coarse.judge(pyramid, proposals.boxes, fold)
        odds = 0.5 * first.scores + 2 * first.margins.max(axis=1) + proposals.scores
        kept = _promising(first.boxes, odds, 3 * room, tweak("t1", -6.0))
        rough = coarse.judge(pyramid, first.boxes[kept], fold)
        side = self._side_evidence(rough, rough.logits.argmax(axis=1), support)
        odds = 0.3 * rough.scores + 2.5 * side[:, 0] + side[:, 1]
        kept = _promising(rough.boxes, odds, 1.3 * room, tweak("t2", -5.5))
        rough, log_votes = rough[kept], side[kept, 1]
        third = fine.judge(pyramid, rough.boxes, fold)
        odds = 0.4 * third.scores + 2.5 * third.margins.max(axis=1) + log_votes
        kept = _promising(third.boxes, odds, room, tweak("t3", -6.5))
        last, rough = fine.judge(pyramid, third.boxes[kept], fold), rough[kept]
        classes, certainty = self._compete(last.boxes, 0.7 * last.logits + 0.3 * rough.logits)
        evidence = [self._side_evidence(last, classes, support), rough.scores, last.scores]
        return Candidates(last.boxes, classes, certainty, np.column_stack(evidence))

    def _side_evidence(self, seen: Verdicts, classes: np.ndarray, support: Support) -> np.ndarray:
        """Return the first columns of `EVIDENCE`, which owe nothing to the networks."""
        views = self.views.nearest(classes, seen.boxes)
        margins = np.where(classes[:, None] == self.views.classes, seen.margins, -np.inf).max(axis=1)
        smallness = np.clip(np.log(self.views.small[views] / sizes(seen.boxes)), 0, 1)
        return np.column_stack([margins, np.log(support(seen.boxes, views) + _NO_SUPPORT), -smallness])

    def _compete(self, boxes: Boxes, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pick each box's class. Size separates look-alikes, but never decides alone."""
        mean, spread = np.array([(c.log_size, c.log_size_spread) for c in self.categories]).T
        misfit = (np.log(sizes(boxes))[:, None] - mean) / spread
        logits = logits + np.log(np.exp(-0.5 * misfit**2) * (0.1 / spread) + _ODD_SIZE)
        certainty = np.exp(logits.max(axis=1) - np.logaddexp.reduce(logits, axis=1))
        return logits.argmax(axis=1), certainty

    def _best_boxes(self, pyramid: Pyramid, proposals: Proposals, support: Support, fold: int) -> Candidates:
        """Section 4.2: in each round hypothesis, keep the box that the class's SVMs like best."""
        classes = self.views.classes[proposals.views]
        source, views = np.nonzero(classes[:, None] == self.views.classes)
        source, views = np.tile(source, len(_TRIED_SIZES)), np.tile(views, len(_TRIED_SIZES))
        circles = proposals.boxes[source]
        size = sizes(circles) * np.repeat(_TRIED_SIZES, len(source) // len(_TRIED_SIZES))
        boxes = self.views.boxes(views, circles[:, :2], size, circles[:, 4])
        margins = np.full((len(boxes), len(self.views)), -np.inf)
        for view, template in enumerate(self.templates):
            margins[views == view, view] = template.score(pyramid, boxes[views == view], fold)
        order = np.argsort(-margins.max(axis=1), kind="stable")
        best = order[np.unique(source[order], return_index=True)[1]]
        seen, silent = Verdicts(boxes, margins[:, :0], margins)[best], np.zeros((len(best), 2))
        evidence = np.column_stack([self._side_evidence(seen, classes, support), silent])
        return Candidates(seen.boxes, classes, np.ones(len(best)), evidence)


def _promising(boxes: Boxes, odds: np.ndarray, room: float, least: float) -> np.ndarray:
    """Keep all likely boxes, and the best doubtful ones while there is room."""
    best = np.argsort(-odds, kind="stable")[: int(1.5 * room + (odds > 0).sum())]
    best = best[odds[best] > least]
    distinct = best[suppress(boxes[best], odds[best], tweak("dedupe", 0.75), max_turn=25)]
    return distinct[: max(int(room), int((odds[distinct] > 0).sum()))]
