"""The second stage: from rough proposals to well-placed boxes, each with a class and evidence."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from phm_dask.detection.calibration import Calibration
from phm_dask.features.pyramid import Pyramid
from phm_dask.geometry.boxes import Boxes, sizes
from phm_dask.geometry.overlap import nms
from phm_dask.pairhough.calibration import Candidates
from phm_dask.pairhough.categories import Category, Proposals, Views
from phm_dask.pairhough.refiner import Refiner, Verdicts
from phm_dask.pairhough.templates import Template

Support = Callable[[Boxes, np.ndarray], np.ndarray]  # the density of votes at boxes of views

_NO_SUPPORT = 0.05  # added to that density, so that its logarithm has a floor
_TRIED_SIZES = (0.85, 1.0, 1.18)  # of boxes in a round hypothesis, when nothing refines them
_ODD_SIZE = 0.02  # the likelihood of any size, since images may be taken from another distance
_HOPELESS = -9.0  # log-odds


@dataclass(frozen=True, eq=False)
class Ranker:
    """``refiners`` is a coarse one, a fine one and any second opinions; or none, as in the paper.

    ``templates`` has one for each view, or none if the model neither sweeps nor ranks by them.
    """

    categories: tuple[Category, ...]
    views: Views
    templates: tuple[Template, ...]
    refiners: tuple[Refiner, ...]
    calibration: Calibration

    def rank(
        self, pyramid: Pyramid, proposals: Proposals, support: Support, fold: int
    ) -> Candidates:
        if not self.refiners:
            return self._weigh(self._best_boxes(pyramid, proposals, fold), support)
        # Each look moves the boxes. Then the hopeless go, and those that have converged on another.
        coarse, fine, *others = self.refiners
        boxes, room = proposals.boxes, 0.37 * len(proposals) ** 0.8 + 10
        for refiner, share in ((coarse, 3), (coarse, 2.2), (fine, 1.1)):
            seen = self._weigh(refiner.judge(pyramid, boxes, fold), support)
            boxes = _promising(seen.boxes, self.calibration.log_odds(seen.evidence), share * room)
        last = fine.judge(pyramid, boxes, fold)
        opinions = [last, *(other.judge(pyramid, last.boxes, fold) for other in others)]
        logits = np.mean([opinion.logits for opinion in opinions], axis=0)
        margins = np.mean([opinion.margins for opinion in opinions], axis=0)
        return self._weigh(Verdicts(last.boxes, logits, margins), support)

    def _weigh(self, seen: Verdicts, support: Support) -> Candidates:
        """Pick each box's class, and gather its `EVIDENCE`."""
        size = sizes(seen.boxes)
        classes, certainty = self._compete(size, seen.logits)
        views = self.views.nearest(classes, seen.boxes)
        evidence = [
            np.where(classes[:, None] == self.views.classes, seen.margins, -np.inf).max(axis=1),
            seen.scores,
            np.log(support(seen.boxes, views) + _NO_SUPPORT),
            np.maximum(np.log(np.minimum(size / self.views.small[views], 1)), -1),
        ]
        return Candidates(seen.boxes, classes, certainty, np.column_stack(evidence))

    def _compete(self, size: np.ndarray, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Size separates look-alike classes, but never decides alone."""
        if len(self.categories) == 1:
            return np.zeros(len(size), np.int64), np.ones(len(size))
        mean, spread = np.array([(c.log_size, c.log_size_spread) for c in self.categories]).T
        misfit = (np.log(size)[:, None] - mean) / spread
        logits = logits + np.log(np.exp(-0.5 * misfit**2) * (0.1 / spread) + _ODD_SIZE)
        return logits.argmax(axis=1), 1 / np.exp(logits - logits.max(axis=1)[:, None]).sum(axis=1)

    def _best_boxes(self, pyramid: Pyramid, proposals: Proposals, fold: int) -> Verdicts:
        """Section 4.2: in each round hypothesis, keep the box that the class's SVMs like best."""
        classes = self.views.classes[proposals.views]
        source, views = np.nonzero(classes[:, None] == self.views.classes)
        scales = np.repeat(_TRIED_SIZES, len(source))
        source, views = np.tile(source, len(_TRIED_SIZES)), np.tile(views, len(_TRIED_SIZES))
        circles = proposals.boxes[source]
        boxes = self.views.boxes(views, circles[:, :2], scales * sizes(circles), circles[:, 4])
        margins = np.full((len(boxes), len(self.views)), -np.inf)
        for view, template in enumerate(self.templates):
            margins[views == view, view] = template.score(pyramid, boxes[views == view], fold)
        order = np.argsort(-margins.max(axis=1), kind="stable")
        best = order[np.unique(source[order], return_index=True)[1]]
        voted = np.where(classes[:, None] == np.arange(len(self.categories)), 0.0, -np.inf)
        return Verdicts(boxes[best], voted, margins[best])


def _promising(boxes: Boxes, odds: np.ndarray, room: float) -> Boxes:
    """Keep all likely boxes, and the best doubtful ones while there is room."""
    best = np.argsort(-odds, kind="stable")[: int(2 * room + (odds > 0).sum())]
    best = best[odds[best] > _HOPELESS]
    distinct = best[nms(boxes[best], odds[best], 0.75, max_angle=25)]
    return boxes[distinct[: int(room + (odds[distinct] > 0).sum())]]
