import numpy as np
import pytest
from scipy.special import expit
from sklearn.svm import LinearSVC

from phm_dask.data.image import Image
from phm_dask.demo.scenes import Scenery, make_scene
from phm_dask.features.hog import (
    Grid,
    describe,
    describe_image,
    hog_pyramid,
    rotated_channels,
)
from phm_dask.files.images import read_grey
from phm_dask.geometry.boxes import angle_error, as_boxes, rotated
from phm_dask.geometry.overlap import nms
from phm_dask.geometry.rotation import rotate
from phm_dask.pairhough.proposals import sweep
from phm_dask.pairhough.ranking.box_coder import BoxCoder
from phm_dask.pairhough.ranking.descriptors import ColourDescriptor, HogDescriptor
from phm_dask.pairhough.training.ranking import mlp
from phm_dask.pairhough.training.ranking.svm import fit_svm
from phm_dask.pairhough.training.validation import probabilities
from phm_dask.pairhough.working_image import WorkingImage
from tests import naive_pairhough as naive


@pytest.fixture(scope="module")
def scene():
    picture, objects = make_scene(Scenery(), seed=5)
    return read_grey(picture), objects.boxes


@pytest.mark.parametrize(
    ("aspect", "shape"), [(1, (6, 6)), (2.5, (4, 9)), (1 / 9, (18, 2)), (500, (1, 18))]
)
def test_grids_follow_equations_16_and_17(aspect, shape):
    grid = Grid.fitting(aspect, 36)
    assert (grid.rows, grid.columns) == shape


def test_hog_equals_the_reference(scene):
    grey, step = scene[0], np.exp(0.5j)
    found = describe(hog_pyramid(grey), as_boxes([150, 110, 16, 12, np.degrees(0.5)]), Grid(3, 4))[
        0
    ]
    frame = 150 + 110j, step, 1j * step
    cells = naive.gradient_histograms(grey.astype(float), frame, (3, 4), (12, 16), 12)
    squares = (found / 255) ** 2, (naive.normalised_cells(cells, 2.0 * 16) / 255) ** 2
    np.testing.assert_allclose(*squares, atol=0.015)


def test_hog_turns_with_the_image(scene):
    grey, boxes = scene
    before = describe(hog_pyramid(grey), boxes, Grid(6, 6)).astype(float)
    image, moved = rotate(grey, boxes, 57)
    after = describe(hog_pyramid(image), moved, Grid(6, 6))
    assert np.corrcoef(before.ravel(), after.ravel())[0, 1] > 0.95


@pytest.mark.parametrize("top_bottom", [False, True])
@pytest.mark.parametrize("descriptor", [HogDescriptor(Grid(4, 7), 0.2), ColourDescriptor(0.2)])
def test_a_mirror_image_only_permutes_a_descriptor(descriptor, top_bottom):
    picture = make_scene(Scenery(), seed=5)[0][:200, :200]
    box, flipped = as_boxes([100, 100, 23.3, 13.9, 0]), np.flip(picture, 0 if top_bottom else 1)
    images = (Image(np.ascontiguousarray(each)) for each in (picture, flipped))
    before, after = (descriptor.describe(WorkingImage(i.grey, i), box)[0] for i in images)
    assert np.abs(before.astype(int) - after).max() > 5
    np.testing.assert_allclose(
        before[descriptor.mirror_order(top_bottom)], after.astype(int), atol=3
    )


def test_a_quarter_turn_only_permutes_a_descriptor(scene):
    pyramid, box = hog_pyramid(scene[0]), as_boxes([150, 110, 60, 40, 20])
    plain = describe(pyramid, box, Grid(4, 6))[0]
    sideways = describe(pyramid, rotated(box[:, [0, 1, 3, 2, 4]], -90), Grid(6, 4))[0]
    np.testing.assert_allclose(rotated_channels(np.rot90(plain, -1), 90), sideways, atol=2)


def test_tiles_of_hog_equal_one_large_window(scene):
    pyramid, window, grid = hog_pyramid(scene[0]), as_boxes([160, 120, 200, 100, 15]), Grid(20, 40)
    tiled, whole = describe_image(pyramid, window, grid), describe(pyramid, window, grid)[0]
    np.testing.assert_allclose(tiled[2:-2, 2:-2].astype(int), whole[2:-2, 2:-2], atol=2)


