"""Fitting one fold's MLP: a hidden layer, trained by Adam on augmented HOG samples."""

from dataclasses import dataclass

import numpy as np

from phm_dask.compiled import kernel
from phm_dask.features.convolution import rounded_product
from phm_dask.features.hog import CHANNELS
from phm_dask.pairhough.ranking.descriptors import BoxDescriptor
from phm_dask.pairhough.ranking.refiner import BACKWARDS, CLASSES, DELTAS, Refiner
from phm_dask.pairhough.training.adam import Adam
from phm_dask.pairhough.training.ranking.samples import RefinerConfig, Samples
from phm_dask.pairhough.training.ranking.targets import UNKNOWN
from phm_dask.seeds import generator
from phm_dask.simd import prefetch

_BATCH = 128
_RATE = 0.001
_DECAY = 0.1
_DROPOUT = 0.2
_OCCLUDED = 0.25  # share of samples in which a block of cells comes from another sample
_REGRESSION_WEIGHT = 0.5
_FIRST_CLASS, _DELTA_COUNT = CLASSES.start, DELTAS.stop  # numba cannot read slices
_SCALE = 1 / 64  # brings the bytes near unit spread
_KEPT_SCALE = _SCALE / (1 - _DROPOUT)
_ONE = round(1 / _KEPT_SCALE)  # the input that the biases multiply
_WEIGHT_UNIT, _ERROR_UNIT = 2.0**-14, 2.0**-13  # the hidden layer's products are in int16


@dataclass(frozen=True, eq=False)
class Mlp:
    """Inputs are centred bytes, `_ONE` and 0. The last hidden unit is always 1."""

    hidden: np.ndarray  # (inputs, units)
    output: np.ndarray  # (outputs, units)


def new_ensemble(config: RefinerConfig, classes: int, seed: int) -> list[Mlp]:
    """Return an untrained MLP for each fold."""
    inputs, hidden, ensemble = config.descriptor.length, config.hidden, []
    for fold in range(len(config.folds)):
        rng = generator(seed, "member", inputs, fold)
        first = rng.normal(0, inputs**-0.5, (inputs + 2, hidden))
        second = rng.normal(0, 0.3 * hidden**-0.5, (CLASSES.start + classes, hidden))
        ensemble.append(Mlp(first.astype(np.float32), second.astype(np.float32)))
    return ensemble


def as_refiner(
    descriptor: BoxDescriptor, mlps: list[Mlp], svms: list[tuple[np.ndarray, np.ndarray]]
) -> Refiner:
    """Fold the scaling of the inputs into the hidden layer, and append each view's SVM to it."""
    hidden, output = np.array([m.hidden for m in mlps]), np.array([m.output for m in mlps])
    weights = hidden[:, :-2, :-1].mT * np.float32(_SCALE)
    biases = hidden[:, -2, :-1] * np.float32(_ONE * _KEPT_SCALE) - weights @ descriptor.usual
    weights = np.concatenate([weights, *(w[:, None] for w, _ in svms)], axis=1)
    biases = np.column_stack([biases, *(b for _, b in svms)])
    return Refiner(
        descriptor, weights.copy(), biases, output[..., :-1].copy(), output[..., -1].copy()
    )


