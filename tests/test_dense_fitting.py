from functools import partial

import numpy as np
import pytest

from phm_dask.features.channels import CHANNELS
from phm_dask.pairhough.proposals.dense import OUTPUTS, RIM, SCORE, STRIDE
from phm_dask.pairhough.training.adam import Adam
from phm_dask.pairhough.training.dense import fitting
from phm_dask.pairhough.training.dense.patches import TARGETS, VOTES, Patches
from phm_dask.simd import LANES
from tests import naive_networks as naive


def errors_of(output, target):
    """Return the loss's gradient for one vote, and its error."""
    outputs = np.full((1, 1, 1, OUTPUTS), output, np.float32)
    (loss,) = fitting._errors(outputs, np.full((1, 1, 1, TARGETS), target, np.float32))
    return outputs[0, 0, 0], loss


def test_backpropagation_equals_finite_differences():
    rng, side = np.random.default_rng(0), 2 * RIM + 1 + 2 * STRIDE
    layers = fitting._random_layers([LANES, 2 * LANES, LANES], rng)
    channels = rng.standard_normal((2, side, side, CHANNELS), np.float32)
    targets = rng.standard_normal((2, 3, 3, TARGETS), np.float32)
    targets[..., SCORE] = rng.choice([0, 1, np.nan], (2, 3, 3))
    errors = fitting.activations(layers, channels)[-1]
    fitting._errors(errors, targets)
    errors[abs(errors).sum(axis=3) < fitting._SLIGHT] = 0
    parameters = [array for layer in layers for array in (layer.weights, layer.biases)]

    def loss(index, moved):
        arrays, maps = [*parameters[:index], moved, *parameters[index + 1 :]], channels
        maps = naive.convolve(maps, *arrays[:2], STRIDE)
        for weights, biases in zip(arrays[2::2], arrays[3::2], strict=True):
            maps = naive.convolve(maps.clip(0), weights, biases, 1)
        return np.vdot(errors, maps)

    found, _ = fitting.gradients(layers, channels, targets, np.ones(18))
    for index, (gradient, array) in enumerate(zip(found, parameters, strict=True)):
        naive.assert_gradient(gradient, partial(loss, index), array, rng)


def test_a_fit_goes_on_from_its_draft_and_leaves_the_draft_as_it_was():
    rng, side = np.random.default_rng(0), 2 * RIM + 1 + (VOTES - 1) * STRIDE
    channels = rng.integers(-30, 30, (40, side, side, CHANNELS), np.int8)
    targets = np.zeros((40, VOTES, VOTES, TARGETS), np.float16)
    targets[..., SCORE] = channels[:, RIM:-RIM:STRIDE, RIM:-RIM:STRIDE, 0] > 0
    patches, config = Patches(channels, targets), fitting.DenseConfig((16, 16, 16), 400, 0, 0, 0)
    parts = [patches[:7], patches[:0], patches[7:]]
    draft = fitting.fit_layers(parts, config, 0, 0.25)
    weights, losses = draft.layers[0].weights.copy(), draft.losses.copy()
    finished = fitting.fit_layers(parts, config, 0, 1.0, draft)
    assert (draft.steps, finished.steps) == (100, 400)
    assert finished.losses.mean() < 0.5 * losses.mean()
    np.testing.assert_array_equal(draft.layers[0].weights, weights)
    np.testing.assert_array_equal(draft.losses, losses)


def test_few_slight_errors_are_kept_and_they_add_up_to_all():
    rng, errors = np.random.default_rng(0), np.zeros((40_000, OUTPUTS), np.float32)
    errors[:, SCORE] = rng.uniform(0, 0.2 * fitting._SLIGHT, len(errors))
    errors[7] = 1
    active, kept = fitting._sampled(errors.copy(), rng.random(len(errors)))
    assert len(active) < 0.12 * len(errors)
    np.testing.assert_array_equal(kept[active == 7], errors[[7]])
    np.testing.assert_allclose(kept.sum(axis=0), errors.sum(axis=0), rtol=0.05)


def test_a_free_vote_has_no_gradient_and_no_error():
    errors, loss = errors_of(2, np.nan)
    assert loss == 0
    assert not errors.any()


def test_background_only_lowers_the_score_and_hardly_where_it_is_low():
    background = np.where(np.arange(TARGETS) == SCORE, 0, np.nan)
    (hard, hard_loss), (easy, easy_loss) = errors_of(2, background), errors_of(-4, background)
    assert np.flatnonzero(hard).tolist() == [SCORE]
    assert hard[SCORE] > 100 * easy[SCORE] > 0
    assert hard_loss > easy_loss


def test_an_object_draws_every_output_to_its_target_with_a_bounded_pull():
    near, far, farther, above = (errors_of(output, 1)[0] for output in (0.8, -30, -60, 1.2))
    assert (far[:TARGETS] < near[:TARGETS]).all()
    assert (near[:TARGETS] < 0).all()
    assert not near[TARGETS:].any()
    np.testing.assert_allclose(far, farther, rtol=1e-5)
    np.testing.assert_allclose(np.delete(above, SCORE), -np.delete(near, SCORE), rtol=1e-4)


def test_adam_moves_by_its_rate_from_the_first_step_whatever_the_gradients_size():
    weights, gradient = np.zeros((2, 2), np.float32), np.float32([[1, -1], [500, -3]])
    adam = Adam([weights], decay=0)
    for step in range(1, 6):
        adam.step([gradient], 0.1)
        np.testing.assert_allclose(weights, -0.1 * step * np.sign(gradient), rtol=0.01)


def test_adam_finds_the_minimum_of_a_badly_scaled_bowl():
    arrays = [np.zeros(3, np.float32), np.zeros((1, 2), np.float32)]
    bottoms = [np.float32([1, -2, 0.5]), np.float32([[-1, 2]])]
    adam = Adam(arrays, decay=0)
    for rate in np.linspace(0.1, 0, 300):
        adam.step([1000 * (arrays[0] - bottoms[0]), 0.1 * (arrays[1] - bottoms[1])], rate)
    for array, bottom in zip(arrays, bottoms, strict=True):
        np.testing.assert_allclose(array, bottom, atol=0.01)


def test_weight_decay_is_apart_from_the_gradient():
    weights = np.float32([2])
    adam = Adam([weights], decay=0.5)
    for _ in range(10):
        adam.step([0 * weights], 0.1)
    assert weights[0] == pytest.approx(2 * 0.95**10, rel=1e-4)
