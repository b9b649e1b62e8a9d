from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage

from phm_dask.data.image import Image
from phm_dask.features.channels import CHANNELS
from phm_dask.geometry.boxes import angle_error, as_boxes, centres, headings
from phm_dask.pairhough.categories import ROUND
from phm_dask.pairhough.proposals import dense
from phm_dask.pairhough.proposals.dense import (
    ALONG,
    LOG_SIZE,
    NO_VOTE,
    OUTPUTS,
    RIM,
    SCORE,
    SHIFT_X,
    SHIFT_Y,
    STRIDE,
    DenseVoter,
    Layer,
)
from phm_dask.pairhough.training.dense import patches
from phm_dask.pairhough.training.dense.patches import TARGETS, VOTES, Patches, PatchSampler
from phm_dask.pairhough.working_image import WorkingImage
from tests.training_scenes import scene_of

BRIGHTNESS = 8  # its channel
PLACE = 207 + 93j  # of a patch
BOX = as_boxes([200, 100, 44, 20, 25])
CELL_SIDE = 48 / ALONG
ONE_VIEW = np.zeros(1), np.zeros(1)


def targets_of(boxes, across, down, symmetry=1, flip=1.0, example=True):
    each = (np.full(len(boxes), value) for value in (example, symmetry, flip))
    frame = (np.array([value], complex) for value in (PLACE, across, down))
    return patches._targets(boxes, *each, *frame)[0]


def decoded(targets, across, down):
    """Return the boxes, in the scene, of a network whose outputs are nearly these targets."""
    outputs = np.random.default_rng(0).normal(0, 1e-4, (VOTES, VOTES, OUTPUTS)).astype(np.float32)
    outputs[..., :TARGETS] += np.nan_to_num(targets)
    outputs[..., SCORE] += np.where(targets[..., SCORE] == 1, 0, NO_VOTE - 1)
    boxes = dense._boxes(dense._local_maxima(outputs, float(ALONG)), dense._WAVES, *ONE_VIEW)[0]
    x, y = (boxes[:, :2] - (STRIDE * (VOTES - 1) + 1) / 2).T
    places, heading = PLACE + x * across + y * down, headings(boxes)
    angles = np.degrees(np.angle(heading.real * across + heading.imag * down))
    return np.column_stack([places.real, places.imag, boxes[:, 2:4] * abs(across), angles])


def frame(degrees, mirrored):
    across = CELL_SIDE * np.exp(1j * np.radians(degrees))
    return across, across * (-1j if mirrored else 1j)


def spot(shape, centre, sigma):
    y, x = np.indices(shape) + 0.5
    return np.uint8(250 * np.exp(-0.5 * np.abs(x + 1j * y - centre) ** 2 / sigma**2))


@pytest.mark.parametrize("box", [BOX, as_boxes([221.5, 80, 30, 55, 290])], ids=["wide", "tall"])
@pytest.mark.parametrize("degrees", [0, 37, 200])
@pytest.mark.parametrize("mirrored", [False, True])
def test_decoding_the_targets_gives_back_the_box(box, degrees, mirrored):
    steps = frame(degrees, mirrored)
    (found,) = decoded(targets_of(box, *steps), *steps)
    np.testing.assert_allclose(found[:4], box[0, :4], atol=0.05)
    assert abs(angle_error(found[4], box[0, 4])) <= dense._ANGLES[1] / 2


@pytest.mark.parametrize(
    ("symmetry", "flip", "mirrored", "rotations"),
    [
        (1, -1.0, False, [0]),
        (1, -1.0, True, [180]),
        (1, 0.0, True, [0, 180]),
        (2, 1.0, False, [0, 180]),
        (4, 1.0, True, [0, 90, 180, 270]),
    ],
)
def test_every_heading_that_looks_the_same_is_proposed(symmetry, flip, mirrored, rotations):
    steps = frame(70, mirrored)
    angles = decoded(targets_of(BOX, *steps, symmetry, flip), *steps)[:, 4]
    assert sorted(np.rint((angles - BOX[0, 4]) / 15) * 15 % 360) == rotations


def test_a_round_object_gets_one_box():
    steps = frame(70, False)
    assert len(decoded(targets_of(BOX, *steps, ROUND), *steps)) == 1


def test_touching_objects_each_get_their_votes():
    boxes, steps = as_boxes([[207, 78, 48, 30, 0], [207, 108, 48, 30, 0]]), frame(0, False)
    np.testing.assert_allclose(decoded(targets_of(boxes, *steps), *steps), boxes, atol=0.05)


