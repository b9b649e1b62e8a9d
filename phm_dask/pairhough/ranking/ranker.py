"""The cascade of refiners, or the paper's ranking by templates alone."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from phm_dask.detection.calibration import Calibration
from phm_dask.features.pyramid import Pyramid
from phm_dask.geometry.boxes import Boxes, sizes
from phm_dask.geometry.overlap import nms
from phm_dask.pairhough import evidence
from phm_dask.pairhough.categories import Category, Views
from phm_dask.pairhough.proposals.source import Proposals, Search, Support
from phm_dask.pairhough.ranking.candidates import Candidates
from phm_dask.pairhough.ranking.refiner import Predictions, Refiner
from phm_dask.pairhough.templates import HogTemplate
from phm_dask.pairhough.working_image import WorkingImage

_TRIED_SIZES = (0.85, 1.0, 1.18)  # of boxes in a round hypothesis, when nothing refines them
_ODD_SIZE = 0.02  # the likelihood of any size, since images may be taken from another distance
_HOPELESS = -9.0  # log-odds
_ROOM_AFTER_STAGE = (3, 2.2, 1.1)  # for doubtful boxes, in multiples of `_room`
_CONVERGED_IOU, _CONVERGED_ANGLE = 0.75, 25.0  # two such boxes will end up as one


@dataclass(frozen=True, eq=False)
class Ranker:
    """``refiners`` is a coarse one, a fine one and any second opinions; or none, as in the paper.

    ``templates`` has one for each view, or none if the model neither sweeps nor ranks by them.
    """

    categories: tuple[Category, ...]
    views: Views
    templates: tuple[HogTemplate, ...]
    refiners: tuple[Refiner, ...]
    evidence: tuple[str, ...]  # the columns that the calibration weighs
    calibration: Calibration

    def rank(self, image: WorkingImage, search: Search, fold: int) -> Candidates:
        proposals, supports = search.proposals, search.supports
        if not self.refiners:
            return self._candidates(self._best_boxes(image.pyramid, proposals, fold), supports)
        # Each stage moves the boxes. Then the hopeless go, and those that converged on another.
        coarse, fine, *others = self.refiners
        boxes, room = proposals.boxes, _room(len(proposals))
        for refiner, share in zip((coarse, coarse, fine), _ROOM_AFTER_STAGE, strict=True):
            seen = self._candidates(refiner.predict(image, boxes, fold), supports)
            boxes = _promising(seen.boxes, self.calibration.log_odds(seen.evidence), share * room)
        last = fine.predict(image, boxes, fold)
        opinions = [last, *(other.predict(image, last.boxes, fold) for other in others)]
        logits = np.mean([opinion.logits for opinion in opinions], axis=0)
        margins = np.mean([opinion.margins for opinion in opinions], axis=0)
        return self._candidates(Predictions(last.boxes, logits, margins), supports)

    def _candidates(self, seen: Predictions, supports: Mapping[str, Support]) -> Candidates:
        """Pick each box's class, and gather its evidence."""
        size = sizes(seen.boxes)
        classes, certainty = self._compete(size, seen.logits)
        views = self.views.nearest(classes, seen.boxes)
        own_margins = np.where(classes[:, None] == self.views.classes, seen.margins, -np.inf)
        columns = {
            evidence.SVM: own_margins.max(axis=1),
            evidence.MLP: seen.scores,
            evidence.SMALLNESS: np.log(size / self.views.small[views]).clip(-1, 0),
            **{name: support(seen.boxes, views) for name, support in supports.items()},
        }
        table = np.column_stack([columns[name] for name in self.evidence])
        return Candidates(seen.boxes, classes, certainty, table)

    def _compete(self, size: np.ndarray, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Size separates look-alike classes, but never decides alone."""
        if len(self.categories) == 1:
            return np.zeros(len(size), np.int64), np.ones(len(size))
        mean, spread = np.array([(c.log_size, c.log_size_spread) for c in self.categories]).T
        misfit = (np.log(size)[:, None] - mean) / spread
        logits = logits + np.log(np.exp(-0.5 * misfit**2) * (0.1 / spread) + _ODD_SIZE)
        return logits.argmax(axis=1), 1 / np.exp(logits - logits.max(axis=1)[:, None]).sum(axis=1)

    def _best_boxes(self, pyramid: Pyramid, proposals: Proposals, fold: int) -> Predictions:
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
        return Predictions(boxes[best], voted, margins[best])


def _room(proposals: int) -> float:
    """The number of objects grows more slowly than that of proposals."""
    return 0.37 * proposals**0.8 + 10


def _promising(boxes: Boxes, odds: np.ndarray, room: float) -> Boxes:
    """Keep all likely boxes, and the best doubtful ones while there is room."""
    best = np.argsort(-odds, kind="stable")[: int(2 * room + (odds > 0).sum())]
    best = best[odds[best] > _HOPELESS]
    distinct = best[nms(boxes[best], odds[best], _CONVERGED_IOU, max_angle=_CONVERGED_ANGLE)]
    return boxes[distinct[: int(room + (odds[distinct] > 0).sum())]]
