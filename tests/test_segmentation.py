"""The segmenter of the pretrained extra, on made-up features, so that it needs no PyTorch."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import log_softmax

from phm_dask.data.image import Image
from phm_dask.geometry.boxes import angle_error, as_boxes, local_coordinates, padded
from phm_dask.geometry.overlap import iou
from phm_dask.pairhough.folds import FOLDS
from phm_dask.pairhough.pretrained.class_map import _OUTLINE, _SURROUNDINGS, ClassMap
from phm_dask.pairhough.pretrained.rescorer import Room, damped_deltas
from phm_dask.pairhough.pretrained.segmenter import Segmenter
from phm_dask.pairhough.ranking.candidates import Candidates
from phm_dask.pairhough.training.pretrained import heads, segmenter_fitting
from phm_dask.pairhough.training.pretrained.cells import Cells, choose_step, classes_at
from phm_dask.pairhough.training.ranking.targets import BACKGROUND, UNKNOWN
from phm_dask.pairhough.working_image import WorkingImage
from tests import naive_networks as naive
from tests.training_scenes import scene_of

SHAPE, CELL = (60, 80), 4.0
OBJECTS = as_boxes([[90, 70, 110, 36, 30], [220, 160, 90, 40, 290]])


def masks(boxes, fine=1):
    """Return (rows, columns, boxes): the share of each cell in each box's superellipse."""
    y, x = (np.indices(np.multiply(SHAPE, fine)) + 0.5) * CELL / fine
    local = 2 * local_coordinates(boxes, (x + 1j * y).ravel())
    inside = (local.real / boxes[:, 2:3]) ** 4 + (local.imag / boxes[:, 3:4]) ** 4 < 1
    return inside.T.reshape(SHAPE[0], fine, SHAPE[1], fine, -1).mean(axis=(1, 3), dtype=np.float32)


def candidates(boxes, odds):
    count = len(odds)
    columns = np.zeros(count, np.int64), np.ones(count), np.array(odds, float)[:, None]
    return Candidates(as_boxes(boxes), *columns, np.zeros((count, 2, 1)))


@pytest.mark.parametrize("seed", range(5))
def test_agreement_equals_that_of_finely_drawn_masks(seed):
    rng = np.random.default_rng(seed)
    chances = masks(OBJECTS) * rng.uniform(0.5, 1, (*SHAPE, 2)).astype(np.float32)
    near = OBJECTS + rng.normal(0, [10, 10, 10, 4, 20], (2, 5))
    boxes = as_boxes([*near, [*rng.uniform(0, 30, 2), 200, 90, rng.uniform(0, 360)]])
    inner = masks(boxes * [1, 1, _OUTLINE, _OUTLINE, 1], 6)
    ring = masks(padded(boxes, _SURROUNDINGS), 6) - inner
    under, beside = (np.einsum("yxn,yxk->nk", each, chances) for each in (inner, ring))
    area = inner.sum(axis=(0, 1))[:, None]
    overlaps, covers = ClassMap(chances, CELL).agreement(boxes)
    np.testing.assert_allclose(overlaps, under / (area + beside), atol=0.02)
    np.testing.assert_allclose(covers, under / area, atol=0.02)


def test_a_box_beyond_the_map_agrees_with_nothing():
    boxes = as_boxes([[-500, 20, 30, 30, 0], [900, 900, 30, 30, 0]])
    assert not np.any(ClassMap(np.ones((*SHAPE, 1), np.float32), CELL).agreement(boxes))


def test_regions_give_back_their_boxes_and_specks_give_none():
    chances = masks(OBJECTS)
    chances[2:4, 70:72, 0] = 1
    boxes, classes = ClassMap(chances, CELL).regions()
    assert classes.tolist() == [0, 1]
    assert np.diag(iou(boxes, OBJECTS)).min() > 0.85
    assert not len(ClassMap(0 * chances, CELL).regions()[0])


@pytest.mark.parametrize("known", [[230, 165, 150, 40, 280], [230, 165, 40, 150, 10]])
def test_only_new_regions_are_proposed_and_they_face_as_the_nearest_candidate_does(known):
    shortlist = candidates([OBJECTS[0], known], [3, 0])
    (box,) = ClassMap(masks(OBJECTS), CELL).proposals(shortlist, -1).boxes
    assert iou(box[None], OBJECTS)[0, 1] > 0.85
    assert abs(angle_error(box[4], known[4])) < 15


def test_the_network_is_shown_what_fits_a_mask_before_what_the_ranker_prefers():
    shortlist = candidates([[250, 40, 80, 30, 0], OBJECTS[0]], [0.5, -2])
    ordered, count = Room((0, 2), 1e6).filled(shortlist, ClassMap(masks(OBJECTS), CELL), 10**6)
    assert count == 2
    assert sorted(iou(ordered.boxes[:2], OBJECTS).argmax(axis=1)) == [0, 1]
    assert iou(ordered.boxes[:2], OBJECTS).max(axis=1).min() > 0.85


