"""The segmenter and mask head of the pretrained extra, on made-up features, so without PyTorch."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from scipy.special import huber, log_expit, log_softmax

from phm_dask.data.image import Image
from phm_dask.geometry.boxes import (
    angle_error,
    as_boxes,
    centres,
    headings,
    local_coordinates,
    padded,
)
from phm_dask.geometry.overlap import iou
from phm_dask.pairhough.folds import FOLDS
from phm_dask.pairhough.pretrained.class_map import ClassMap
from phm_dask.pairhough.pretrained.masks import _MARGIN, FIT, GRID, Masks, roi_align
from phm_dask.pairhough.pretrained.mlps import FoldMlps
from phm_dask.pairhough.pretrained.rescorer import damped_deltas
from phm_dask.pairhough.pretrained.segmenter import Segmenter
from phm_dask.pairhough.pretrained.selection import Room, Selection
from phm_dask.pairhough.ranking.box_coder import BoxCoder
from phm_dask.pairhough.ranking.candidates import Candidates
from phm_dask.pairhough.training.pretrained import heads, mlp_fitting
from phm_dask.pairhough.training.pretrained.cells import Cells, choose_step, classes_at
from phm_dask.pairhough.training.pretrained.mask_samples import MaskSampler, MaskSamples
from phm_dask.pairhough.training.pretrained.shortlists import Shortlist
from phm_dask.pairhough.training.ranking.targets import BACKGROUND, UNKNOWN
from phm_dask.pairhough.training.validation.out_of_fold import OutOfFold
from phm_dask.pairhough.working_image import WorkingImage
from tests import naive_networks as naive
from tests.training_scenes import scene_of

SHAPE, CELL, CODER = (60, 80), 4.0, BoxCoder(0.2)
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


@pytest.fixture(scope="module")
def trained():
    """Masks whose head has learned from other boxes, in other scenes."""
    rng, parts = np.random.default_rng(0), []
    kind = SimpleNamespace(symmetry=2, period=180, self_similarity=np.zeros(24))
    sampler = MaskSampler((kind, kind), CODER, 60, SimpleNamespace(calibration=None), 0)
    for repeat in range(20):
        boxes = as_boxes(OBJECTS + rng.normal(0, [8, 8, 10, 4, 90], (2, 5)))
        scene = scene_of(np.zeros((240, 320), np.uint8), boxes, ["a", "b"])
        clutter = candidates(
            rng.uniform([0, 0, 60, 25, 0], [320, 240, 130, 50, 360], (20, 5)), [0] * 20
        )
        seen = Selection(clutter, 0), OutOfFold(None), ClassMap(masks(boxes), CELL)
        parts.append(sampler.draw(Shortlist(scene, repeat, 2, *seen)))
    member = mlp_fitting.fit_mlp(MaskSamples.concatenate(parts), FOLDS + 1, FIT + 1, 0)
    return Masks(ClassMap(masks(OBJECTS), CELL), FoldMlps.of([member]))


@pytest.mark.kernel
@pytest.mark.parametrize("seed", range(5))
def test_roi_align_equals_sampling_each_class(seed):
    rng = np.random.default_rng(seed)
    chances = rng.dirichlet(np.ones(4), SHAPE)[..., :3].astype(np.float32)
    boxes = as_boxes(rng.uniform([-20, -20, 10, 10, 0], [340, 260, 200, 90, 360], (12, 5)))
    steps = (np.arange(GRID) + 0.5) / GRID - 0.5
    grids, covers = roi_align(ClassMap(chances, CELL), boxes)
    for box, grid, cover in zip(boxes[:, None], grids, covers, strict=True):
        width, height = padded(box, _MARGIN)[0, 2:4]
        local = width * steps + 1j * height * steps[:, None]
        places = (centres(box) + headings(box) * local) / CELL
        x, y = places.real, places.imag
        on_map = (x >= 0) & (x <= SHAPE[1]) & (y >= 0) & (y <= SHAPE[0])
        planes = chances.transpose(2, 0, 1)
        samples = [map_coordinates(p, [y - 0.5, x - 0.5], order=1, mode="nearest") for p in planes]
        samples = on_map * np.array(samples)
        inside = on_map & (2 * abs(local.real) < box[0, 2]) & (2 * abs(local.imag) < box[0, 3])
        expected = samples[:, inside].sum(axis=1) / max(inside.sum(), 1)
        own = samples[expected.argmax()]
        np.testing.assert_allclose(cover, expected, atol=1e-5)
        np.testing.assert_allclose(grid, [own, samples.sum(axis=0) - own - ~on_map], atol=1e-5)


def test_the_mask_head_moves_boxes_onto_their_masks_and_knows_which_fit(trained):
    truth = OBJECTS.repeat(20, axis=0)
    given = CODER.decode(truth, np.random.default_rng(1).normal(0, 1.2, (40, 5)))
    outputs = trained.predict(given)
    before, after = (np.diag(iou(b, truth)) for b in (given, CODER.decode(given, outputs.deltas)))
    assert before.mean() < 0.7 < 0.85 < after.mean()
    assert np.corrcoef(outputs.fits, before)[0, 1] > 0.8
    assert outputs.covers.argmax(axis=1).tolist() == [0] * 20 + [1] * 20
    assert trained.predict(as_boxes([250, 40, 80, 30, 0])).fits < 0.1


def test_a_box_is_judged_by_the_member_that_never_saw_its_place():
    output = np.zeros((FOLDS, 2, FIT + 1), np.float32)
    output[:, -1, 0] = np.arange(FOLDS)
    head = FoldMlps(np.zeros((FOLDS, 2 * GRID**2 + 2, 1), np.float32), output)
    class_map, folds = ClassMap(masks(OBJECTS), CELL), np.tile(np.repeat([2, 0], 40), (60, 1))
    boxes = as_boxes([*OBJECTS, [-9, 900, 20, 20, 0]])
    assert Masks(class_map, head, folds).predict(boxes).deltas[:, 0].tolist() == [2, 0, 2]
    assert Masks(class_map, head).predict(boxes).deltas[:, 0].tolist() == [1, 1, 1]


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


def test_the_network_is_shown_what_fits_a_mask_before_what_the_ranker_prefers(trained):
    shortlist = candidates([[250, 40, 80, 30, 0], OBJECTS[0]], [0.5, -1.5])
    selection = Room((2, 2), 1e6).select(shortlist, trained, 10**6)
    overlaps = iou(selection.candidates.boxes[:2], OBJECTS)
    assert sorted(overlaps.argmax(axis=1)) == [0, 1]
    assert overlaps.max(axis=1).min() > 0.85


def test_a_mask_proposes_where_the_ranker_has_nothing(trained):
    selection = Room((2, 2), 1e6).select(candidates([], []), trained, 1)
    assert selection.count == len(selection.candidates) == 2


def test_cells_take_the_class_on_top_and_outlines_are_left_out():
    boxes = as_boxes([[100, 100, 80, 40, 0], [130, 100, 80, 40, 90]])
    scene = scene_of(np.zeros((200, 200), np.uint8), boxes, ["a", "b"])
    places = np.array([80, 130, 60, 20, -5]) + 100j
    assert classes_at(places, scene).tolist() == [0, 1, UNKNOWN, BACKGROUND, UNKNOWN]
    doubtful = scene.ignoring(as_boxes([20, 100, 20, 20, 0]))
    assert classes_at(places, doubtful)[3] == UNKNOWN


def test_small_objects_in_large_images_get_no_segmenter():
    examples = scene_of(np.zeros((200, 200), np.uint8), as_boxes([100, 100, 50, 32, 0])).examples
    assert choose_step(examples, 150**2) == pytest.approx(40 / 70)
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
    features = Segmenter(1.0, None).features(network, image)
    np.testing.assert_array_equal(features, pixels[::8, ::8])


@pytest.mark.parametrize("of_cells", [True, False])
def test_the_gradients_equal_finite_differences(of_cells):
    rng, rows = np.random.default_rng(0), np.arange(30)
    layers = [rng.standard_normal(shape, np.float32) for shape in ((6, 8), (9, 6))]
    inputs, classes = rng.standard_normal((30, 6), np.float32), rng.integers(-1, 6, 30)
    deltas, fits = rng.normal(0, 3, (30, 5)), rng.random(30)
    deltas[::3] = np.nan
    samples = Cells(inputs, rows, classes) if of_cells else MaskSamples(inputs, rows, deltas, fits)

    def loss(hidden, output):
        outputs = np.maximum(inputs @ hidden, 0) @ output[:-1] + output[-1]
        if of_cells:
            return -log_softmax(np.c_[outputs, np.zeros(30)], axis=1)[rows, classes].sum()
        logs = fits * log_expit(outputs[:, 5]) + (1 - fits) * log_expit(-outputs[:, 5])
        return np.nansum(huber(0.5, outputs[:, :5] - deltas)) - 3 * logs.sum()

    of_hidden, of_output = mlp_fitting.gradients(*layers, inputs, samples, rows)
    naive.assert_gradient(of_hidden, lambda moved: loss(moved, layers[1]), layers[0], rng)
    naive.assert_gradient(of_output, lambda moved: loss(layers[0], moved), layers[1], rng)


def test_each_member_learns_all_folds_but_its_own():
    """Each fold has a class, and a feature, that the others lack."""
    rng = np.random.default_rng(0)
    folds, shown = rng.integers(FOLDS, size=3000), rng.random(3000) < 0.5
    features = 100 + 20 * np.eye(FOLDS).repeat(4, axis=1)[folds] * shown[:, None]
    features += rng.normal(size=features.shape)
    cells = Cells(features.astype(np.float16), folds, np.where(shown, folds, BACKGROUND))
    members = [mlp_fitting.fit_mlp(cells, fold, FOLDS, 0) for fold in range(FOLDS)]
    segmenter = Segmenter(1.0, FoldMlps.of(members))
    seen, rows = features[None].astype(np.float32), np.arange(3000)
    for answering, expected in ((folds, 0), ((folds + 1) % FOLDS, 1), (-1, 2 / 3)):
        chances = segmenter.class_map(seen, answering).probabilities[0]
        assert chances[rows, folds][shown].mean() == pytest.approx(expected, abs=0.15)
        assert chances[~shown].sum(axis=1).mean() < 0.05


@pytest.mark.parametrize("damping", [0.0, 0.5, 1.0])
def test_held_out_boxes_choose_how_far_crops_and_masks_move_them(damping):
    rng = np.random.default_rng(0)
    outputs = rng.normal(0, [1, 1, 1, 1, 1, 3], (400, 6)).astype(np.float32)
    by_masks, true = rng.normal(size=(400, 5)), np.ones(400, bool)
    by_crops, gains = 0.8 * damped_deltas(outputs, damping), np.array([0.5, 0.2, 0, 1, 0])
    wanted, folds = by_crops + gains * by_masks, np.zeros(400, np.int64)
    samples = heads.Samples(outputs, true, true, wanted, folds, by_masks, true, true)
    fitted = heads.Heads.of([(np.eye(6, dtype="f"), np.zeros(6, "f"))] * FOLDS, samples)
    assert fitted.damping == damping
    np.testing.assert_allclose(fitted.mask_gains, gains, atol=0.01)
    moves = damped_deltas(fitted.outputs(samples), fitted.damping)
    np.testing.assert_allclose(moves, by_crops, atol=0.03)
