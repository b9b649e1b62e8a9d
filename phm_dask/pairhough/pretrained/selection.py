"""Which candidates the network describes, since each crop takes milliseconds."""

from dataclasses import dataclass

import numpy as np

from phm_dask.pairhough.pretrained.masks import MaskOutputs, Masks
from phm_dask.pairhough.ranking.candidates import Candidates

_PROPOSED = -1.0  # in place of the ranker's log-odds, for a box that only a mask proposes
# What a mask's fit adds to those log-odds, before the network has looked.
_MASK_WEIGHT, _USUAL_FIT = 5.0, 0.55
_POSSIBLE = -4.0  # log-odds; clutter has many such candidates, and a plain image few


@dataclass(frozen=True, eq=False)
class Selection:
    """Candidates with the most promising first. The network describes ``count`` of them."""

    candidates: Candidates
    count: int
    by_masks: MaskOutputs | None = None

    @property
    def mask_deltas(self) -> np.ndarray:
        """Of the candidates that are described."""
        return self.by_masks.deltas[: self.count] if self.by_masks else np.zeros((self.count, 5))


@dataclass(frozen=True)
class Room:
    """How many candidates the network describes. Likely ones always are, so crowds have no cap."""

    doubtful: tuple[int, ...]  # the least and the most; a larger image than usual gets more
    usual_pixels: float

    def count(self, odds: np.ndarray, pixels: int) -> int:
        least, most = np.multiply(self.doubtful, max(pixels / self.usual_pixels, 1)).round()
        likely, possible = np.count_nonzero(odds > 0), np.count_nonzero(odds > _POSSIBLE)
        doubtful = np.clip(possible - likely, least, most)
        return min(int(likely + doubtful), len(odds))

    def select(self, shortlist: Candidates, masks: Masks | None, pixels: int) -> Selection:
        """Masks add their own proposals, and a say in the order."""
        if masks is None:
            return Selection(shortlist, self.count(shortlist.evidence[:, 0], pixels))
        joined = Candidates.concatenate(
            [shortlist, masks.class_map.proposals(shortlist, _PROPOSED)]
        )
        by_masks = masks.predict(joined.boxes)
        odds = joined.evidence[:, 0] + _MASK_WEIGHT * (by_masks.fits - _USUAL_FIT)
        order = np.argsort(-odds, kind="stable")
        return Selection(joined[order], self.count(odds, pixels), by_masks[order])
