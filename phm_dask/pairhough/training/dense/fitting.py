"""Fitting the network of the dense votes, by Adam on a focal loss and a regression loss."""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from phm_dask.compiled import kernel
from phm_dask.features.channels import CHANNELS, QUANTUM
from phm_dask.features.convolution import convolve, input_gradient, weight_gradient
from phm_dask.pairhough.proposals.dense import OUTPUTS, SCORE, STRIDE, Layer
from phm_dask.pairhough.training.adam import Adam
from phm_dask.pairhough.training.dense.patches import TARGETS, VOTES, Patches
from phm_dask.seeds import generator

_BATCH = 12
_RATE, _DECAY = 0.004, 0.05
_EASY = 0.02  # the least weight of a vote that is already right, in the focal loss
_SLIGHT = 0.02  # an error below which a vote is only sometimes propagated back
_REGRESSION_WEIGHT = 0.6
_UNSEEN_LOSS = 10.0  # so high that each patch is soon seen once
_REDRAWS = 50  # steps after which patches are drawn anew, by their latest losses


@dataclass(frozen=True)
class DenseConfig:
    filters: tuple[int, ...]  # of the three 3×3 layers
    steps: int
    positives: int  # patches around examples
    negatives: int  # patches anywhere
    votes: int  # see `DenseVoter.most_votes`

    def with_effort(self, effort: float) -> DenseConfig:
        patches = [math.ceil(count * min(effort, 2)) for count in (self.positives, self.negatives)]
        return DenseConfig(
            self.filters, math.ceil(self.steps * effort), patches[0], patches[1], self.votes
        )


@dataclass(frozen=True, eq=False)
class DenseFit:
    """The network after so many steps."""

    layers: tuple[Layer, ...]
    losses: np.ndarray  # each patch's latest
    steps: int


def fit_layers(
    parts: Sequence[Patches],
    config: DenseConfig,
    seed: int,
    until: float = 1.0,
    before: DenseFit | None = None,
) -> DenseFit:
    """Train ``until`` this share of the steps is done, from the start or from ``before``.

    Patches with a high loss are drawn more often, which mines the hard negatives.
    """
    first, last = before.steps if before else 0, round(until * config.steps)
    rng = generator(seed, "dense votes", first)
    # Joining the parts instead would double the memory.
    patches = [row for part in parts for row in zip(part.channels, part.targets, strict=True)]
    layers = deepcopy(before.layers) if before else _random_layers(config.filters, rng)
    losses = before.losses.copy() if before else np.full(len(patches), _UNSEEN_LOSS)
    adam = Adam([array for layer in layers for array in (layer.weights, layer.biases)], _DECAY)
    for step in range(last - first):
        if step % _REDRAWS == 0:
            weights = np.sqrt(losses + 0.1 * losses.mean())
            batches = rng.choice(len(patches), (_REDRAWS, _BATCH), p=weights / weights.sum())
        batch = batches[step % _REDRAWS]
        channels, targets = (
            np.array(column, np.float32)
            for column in zip(*(patches[n] for n in batch), strict=True)
        )
        channels *= np.float32(QUANTUM)
        draws = rng.random(_BATCH * VOTES**2)
        gradient, losses[batch] = gradients(layers, channels, targets, draws)
        adam.step(gradient, _RATE * min((step + 1) / 60, 1.02 - (first + step) / config.steps))
    return DenseFit(layers, losses, last)


def _random_layers(filters: Sequence[int], rng: np.random.Generator) -> tuple[Layer, ...]:
    shapes = [(3, 3, *pair) for pair in pairwise([CHANNELS, *filters])] + [
        (1, 1, filters[-1], OUTPUTS)
    ]
    weights = [
        rng.normal(0, math.prod(shape[:3]) ** -0.5, shape).astype(np.float32) for shape in shapes
    ]
    layers = tuple(Layer(each, np.zeros(each.shape[3], np.float32)) for each in weights)
    layers[-1].weights[:] *= 0.3
    layers[-1].biases[SCORE] = -2.5  # nearly all votes are background
    return layers


def activations(layers: Sequence[Layer], channels: np.ndarray) -> list[np.ndarray]:
    """Return a batch of channel features, and then each layer's outputs for it."""
    maps = [channels]
    for index, layer in enumerate(layers, 1):
        stride = STRIDE if index == 1 else 1
        maps.append(convolve(maps[-1], layer.weights, layer.biases, stride, index < len(layers)))
    return maps


def gradients(
    layers: Sequence[Layer], channels: np.ndarray, targets: np.ndarray, draws: np.ndarray
) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the gradient of each layer's weights and biases, and each patch's error.

    Most votes are easy background. Their uniform ``draws`` keep a few, which stand for the others.
    """
    *maps, outputs = activations(layers, channels)
    losses, found = _errors(outputs, targets), list[np.ndarray]()
    active, errors = _sampled(outputs.reshape(-1, OUTPUTS), draws)
    for index in reversed(range(len(layers))):
        weights, stride = layers[index].weights, 1 if index else STRIDE
        of_biases = np.ones(len(errors), np.float32) @ errors
        found[:0] = weight_gradient(maps[index], active, errors, len(weights), stride), of_biases
        if index:
            by_filter = np.ascontiguousarray(weights.transpose(3, 0, 1, 2))
            active, errors = input_gradient(maps[index], active, errors, by_filter)
    return found, losses


@kernel
def _errors(outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Replace outputs by the loss's gradient. Return each patch's summed error of the scores."""
    losses = np.zeros(len(outputs))
    for n, y, x in np.ndindex(outputs.shape[:3]):
        out, target = outputs[n, y, x], targets[n, y, x]
        miss = 1 / (1 + math.exp(-out[SCORE])) - target[SCORE]
        weight = (abs(miss) + _EASY) * (1 + 2 * target[SCORE])
        # Gradients too small to matter would become denormal numbers, which are slow.
        out[SCORE] = miss * weight if abs(miss) > 1e-4 else 0
        losses[n] += abs(out[SCORE])
        for k in range(SCORE + 1, OUTPUTS):
            known = target[SCORE] == 1 and k < TARGETS
            out[k] = _REGRESSION_WEIGHT * min(max(out[k] - target[k], -1), 1) if known else 0
    return losses


@kernel
def _sampled(errors: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keep each slight error with a chance in proportion to it, and enlarge it to make up."""
    active, count = np.empty(len(errors), np.int64), 0
    for n in range(len(errors)):
        size = np.float32(0)
        for k in range(OUTPUTS):
            size += abs(errors[n, k])
        if size > _SLIGHT * draws[n]:
            for k in range(OUTPUTS):
                errors[count, k] = errors[n, k] * max(_SLIGHT / size, 1)
            active[count], count = n, count + 1
    return active[:count], errors[:count]