def test_a_rotated_template_fits_the_rotated_object_best(scene):
    grey, boxes = scene
    box = as_boxes([*boxes[0, :2], 90, 50, boxes[0, 4]])
    template = describe(hog_pyramid(grey), box, Grid(5, 9))[0].astype("f")
    filters = sweep.rotated_templates(template - template.mean(axis=(0, 1)), 16)
    for step in range(16):
        image, moved = rotate(grey, box, step * 22.5 - box[0, 4])
        window = as_boxes([*moved[0, :2], 10 * len(filters), 10 * len(filters), 0])
        cells = describe(hog_pyramid(image), window, Grid(len(filters), len(filters)))[0]
        assert np.einsum("yxc,yxca->a", cells, filters).argmax() == step


def test_a_correction_takes_a_box_to_its_target():
    rng, coder = np.random.default_rng(0), BoxCoder(0.3)
    boxes = as_boxes(rng.uniform([0, 0, 40, 20, 0], [500, 500, 90, 40, 360], (50, 5)))
    targets = as_boxes(boxes + rng.uniform(-1, 1, (50, 5)) * [4, 4, 8, 4, 15])
    reached = coder.decode(boxes, coder.encode(boxes, targets, np.full(50, 360)))
    np.testing.assert_allclose(reached[:, :4], targets[:, :4])
    np.testing.assert_allclose(angle_error(reached[:, 4], targets[:, 4]), 0, atol=1e-9)


def test_suppression_can_spare_boxes_that_face_another_way():
    boxes = as_boxes([[0, 0, 50, 50, angle] for angle in (355, 5, 175)])
    assert nms(boxes, np.array([3, 2, 1]), 0.5).tolist() == [0]
    assert nms(boxes, np.array([3, 2, 1]), 0.5, max_angle=25).tolist() == [0, 2]


def test_the_svm_agrees_with_liblinear():
    rng = np.random.default_rng(0)
    features = rng.integers(0, 256, (400, 30), np.uint8)
    signs = np.sign((features - 128.0) @ rng.normal(size=30) + rng.normal(100, 150, 400)).astype(
        "f"
    )
    weights, bias = fit_svm(features, signs, np.arange(400), 0.1, 60, rng)
    theirs = LinearSVC(C=0.1, intercept_scaling=30, tol=1e-8).fit(features / 255, signs)
    np.testing.assert_allclose(
        features @ weights + bias, theirs.decision_function(features / 255), atol=0.02
    )


def test_the_network_follows_the_slope_of_its_loss():
    rng = np.random.default_rng(0)
    layers = [rng.normal(0, 0.3, (8, 16)), rng.normal(0, 0.3, (8, 16))]
    inputs = rng.integers(-100, 100, (6, 8), np.int16)
    deltas = np.where(np.arange(6)[:, None] < 3, rng.normal(size=(6, 5)), np.nan)
    targets = [0, 1, 1, -1, -2, -1], [1, 0.4, 1, 0, 0, 0], [0, 0, 1, np.nan, 1, np.nan], deltas
    targets = [np.array(target) for target in targets]
    slopes = mlp.gradients(mlp.Mlp(*np.float32(layers)), inputs, *targets)
    inputs = inputs * mlp._KEPT_SCALE
    for layer, slope in zip(layers, slopes, strict=True):
        for index in np.ndindex(layer.shape):
            losses = []
            for step in (1e-5, -2e-5):
                layer[index] += step
                losses.append(naive.network_loss(*layers, inputs, *targets, mlp._REGRESSION_WEIGHT))
            layer[index] += 1e-5
            assert slope[index] == pytest.approx((losses[0] - losses[1]) / 2e-5, abs=2e-3)


@pytest.mark.parametrize("labelled", [1.0, 0.5])
def test_calibration_recovers_probabilities_despite_missing_labels(labelled):
    rng, weights = np.random.default_rng(0), {"a": 3.3, "b": 0.4, "c": 1.1, "d": 0.3}
    prior = probabilities.Priors({k: probabilities.Prior(w, 0.5) for k, w in weights.items()}, 1.5)
    evidence = rng.normal(0, 1.5, (4000, len(prior.columns)))
    real = expit(evidence @ [2.5, 0.3, 1.5, 0.3] - 1)
    found = rng.random(4000) < labelled * real
    fitted = probabilities.calibrate(evidence, found, ~found, prior)
    assert fitted.labelled == pytest.approx(labelled, abs=0.05)
    assert np.abs(fitted.probability(evidence) - real).mean() < 0.03
