"""From refined boxes to candidates: each one's class, and the evidence for its score."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phm_dask.compiled import kernel
from phm_dask.detection.calibration import Calibration
from phm_dask.geometry.boxes import Boxes, sizes
from phm_dask.geometry.overlap import share_outside
from phm_dask.pairhough import evidence
from phm_dask.pairhough.categories import Category, Views
from phm_dask.pairhough.proposals.source import Proposals, Search
from phm_dask.pairhough.ranking.candidates import Candidates, likeliest
from phm_dask.pairhough.ranking.refiner import Predictions
from phm_dask.pairhough.working_image import WorkingImage

_ODD_SIZE = 0.02  # the likelihood of any size, since images may be taken from another distance
_MOST_COLOUR = 4.0  # log-odds; an object of an unseen colour must still be able to win
_MOST_OUTSIDE = 0.3  # a box that shows even less gets no more credit
_SURE_MATCH, _UNMATCHED = 0.7, 0.4  # logs of votes over chance
# The dense network has seen every training object. Its log-odds above this are a column of their
# own, whose weight calibration can hardly raise.
_SURE_VOTE = 0.5
_SURE_CLASS = 10.0  # a logit


@dataclass(frozen=True, eq=False)
class Scorer:
    """Its fields are those of a `Ranker`."""

    categories: tuple[Category, ...]
    views: Views
    evidence: tuple[str, ...]
    class_evidence: tuple[str, ...]
    class_weights: tuple[float, ...]

    @cached_property
    def _largest(self) -> np.ndarray:
        return np.array([category.largest for category in self.categories])

    def candidates(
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
        limits = self.views.small[views], self._largest[classes]
        columns = {
            evidence.SVM: _best_margins(seen.margins.astype(float), classes, self.views.classes),
            evidence.MLP: seen.scores,
            evidence.OUTSIDE: np.minimum(share_outside(seen.boxes, image.shape), _MOST_OUTSIDE),
            **{name: support(seen.boxes, views) for name, support in search.supports.items()},
        }
        columns[evidence.SMALLNESS], columns[evidence.LARGENESS] = _size_evidence(size, *limits)
        if (votes := columns.get(evidence.DENSE_VOTES)) is not None:
            columns[evidence.DENSE_VOTES] = np.minimum(votes, _SURE_VOTE)
            columns[evidence.SURE_VOTE] = votes - columns[evidence.DENSE_VOTES]
        if colour is not None:
            columns[evidence.COLOUR] = colour.scores.clip(-_MOST_COLOUR, _MOST_COLOUR)
        table = np.empty((len(seen), len(self.evidence)))
        for index, name in enumerate(self.evidence):
            table[:, index] = columns.get(name, 0)
        return Candidates(seen.boxes, classes, certainty, table, class_evidence)

    def with_matches(
        self, refined: Candidates, matches: Proposals | None, calibration: Calibration
    ) -> Candidates:
        """Add the votes that match an example's texture, which place and name an object well."""
        column = np.array(self.evidence) == evidence.MATCH
        if not (matches and column.any()):
            return refined
        # Where one object shows the very texture, a box that does not is less likely another.
        sureness = np.clip(matches.scores.max() - _SURE_MATCH, 0, 1)
        refined.evidence[:, column] = -_UNMATCHED * sureness
        table = np.outer(matches.scores - calibration.bias / calibration.weights[column], column)
        classes, count = self.views.classes[matches.views], len(matches)
        class_evidence = np.zeros((count, len(self.categories), len(self.class_evidence)))
        class_evidence[np.arange(count), classes] = _SURE_CLASS
        matched = Candidates(matches.boxes, classes, np.ones(count), table, class_evidence)
        return Candidates.concatenate([refined, matched])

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


@kernel
def _best_margins(margins: np.ndarray, classes: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Return each box's best margin among the views that its class owns."""
    best = np.full(len(margins), -np.inf)
    for n, view in np.ndindex(margins.shape):
        if owners[view] == classes[n]:
            best[n] = max(best[n], margins[n, view])
    return best


@kernel
def _size_evidence(size: np.ndarray, small: np.ndarray, largest: np.ndarray) -> np.ndarray:
    rows = np.empty((2, len(size)))
    for n in range(len(size)):
        rows[0, n] = min(max(np.log(size[n] / small[n]), -1), 0)
        rows[1, n] = min(max(np.log(largest[n] / size[n]), -0.5), 0)
    return rows
