"""The second stage: from rough proposals to well-placed boxes, each with a class and evidence."""

from dataclasses import dataclass

import numpy as np

from phm_dask.features.pyramid import Pyramid
from phm_dask.geometry.boxes import Boxes, sizes
from phm_dask.geometry.overlap import suppress
from phm_dask.pairhough.calibration import EVIDENCE, Candidates
from phm_dask.pairhough.categories import Category, Proposals, Views
from phm_dask.pairhough.refiner import Refiner, Verdicts
from phm_dask.pairhough.templates import Template

_TRIED_SIZES = (0.85, 1.0, 1.18)  # of boxes in a round hypothesis, when nothing refines them
_ODD_SIZE = 0.02  # the likelihood of any size, since images may be taken from another distance


@dataclass(frozen=True, eq=False)
class Ranker:
    """``refiners`` is a coarse one and a fine one, or none, as in the paper."""

    categories: tuple[Category, ...]
    views: Views
    templates: tuple[Template, ...]
    refiners: tuple[Refiner, ...]

    def rank(self, pyramid: Pyramid, proposals: Proposals, fold: int) -> Candidates:
        """Return candidates with all their evidence but that of the votes."""
        if not self.refiners:
            return self._best_boxes(pyramid, proposals, fold)
        # Each look moves the boxes, and drops the hopeless and those that have converged on another.
        coarse, fine = self.refiners
        first = coarse.judge(pyramid, proposals.boxes, fold)
        second = coarse.judge(pyramid, first.boxes[_promising(first, -3.5, 0.75)], fold)
        second = second[_promising(second, -3.0, 0.65)]
        third = fine.judge(pyramid, second.boxes, fold)
        kept = _promising(third, -5.0, 0.7)
        last, rough = fine.judge(pyramid, third.boxes[kept], fold), second[kept]
        classes, certainty = self._compete(last.boxes, 0.7 * last.logits + 0.3 * rough.logits)
        evidence = np.zeros((len(last), len(EVIDENCE)))
        views = self.views.nearest(classes, last.boxes)
        evidence[:, 0] = self.template_scores(pyramid, last.boxes, views, fold)
        evidence[:, 2], evidence[:, 3] = rough.scores, last.scores
        return Candidates(last.boxes, classes, certainty, evidence)

    def template_scores(
        self, pyramid: Pyramid, boxes: Boxes, views: np.ndarray, fold: int
    ) -> np.ndarray:
        scores = np.zeros(len(boxes))
        for view in np.unique(views):
            scores[views == view] = self.templates[view].score(pyramid, boxes[views == view], fold)
        return scores

    def _compete(self, boxes: Boxes, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pick each box's class. Size separates look-alikes, but never decides alone."""
        mean, spread = np.array([(c.log_size, c.log_size_spread) for c in self.categories]).T
        misfit = (np.log(sizes(boxes))[:, None] - mean) / spread
        logits = logits + np.log(np.exp(-0.5 * misfit**2) * (0.1 / spread) + _ODD_SIZE)
        certainty = np.exp(logits.max(axis=1) - np.logaddexp.reduce(logits, axis=1))
        return logits.argmax(axis=1), certainty

    def _best_boxes(self, pyramid: Pyramid, proposals: Proposals, fold: int) -> Candidates:
        """Section 4.2: in each round hypothesis, keep the box that the class's SVMs like best."""
        classes = self.views.classes[proposals.views]
        source, views = np.nonzero(classes[:, None] == self.views.classes)
        source, views = np.tile(source, len(_TRIED_SIZES)), np.tile(views, len(_TRIED_SIZES))
        circles = proposals.boxes[source]
        size = sizes(circles) * np.repeat(_TRIED_SIZES, len(source) // len(_TRIED_SIZES))
        boxes = self.views.boxes(views, circles[:, :2], size, circles[:, 4])
        scores = self.template_scores(pyramid, boxes, views, fold)
        order = np.argsort(-scores, kind="stable")
        best = order[np.unique(source[order], return_index=True)[1]]
        evidence = np.zeros((len(best), len(EVIDENCE)))
        evidence[:, 0] = scores[best]
        return Candidates(boxes[best], classes, np.ones(len(best)), evidence)


def _promising(verdicts: Verdicts, least: float, max_iou: float) -> np.ndarray:
    scores = verdicts.scores
    hopeful = np.flatnonzero(scores > least)
    return hopeful[suppress(verdicts.boxes[hopeful], scores[hopeful], max_iou)]
