"""Ranking by templates alone: the best of a series of boxes in each round hypothesis (4.2).

A mode is seldom close enough to its object for a template to fit. So the series is a coarse-to-fine
search over place, size and angle, in which ever fewer boxes take part.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phm_dask.features.pyramid import Pyramid
from phm_dask.geometry.boxes import Boxes, as_boxes, centres, headings, sizes
from phm_dask.geometry.overlap import nms
from phm_dask.pairhough.categories import Views
from phm_dask.pairhough.proposals.source import Proposals
from phm_dask.pairhough.ranking.refiner import Predictions
from phm_dask.pairhough.templates import SAMPLES, HogTemplate
from phm_dask.pairhough.working_image import WorkingImage

_SAME_ANGLE = 12.0  # degrees; boxes that differ by more are never repeats
_LEAST_BOXES = 12  # of a class, in any step
_NEVER = -1e3  # a logit


@dataclass(frozen=True)
class SeriesStep:
    """Each box is tried as it is, and with one change at a time. Every try then slides."""

    share: float  # of a class's hypotheses that take part, besides all with a positive margin
    max_iou: float  # with a better box, above which a box is dropped first as a repeat
    reach: float = 0.0  # of the sliding, in sizes
    samples: int = SAMPLES  # across a cell; fewer are quicker and rougher
    scales: tuple[float, ...] = ()
    rotation: float = 0.0  # degrees, either way
    shift: float = 0.0  # in sizes, along and across; sliding moves only by whole cells

    def tries(self, boxes: Boxes) -> Boxes:
        """Return the tries of the first box, then those of the second, and so on."""
        changes = [(0j, scale, 0.0) for scale in (1.0, *self.scales)]
        changes += [(0j, 1.0, sign * self.rotation) for sign in (-1, 1) if self.rotation]
        changes += [(way * self.shift, 1.0, 0.0) for way in (1, 1j, -1, -1j) if self.shift]
        shift, scale, rotation = (np.tile(c, len(boxes)) for c in zip(*changes, strict=True))
        boxes = np.repeat(boxes, len(changes), axis=0)
        places = centres(boxes) + shift * sizes(boxes) * headings(boxes)
        columns = places.real, places.imag, boxes[:, 2:4] * scale[:, None], boxes[:, 4] + rotation
        return as_boxes(np.column_stack(columns))


# Chosen on held-out INRIA people, whose modes lie farthest from their objects.
_STEPS = (
    SeriesStep(1.0, 0.6, reach=0.25, samples=2, scales=(0.7,)),
    SeriesStep(0.16, 0.7, reach=0.12, scales=(0.82, 1.22), rotation=14.0),
    SeriesStep(0.05, 0.7, scales=(0.91, 1.1), rotation=7.0, shift=0.035),
    SeriesStep(0.03, 0.7, scales=(0.95, 1.05), rotation=4.0, shift=0.02),
)


@dataclass(frozen=True)
class BoxSeries:
    """A model stores its steps, because its scores were calibrated with them."""

    steps: tuple[SeriesStep, ...] = _STEPS

    def predict(
        self,
        templates: Sequence[HogTemplate],
        views: Views,
        image: WorkingImage,
        hypotheses: Proposals,
        fold: int,
    ) -> Predictions:
        """Return the boxes that the hypotheses lead to. Each keeps the class that was voted for."""
        voted = views.classes[hypotheses.views]
        parts = [
            self._search(templates, views, image.pyramid, hypotheses[voted == index], fold)
            for index in np.unique(voted)
        ]
        found = Proposals.concatenate(parts or [hypotheses])
        own_class = views.classes[found.views, None] == np.arange(views.classes.max() + 1)
        own_view = found.views[:, None] == np.arange(len(views))
        margins = np.where(own_view, found.scores[:, None], -np.inf)
        return Predictions(found.boxes, np.where(own_class, 0.0, _NEVER), margins)

    def _search(
        self,
        templates: Sequence[HogTemplate],
        views: Views,
        pyramid: Pyramid,
        hypotheses: Proposals,
        fold: int,
    ) -> Proposals:
        """Follow the hypotheses of one class. The scores of the result are margins."""

        def best_tries(step: SeriesStep, boxes: Boxes, shapes: np.ndarray, runs: int) -> Proposals:
            """Return the best try in each of so many equal runs of boxes."""
            tries = step.tries(boxes)
            shapes, margins = np.repeat(shapes, len(tries) // len(boxes)), np.empty(len(tries))
            for view in np.unique(shapes):
                own, slide = shapes == view, templates[view].slide
                tries[own], margins[own] = slide(
                    pyramid, tries[own], step.reach, step.samples, fold
                )
            best = margins.reshape(runs, -1).argmax(axis=1) + np.arange(runs) * (len(tries) // runs)
            return Proposals(tries, shapes, margins)[best]

        # A hypothesis is round, so every view of its class is tried in it.
        count, (first, *others) = len(hypotheses), self.steps
        own_views = np.flatnonzero(views.classes == views.classes[hypotheses.views[0]])
        squares = hypotheses.boxes.copy()
        squares[:, 2:4] = sizes(squares)[:, None]
        squares = squares[nms(squares, hypotheses.scores, first.max_iou, max_angle=_SAME_ANGLE)]
        each, shapes = np.repeat(squares, len(own_views), 0), np.tile(own_views, len(squares))
        boxes = views.boxes(shapes, each[:, :2], sizes(each), each[:, 4])
        found = best_tries(first, boxes, shapes, len(squares))
        for step in others:
            kept = nms(found.boxes, found.scores, step.max_iou, max_angle=_SAME_ANGLE)
            room = max(int(step.share * count), _LEAST_BOXES, (found.scores[kept] > 0).sum())
            going, staying = found[kept[:room]], found[kept[room:]]
            moved = best_tries(step, going.boxes, going.views, len(going))
            found = Proposals.concatenate([moved, staying])
        return found
