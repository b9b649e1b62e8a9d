"""Dense votes: every cell of the image votes for a centre, size, shape and heading near it.

One small convolutional network sees objects at all rotations, so there is no loop over angles. It
finds the small, dark and faint objects that have too few key points for pairs.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from phm_dask.compiled import kernel
from phm_dask.features.channels import CELL, LEAST_COLUMNS, MOST, QUANTUM, cell_channels
from phm_dask.features.convolution import MOST_INT16, QuantisedLayer
from phm_dask.geometry.boxes import Boxes
from phm_dask.pairhough.categories import Views
from phm_dask.pairhough.evidence import DENSE_VOTES
from phm_dask.pairhough.proposals.source import Proposals, Search
from phm_dask.pairhough.working_image import WorkingImage
from phm_dask.simd import LANES, bits, load, lowest_bit

ALONG = 8  # cells along an object of a level's own size
STRIDE = 2  # cells between votes
RIM = 5  # cells that a vote sees to each side of its own
LEVEL_STEP = 2 / 3  # octaves
# A vote's outputs. The heading is the expected e^(imθ) for each of `HARMONICS`, which stays
# meaningful where an object looks the same after a half or a quarter turn.
SCORE, SHIFT_X, SHIFT_Y, LOG_SIZE, LOG_ASPECT, HEADING = range(6)
HARMONICS = (1, 2, 4)
OUTPUTS = 16
NO_VOTE = -4.0  # log-odds
_LIKELY = 0.5  # log-odds
_PROPOSED = 0.5  # share of the doubtful votes; the others are only evidence
_HIDDEN_QUANTUM = 1 / 256  # activations stay far below 128
_SMALLEST_LEVEL = 12.0  # pixels; enlarging an image further shows nothing more
_ANGLES = np.arange(0, 360, 7.5)
_WAVES = np.exp(1j * np.radians(np.outer(_ANGLES, HARMONICS))).view(np.float64).T.copy()
_SOME_OPINION, _CLOSE = 0.15, 1.0  # of the sum of those waves, which is 3 for a sure heading


@dataclass(frozen=True, eq=False)
class Layer:
    weights: np.ndarray  # (side, side, channels, filters)
    biases: np.ndarray


@dataclass(frozen=True, eq=False)
class DenseVoter:
    """One network serves all classes, and it has seen all folds."""

    layers: tuple[Layer, ...]
    views: Views
    finest: float  # the size of object that the finest level is for
    usual_least: float  # the default least size; a lower one brings finer levels
    most_votes: int  # doubtful ones that are kept: this many, and as many again a megapixel

    def search(
        self, image: WorkingImage, size_ranges: np.ndarray, folds: Sequence[int]
    ) -> Iterator[Search]:
        levels = self._level_sizes(
            size_ranges.min(), min(size_ranges.max(), 1.5 * max(image.shape))
        )
        votes = np.concatenate(
            [np.empty((0, OUTPUTS)), *(self.vote(image, size) for size in levels)]
        )
        room, likely = (
            self.most_votes * (1 + image.grey.size / 1e6),
            np.sum(votes[:, SCORE] > _LIKELY),
        )
        votes = votes[np.argsort(-votes[:, SCORE], kind="stable")[: int(room + likely)]]
        proposals = self._proposals(votes[: int(_PROPOSED * room + likely)])
        search = Search(proposals, {DENSE_VOTES: partial(_support, votes)})
        return (search for _ in folds)

    def _level_sizes(self, least: float, most: float) -> np.ndarray:
        finest = max(self.finest * min(least / self.usual_least, 1), least, _SMALLEST_LEVEL)
        return finest * np.exp2(np.arange(0, math.log2(most / finest) + LEVEL_STEP / 2, LEVEL_STEP))

    def vote(self, image: WorkingImage, size: float) -> np.ndarray:
        """Return one level's locally strongest votes, with their places and sizes in pixels."""
        cell = size / ALONG
        down, across = (math.ceil(side / cell / STRIDE) + 1 for side in image.shape)
        rows, columns = (STRIDE * (count - 1) + 2 * RIM + 1 for count in (down, across))
        columns = max(columns, LEAST_COLUMNS)
        grey = image.greys.resampled(
            cell / CELL, CELL * RIM + 1, (CELL * rows + 2, CELL * columns + 2)
        )
        maps = cell_channels(grey, image.colours.resampled(cell, RIM, (rows, columns)))[None]
        for index, layer in enumerate(self._quantised):
            maps = layer(maps, 1 if index else STRIDE)
        return _local_maxima(np.ascontiguousarray(maps[0, :, :across]), size)

    @cached_property
    def _quantised(self) -> list[QuantisedLayer]:
        hidden = len(self.layers) - 1
        inputs = [(QUANTUM, MOST)] + [(_HIDDEN_QUANTUM, MOST_INT16)] * hidden
        outputs = [*[_HIDDEN_QUANTUM] * hidden, None]
        return [
            QuantisedLayer.of(layer.weights, layer.biases, *given, quantum)
            for layer, given, quantum in zip(self.layers, inputs, outputs, strict=True)
        ]

    def _proposals(self, votes: np.ndarray) -> Proposals:
        """Take each vote's likeliest heading, and the others that are nearly as likely."""
        boxes, views, scores = _boxes(
            votes, _WAVES, np.log(self.views.aspects), np.log(self.views.small)
        )
        return Proposals(boxes, views, scores)