@pytest.mark.parametrize(("example", "octaves"), [(False, 0), (True, patches._OWN_SIZES[1] + 0.1)])
def test_objects_that_a_level_need_not_find_are_not_background(example, octaves):
    size = ALONG * CELL_SIDE * 2**octaves
    box = as_boxes([PLACE.real, PLACE.imag, size, size, 0])
    scores = targets_of(box, *frame(0, False), example=example)[..., SCORE]
    assert np.isnan(scores[VOTES // 2, VOTES // 2])
    assert np.nanmax(scores) == 0 == scores[0, 0]


@pytest.mark.parametrize("shape", [(9, 14), (1, 7), (0, 0)])
def test_local_maxima_equal_the_reference(shape):
    outputs = np.zeros((*shape, OUTPUTS), np.float32)
    scores = outputs[..., SCORE] = np.random.default_rng(0).normal(NO_VOTE - 1, 2, shape)
    y, x = np.nonzero((scores == ndimage.maximum_filter(scores, 3)) & (scores > NO_VOTE))
    votes = dense._local_maxima(outputs, 3.0 * ALONG)
    expected = [scores[y, x], 3 * (STRIDE * x + 0.5), 3 * (STRIDE * y + 0.5)]
    np.testing.assert_allclose(votes[:, [SCORE, SHIFT_X, SHIFT_Y]].T, expected, atol=1e-5)


def test_a_plateau_casts_one_vote():
    assert len(dense._local_maxima(np.ones((3, 4, OUTPUTS), np.float32), 20.0)) == 1


def test_a_vote_takes_the_view_of_the_nearest_shape_and_size():
    aspects, sizes = np.log([1, 3, 3]), np.log([40, 20, 80])
    votes = np.zeros((3, OUTPUTS))
    votes[:, dense.HEADING] = 1
    votes[:, dense.LOG_ASPECT], votes[:, LOG_SIZE] = aspects[::-1] + 0.1, sizes[::-1] - 0.1
    votes[:, SCORE] = 3, 2, 1
    _, views, scores = dense._boxes(votes, dense._WAVES, aspects, sizes)
    assert (views.tolist(), scores.tolist()) == ([2, 1, 0], [3, 2, 1])


def test_support_is_the_strongest_vote_of_a_like_place_and_size():
    votes = np.zeros((3, OUTPUTS))
    votes[:, [SCORE, SHIFT_X, SHIFT_Y]] = [[5, 300, 50], [-1, 52, 51], [-2, 50, 50]]
    votes[:, LOG_SIZE] = np.log(40)
    places = [(50, 50, 40), (300, 50, 44), (50, 90, 40), (50, 50, 120), (50, 50, 14)]
    boxes = as_boxes([[x, y, size, size / 2, 30] for x, y, size in places])
    views = np.zeros(len(boxes), np.int64)
    assert dense._support(votes, boxes, views).tolist() == [-1, 5, *[NO_VOTE] * 3]
    assert (dense._support(votes[:0], boxes, views) == NO_VOTE).all()


@pytest.mark.parametrize("size", [16.0, 41.0])
def test_a_vote_lies_at_the_middle_of_what_the_network_saw(size):
    """The network passes on the brightness of its middle cell, and moves the vote up its slope."""
    weights = np.zeros((2 * RIM + 1, 2 * RIM + 1, CHANNELS, OUTPUTS), np.float32)
    weights[RIM, RIM, BRIGHTNESS, SCORE] = 1
    weights[RIM, [RIM - 1, RIM + 1], BRIGHTNESS, SHIFT_X] = -1, 1
    weights[[RIM - 1, RIM + 1], RIM, BRIGHTNESS, SHIFT_Y] = -1, 1
    voter = DenseVoter((Layer(weights, np.zeros(OUTPUTS, np.float32)),), None, size, size, 1)
    cell = size / ALONG
    centre = complex(7 * STRIDE + 0.5, 4 * STRIDE + 0.5) * cell
    grey = spot((90, 121), centre, 2 * cell)
    votes = voter.vote(WorkingImage(grey, Image(grey)), size)
    best = votes[votes[:, SCORE].argmax()]
    assert abs(complex(best[SHIFT_X], best[SHIFT_Y]) - centre) < 0.2 * cell


def test_patches_show_an_object_where_their_targets_put_it():
    box = as_boxes([150, 140, 48, 48, 0])
    scene = scene_of(spot((300, 300), centres(box)[0], 6), box)
    kind = SimpleNamespace(symmetry=1, mirror=None)
    sampler = PatchSampler([kind], np.array([30]), 0, (48, 48), distorted=0)
    drawn = Patches.concatenate(sampler.draw(scene, 0))
    whole = drawn[~np.isnan(drawn.targets[:, -1, :, SCORE]).all(axis=1)]  # not cut by a border
    assert len(whole) > 10
    for channels, targets in zip(whole.channels, whole.targets, strict=True):
        y, x = np.argwhere(targets[..., SCORE] == 1)[0]
        wanted = RIM + STRIDE * (np.array([y, x]) + targets[y, x, [SHIFT_Y, SHIFT_X]])
        brightness = channels[..., BRIGHTNESS].astype(float)
        seen = ndimage.center_of_mass(brightness - brightness.min())
        np.testing.assert_allclose(seen, wanted, atol=0.2)
