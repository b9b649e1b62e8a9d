"""Pair votes: from key points to votes, and from the modes of the votes to proposals."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from phm_dask.features.codebook import KMeansCodebook
from phm_dask.features.coding_tree import CodingTree
from phm_dask.features.extraction import extract
from phm_dask.features.keypoints import Keypoints
from phm_dask.geometry.boxes import Boxes, centres, rotated, sizes
from phm_dask.pairhough.categories import Views
from phm_dask.pairhough.evidence import PAIR_VOTES
from phm_dask.pairhough.folds import ALL_FOLDS
from phm_dask.pairhough.proposals.modes import COS, SIN, SIZE, SPACE, WEIGHT, VoteSpace, as_votes
from phm_dask.pairhough.proposals.pairs import Pairs, Points, make_pairs
from phm_dask.pairhough.proposals.source import Proposals, Search
from phm_dask.pairhough.proposals.table import VotingTable
from phm_dask.pairhough.working_image import WorkingImage
from phm_dask.settings.detector import PairSettings
from phm_dask.settings.features import FeatureSettings

_SIZE_SLACK = np.array([0.8, 1.25])  # votes scatter around an object's true size
_NO_SUPPORT = 0.05  # added to the density of votes, so that its logarithm has a floor
_DOUBTFUL_MATCH = 0.2  # share of the chance density from which a mode counts as a match
_TYPICAL_ODDS = 1.5  # log-odds of a mode with a typical object's density
_MODES_PER_AREA = 0.6  # more proposals, for each smallest object that the image could hold


def grey_spread(image: np.ndarray) -> float:
    return float(cv2.meanStdDev(image[::7, ::7])[1][0, 0])


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """A codebook, and which of its words vote."""

    codebook: KMeansCodebook | CodingTree
    renumbered: np.ndarray  # int32 per word: its number among those that vote, or -1
    weights: np.ndarray  # float32 per word: the share of its points that lie on objects

    def quantise(self, keypoints: Keypoints) -> Points:
        words = self.codebook.assign(keypoints.descriptors)
        kept = np.flatnonzero(self.renumbered[words] >= 0)
        xy, angle, words = keypoints.xy[kept], keypoints.angle[kept], words[kept]
        return Points(
            (xy[:, 0] + 1j * xy[:, 1]).astype(np.complex64),
            keypoints.scale[kept].astype(np.float32),
            (np.cos(angle) + 1j * np.sin(angle)).astype(np.complex64),
            self.renumbered[words],
            self.weights[words],
        )


@dataclass(frozen=True, eq=False)
class Voter:
    """Densities are scaled so that a typical object of each view has density 1."""

    features: FeatureSettings
    low_contrast: float  # images with a smaller `grey_spread` get a lower contrast threshold
    gamma: float  # below 1, dark parts get more contrast, and so key points
    vocabulary: Vocabulary
    pairing: PairSettings
    table: VotingTable
    views: Views
    gains: np.ndarray  # per view
    folded: bool
    bandwidth: float = 0.25  # h0
    density_power: float = 0.0  # q
    least_density: float = 0.0  # weaker modes are not proposed
    sure_density: float = math.inf  # stronger ones are, even in a crowd
    chance_density: float = math.inf  # stronger ones are likely to match an example's texture

    def search(
        self, image: WorkingImage, size_ranges: np.ndarray, folds: Sequence[int]
    ) -> Iterator[Search]:
        pairs = self.pairs(image.grey)
        for fold in folds:
            space = self.vote(pairs, size_ranges, fold)
            modes = self.propose(space, image.shape)
            proposals = replace(modes, scores=np.log(modes.scores + _NO_SUPPORT) + _TYPICAL_ODDS)
            matches = modes[modes.scores > _DOUBTFUL_MATCH * self.chance_density]
            matches = replace(matches, scores=np.log(matches.scores / self.chance_density))
            yield Search(proposals, {PAIR_VOTES: partial(self.support, space)}, matches)

    def keypoints(self, image: np.ndarray) -> Keypoints:
        features, spread = self.features, grey_spread(image)
        if features.contrast and spread < self.low_contrast:  # haze, or another sensor
            contrast = max(
                features.contrast * spread / self.low_contrast, min(features.contrast, 1.0)
            )
            features = features.model_copy(update={"contrast": contrast})
        return extract(image, features, self.gamma)

    def pairs(self, image: np.ndarray) -> Pairs:
        return make_pairs(self.vocabulary.quantise(self.keypoints(image)), self.pairing)

    def vote(self, pairs: Pairs, size_ranges: np.ndarray, fold: int = ALL_FOLDS) -> VoteSpace:
        """Cast the votes for each view's range of sizes."""
        votes = self.table.cast(pairs, size_ranges * _SIZE_SLACK, self.gains, fold)
        return VoteSpace.of(votes, self.folded)

    def propose(self, space: VoteSpace, shape: tuple[int, ...]) -> Proposals:
        """Return the modes as boxes. Their number is bounded by the image's area, not fixed."""
        views = self.views
        smallest_area = np.min(views.small**2 * np.minimum(views.aspects, 1 / views.aspects))
        most = int(self.pairing.proposals + _MODES_PER_AREA * shape[0] * shape[1] / smallest_area)
        limits = most, self.least_density, self.sure_density
        modes = space.modes(self.bandwidth, self.density_power, *limits)
        view = modes[:, SPACE].astype(np.int64)
        angle = np.degrees(np.arctan2(modes[:, SIN], modes[:, COS]))
        boxes = views.boxes(view, modes[:, :2], modes[:, SIZE], angle)
        found = Proposals(boxes, view, modes[:, WEIGHT])
        if self.folded:  # a folded space cannot tell front from back
            return Proposals.concatenate(
                [found, Proposals(rotated(boxes, 180), view, found.scores)]
            )
        return found

    def support(self, space: VoteSpace, boxes: Boxes, views: np.ndarray) -> np.ndarray:
        """Return the log density of votes at any boxes."""
        places = as_votes(boxes, views)
        return np.log(space.density(places, self.bandwidth, self.density_power) + _NO_SUPPORT)

    def supporting_pairs(self, pairs: Pairs, size_ranges: np.ndarray, boxes: Boxes) -> Pairs:
        """Return the pairs that cast a vote for one of these boxes."""
        backing = np.zeros(len(pairs), bool)
        for box in boxes[:, None]:
            radius = self.bandwidth * sizes(box)
            near = np.flatnonzero(np.abs(pairs.middles - centres(box)) < sizes(box))
            for index in near:
                votes = self.table.cast(pairs[index], size_ranges * _SIZE_SLACK, self.gains)
                misses = np.linalg.norm(votes[:, :3] - [*box[0, :2], *sizes(box)], axis=1)
                backing[index] |= (misses < radius).any()
        return pairs[backing]