def test_a_mask_proposes_where_the_ranker_has_nothing():
    ordered, count = Room((2, 2), 1e6).filled(candidates([], []), ClassMap(masks(OBJECTS), CELL), 1)
    assert count == len(ordered) == 2


def test_cells_take_the_class_on_top_and_outlines_are_left_out():
    boxes = as_boxes([[100, 100, 80, 40, 0], [130, 100, 80, 40, 90]])
    scene = scene_of(np.zeros((200, 200), np.uint8), boxes, ["a", "b"])
    places = np.array([80, 130, 60, 20, -5]) + 100j
    assert classes_at(places, scene).tolist() == [0, 1, UNKNOWN, BACKGROUND, UNKNOWN]
    doubtful = scene.ignoring(as_boxes([20, 100, 20, 20, 0]))
    assert classes_at(places, doubtful)[3] == UNKNOWN


def test_small_objects_in_large_images_get_no_segmenter():
    examples = scene_of(np.zeros((200, 200), np.uint8), as_boxes([100, 100, 50, 32, 0])).examples
    assert choose_step(examples, 150**2) == pytest.approx(0.5)
    assert choose_step(examples, 1000**2) is None


@pytest.mark.parametrize("patch", [14, 32])
def test_a_large_image_is_described_in_blocks_that_join_up(patch):
    def hypercolumns(picture, cell):
        assert max(picture.shape) < 700
        assert not np.remainder(picture.shape[:2], patch).any()
        return picture[::cell, ::cell]

    pixels = np.random.default_rng(0).integers(256, size=(1030, 1555, 3), dtype=np.uint8)
    image = WorkingImage(pixels[..., 0], Image(pixels))
    network = SimpleNamespace(patch=patch, hypercolumns=hypercolumns)
    features = Segmenter(1.0, np.empty(0), np.empty(0)).features(network, image)
    np.testing.assert_array_equal(features, pixels[::8, ::8])


def test_the_gradients_equal_finite_differences():
    rng = np.random.default_rng(0)
    layers = [rng.standard_normal(shape, np.float32) for shape in ((6, 8), (9, 3))]
    inputs, classes = rng.standard_normal((30, 6), np.float32), rng.integers(-1, 3, 30)

    def loss(hidden, output):
        logits = np.maximum(inputs @ hidden, 0) @ output[:-1] + output[-1]
        return -log_softmax(np.c_[logits, np.zeros(30)], axis=1)[np.arange(30), classes].sum()

    of_hidden, of_output = segmenter_fitting.gradients(*layers, inputs, classes)
    naive.assert_gradient(of_hidden, lambda moved: loss(moved, layers[1]), layers[0], rng)
    naive.assert_gradient(of_output, lambda moved: loss(layers[0], moved), layers[1], rng)


def test_each_member_learns_all_folds_but_its_own():
    """Each fold has a class, and a feature, that the others lack."""
    rng = np.random.default_rng(0)
    folds, shown = rng.integers(FOLDS, size=3000), rng.random(3000) < 0.5
    features = 100 + 20 * np.eye(FOLDS).repeat(4, axis=1)[folds] * shown[:, None]
    features += rng.normal(size=features.shape)
    cells = Cells(features.astype(np.float16), np.where(shown, folds, BACKGROUND), folds)
    members = [segmenter_fitting.fit_layers(cells, fold, FOLDS, 0) for fold in range(FOLDS)]
    segmenter = Segmenter(1.0, *map(np.stack, zip(*members, strict=True)))
    seen, rows = features[None].astype(np.float32), np.arange(3000)
    for answering, expected in ((folds, 0), ((folds + 1) % FOLDS, 1), (-1, 2 / 3)):
        chances = segmenter.class_map(seen, answering).probabilities[0]
        assert chances[rows, folds][shown].mean() == pytest.approx(expected, abs=0.05)
        assert chances[~shown].sum(axis=1).mean() < 0.05


@pytest.mark.parametrize("damping", [0.0, 0.5, 1.0])
def test_held_out_boxes_choose_how_much_less_the_sure_ones_move(damping):
    rng = np.random.default_rng(0)
    outputs = rng.normal(0, [1, 1, 1, 1, 1, 3], (400, 6)).astype(np.float32)
    wanted, true = 0.8 * damped_deltas(outputs, damping), np.ones(400, bool)
    samples = heads.Samples(outputs, true, true, wanted, np.zeros(400, np.int64), true, true)
    fitted = heads.Heads.of([(np.eye(6, dtype="f"), np.zeros(6, "f"))] * FOLDS, samples)
    assert fitted.damping == damping
    moves = damped_deltas(fitted.outputs(samples), fitted.damping)
    np.testing.assert_allclose(moves, wanted, atol=0.03)