@kernel
def _boxes(
    votes: np.ndarray, waves: np.ndarray, log_aspects: np.ndarray, log_sizes: np.ndarray
) -> tuple[Boxes, np.ndarray, np.ndarray]:
    """Return boxes, the views that they resemble most, and their scores."""
    boxes, count = np.empty((max(HARMONICS) * len(votes), 5)), 0
    views = np.empty(len(boxes), np.int64)
    scores = np.empty(len(boxes))
    odds = np.empty(waves.shape[1])
    for v in range(len(votes)):
        odds[:], best = 0, -np.inf
        for k in range(len(waves)):
            for a in range(len(odds)):
                odds[a] += waves[k, a] * votes[v, HEADING + k]
        for value in odds:
            best = value if value > best else best
        size, aspect, view, nearest = votes[v, LOG_SIZE], votes[v, LOG_ASPECT], 0, np.inf
        for k in range(len(log_aspects)):
            misfit = abs(aspect - log_aspects[k]) + abs(size - log_sizes[k]) / 2
            view, nearest = (k, misfit) if misfit < nearest else (view, nearest)
        # A vote with no opinion on the heading is for a round object, which needs only one.
        least = best - _CLOSE if best > _SOME_OPINION else best
        for a in range(len(odds)):
            if odds[a] >= least and odds[a] >= odds[a - 1] and odds[a] > odds[(a + 1) % len(odds)]:
                boxes[count, 0], boxes[count, 1] = votes[v, SHIFT_X], votes[v, SHIFT_Y]
                boxes[count, 2] = math.exp(size + min(aspect, 0))
                boxes[count, 3] = math.exp(size - max(aspect, 0))
                boxes[count, 4], views[count] = a * 360 / len(odds), view
                scores[count] = votes[v, SCORE] + odds[a] - best
                count += 1
    return boxes[:count], views[:count], scores[:count]


@kernel
def _local_maxima(outputs: np.ndarray, size: float) -> np.ndarray:
    rows, columns, _ = outputs.shape
    scores, places = np.full((rows + 2, columns + 2 + LANES), -np.inf, np.float32), []
    for y, x in np.ndindex(rows, columns):
        scores[y + 1, x + 1] = outputs[y, x, SCORE]
    stride = scores.shape[1]
    for y in range(rows):
        for start in range(0, columns, LANES):
            at = (y + 1) * stride + start + 1
            own = load(scores, at, LANES)
            highest = own > NO_VOTE
            for step in (1, stride - 1, stride, stride + 1):  # of equals, the first wins
                before, after = load(scores, at - step, LANES), load(scores, at + step, LANES)
                highest = highest & (own > before) & (own >= after)
            lanes = bits(highest)
            while lanes:
                places.append((y, start + lowest_bit(lanes)))
                lanes &= lanes - 1
    votes, cell = np.empty((len(places), OUTPUTS)), size / ALONG
    for n, (y, x) in enumerate(places):
        vote = votes[n]
        for k in range(OUTPUTS):
            vote[k] = outputs[y, x, k]
        vote[SHIFT_X] = ((x + vote[SHIFT_X]) * STRIDE + 0.5) * cell
        vote[SHIFT_Y] = ((y + vote[SHIFT_Y]) * STRIDE + 0.5) * cell
        vote[LOG_SIZE] = math.log(size) + min(max(vote[LOG_SIZE] / 3, -0.8), 0.8)
        vote[LOG_ASPECT] = min(max(vote[LOG_ASPECT], -3.0), 3.0)
    return votes


@kernel
def _support(votes: np.ndarray, boxes: Boxes, views: np.ndarray) -> np.ndarray:
    """Return the score of the strongest vote for about each box's place and size."""
    scores = np.full(len(boxes), NO_VOTE)
    for n in range(len(boxes)):
        size = max(boxes[n, 2], boxes[n, 3])
        log_size, reach = math.log(size), 0.09 * size * math.sqrt(boxes[n, 2] * boxes[n, 3])
        for v in range(len(votes)):  # the strongest come first
            dx, dy = votes[v, SHIFT_X] - boxes[n, 0], votes[v, SHIFT_Y] - boxes[n, 1]
            if dx * dx + dy * dy < reach and abs(votes[v, LOG_SIZE] - log_size) < 0.5:
                scores[n] = votes[v, SCORE]
                break
    return scores