def train_mlp(
    samples: Samples,
    config: RefinerConfig,
    effort: float,
    mlp: Mlp,
    fold: int,
    rng: np.random.Generator,
) -> Mlp:
    """Return the MLP after more training on the samples of other folds."""
    mlp = Mlp(mlp.hidden.copy(), mlp.output.copy())
    rows = np.flatnonzero(samples.folds != fold)
    if not len(rows):
        return mlp
    descriptor, steps = config.descriptor, int(np.ceil(effort * config.steps))
    epochs = [rng.permutation(rows) for _ in range(steps * _BATCH // len(rows) + 1)]
    batches = np.resize(np.concatenate(epochs), (steps, _BATCH))
    adam = Adam([mlp.hidden, mlp.output], _DECAY)
    inputs = np.zeros((_BATCH, len(mlp.hidden)), np.int16)
    inputs[:, -2] = _ONE
    keep = (rng.random(4 * inputs.shape[1]) > _DROPOUT).astype(np.int16)
    centres = descriptor.usual.astype(np.int16)
    columns = samples.classes, samples.fits, samples.backwards, samples.deltas
    targets = zip(*(column[batches] for column in columns), strict=True)
    shape = descriptor.cells
    for step, (batch, wanted) in enumerate(zip(batches, targets, strict=True), 1):
        donors, draws = batches[rng.integers(steps)], rng.random((_BATCH, 6))
        _augment(samples.features, batch, donors, centres, keep, *shape, draws, inputs)
        gradient = gradients(mlp, inputs, *wanted)
        adam.step(gradient, _RATE * min(step / 20, 1.02 - step / steps))
    return mlp


def gradients(
    mlp: Mlp,
    inputs: np.ndarray,
    classes: np.ndarray,
    fits: np.ndarray,
    backwards: np.ndarray,
    deltas: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each layer's gradient of the summed loss.

    The loss is cross-entropy for the class and the heading, and Huber's for the correction. Each
    part counts only where its target is known.
    """
    hidden = rounded_product(inputs, mlp.hidden, _WEIGHT_UNIT, False)
    _activate(hidden)
    errors = hidden @ mlp.output.T
    _errors(errors, classes, fits, backwards, deltas)
    hidden_errors = errors @ mlp.output
    _through_activation(hidden_errors, hidden)
    unit = _ERROR_UNIT * _KEPT_SCALE
    return rounded_product(inputs, hidden_errors, unit, True), errors.T @ hidden


@kernel
def _activate(hidden: np.ndarray) -> None:
    for n in range(len(hidden)):
        for k in range(hidden.shape[1]):
            hidden[n, k] = max(hidden[n, k], np.float32(0)) * np.float32(_KEPT_SCALE)
        hidden[n, -1] = 1


@kernel
def _through_activation(errors: np.ndarray, hidden: np.ndarray) -> None:
    for n in range(len(hidden)):
        for k in range(hidden.shape[1]):
            errors[n, k] *= np.float32(_KEPT_SCALE) if hidden[n, k] > 0 else np.float32(0)
        errors[n, -1] = 0


@kernel
def _errors(
    outputs: np.ndarray,
    classes: np.ndarray,
    fits: np.ndarray,
    backwards: np.ndarray,
    deltas: np.ndarray,
) -> None:
    """Replace outputs by the loss's gradient. Background has a fixed logit of 0."""
    for n in range(len(outputs)):
        row = outputs[n]
        for k in range(_DELTA_COUNT):
            miss = row[k] - deltas[n, k]
            row[k] = 0 if np.isnan(miss) else _REGRESSION_WEIGHT * min(max(2 * miss, -1), 1)
        miss = 1 / (1 + np.exp(-row[BACKWARDS])) - backwards[n]
        row[BACKWARDS] = 0 if np.isnan(miss) else miss
        top = 0.0
        for k in range(_FIRST_CLASS, len(row)):
            top = max(top, row[k])
        total = np.exp(-top)
        for k in range(_FIRST_CLASS, len(row)):
            row[k] = np.exp(row[k] - top)
            total += row[k]
        for k in range(_FIRST_CLASS, len(row)):
            miss = row[k] / total - fits[n] * (classes[n] == k - _FIRST_CLASS)
            # Slopes too small to matter would become denormal numbers, which are slow.
            row[k] = miss if classes[n] != UNKNOWN and abs(miss) > 1e-6 else 0


@kernel
def _augment(
    features: np.ndarray,
    batch: np.ndarray,
    donors: np.ndarray,
    centres: np.ndarray,
    keep: np.ndarray,
    rows: int,
    columns: int,
    draws: np.ndarray,
    inputs: np.ndarray,
) -> None:
    """Fill the inputs, with dropout, and with a block of cells hidden by another sample's."""
    length = features.shape[1]
    for n in range(len(batch)):
        prefetch(features[batch[min(n + 2, len(batch) - 1)]])
        mask = keep[int(draws[n, 0] * (len(keep) - length)) :]
        source, target = features[batch[n]], inputs[n]
        for j in range(length):
            target[j] = (source[j] - centres[j]) * mask[j]
        if rows and draws[n, 1] < _OCCLUDED:
            height, width = 1 + int(draws[n, 2] * rows * 0.6), 1 + int(draws[n, 3] * columns * 0.6)
            top = int(draws[n, 4] * (rows - height + 1))
            left = int(draws[n, 5] * (columns - width + 1))
            source = features[donors[n]]
            for y in range(top, top + height):
                first = (y * columns + left) * CHANNELS
                for j in range(np.uint64(first), np.uint64(first + width * CHANNELS)):
                    target[j] = (source[j] - centres[j]) * mask[j]
