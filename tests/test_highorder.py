"""The high-order kernel, patch scores and subwindow searches, against brute force."""

import math
from dataclasses import replace

import numpy as np
import pytest

from phm_dask.data.image import Image
from phm_dask.features.dense import dense_patches
from phm_dask.features.keypoints import Keypoints
from phm_dask.geometry.boxes import as_boxes
from phm_dask.geometry.rotation import rotate, rotate_image
from phm_dask.highorder.encoding import PatchExtractor
from phm_dask.highorder.high_order_kernel import ANGLE_BINS, HighOrderKernel
from phm_dask.highorder.localisation.subwindows import by_branch_and_bound, by_integral_images
from phm_dask.highorder.localisation.window_votes import transferred_windows, window_modes
from phm_dask.highorder.padding import on_oblique_padding
from phm_dask.highorder.patches import ANGLE, OCTAVE, Patches, PatchSets, X, Y
from phm_dask.highorder.training.platt import fit_platt
from phm_dask.settings.features import FeatureSettings
from phm_dask.settings.weak import WeakSettings
from tests import naive_highorder as naive

INVARIANCES = ["translation", "scale", "rotation"]


def random_patches(seed, count=12, words=4):
    """Crowd the patches, so that bins hold several votes."""
    rng = np.random.default_rng(seed)
    rows = rng.uniform([0, 0, 0, -0.3, 0.3], [50, 50, 0.6, 0.3, 1], (count, 5))
    return Patches(np.sort(rng.integers(words, size=count, dtype=np.int32)), rows.astype("f4"))


def distinct_patches(count=30):
    """Give each patch a word of its own and weight 1, over a wide area."""
    rows = random_patches(0, count).rows * np.float32([6, 6, 3, 10, 0]) + np.float32([0] * 4 + [1])
    return Patches(np.arange(count, dtype=np.int32), rows)


def moved(patches, pose=1, shift=0):
    rows, places = patches.rows.copy(), patches.places * pose + shift
    rows[:, X], rows[:, Y] = places.real, places.imag
    rows[:, OCTAVE] += np.log2(abs(pose))
    rows[:, ANGLE] += np.angle(pose)
    return Patches(patches.words, rows)


def counts(a, b, **settings):
    return HighOrderKernel(WeakSettings(**settings)).counts(PatchSets.of([a]), PatchSets.of([b]))[
        0, 0
    ]


@pytest.mark.parametrize("invariance", INVARIANCES)
def test_counts_equal_the_enumeration_of_tuples(invariance):
    settings = WeakSettings(invariance=invariance)
    for seed in range(4):
        a, b = random_patches(seed), random_patches(seed + 10)
        expected = [naive.count(a, b, settings, order) for order in (1, 2, 3)]
        assert expected[2] > 0
        assert counts(a, b, invariance=invariance) == pytest.approx(expected)


def test_a_difference_in_colour_weakens_each_vote():
    shape = distinct_patches(5)
    a, b = (replace(shape, rows=np.hstack([shape.rows, np.full((5, 3), c, "f4")])) for c in (0, 1))
    assert counts(a, a, colour=2) == pytest.approx(counts(a, b, colour=0))
    assert counts(a, b, colour=2) == pytest.approx(counts(a, a) / (1 + 2**2 * 3) ** np.arange(1, 4))


def test_any_order_works():
    a, b = random_patches(0, 7, 3), random_patches(1, 7, 3)
    settings = WeakSettings(order=5, cell=200)
    expected = [naive.count(a, b, settings, order) for order in range(1, 6)]
    assert expected[4] > 0
    assert counts(a, b, order=5, cell=200) == pytest.approx(expected)


@pytest.mark.parametrize("normalisation", ["root", "cosine", "l1"])
def test_the_combined_kernel_follows_its_formula(normalisation):
    settings = WeakSettings(normalisation=normalisation, mu=0.5)
    a, b, expected = random_patches(0, 8, 3), random_patches(1, 9, 3), 0
    for n in (1, 2, 3):
        norms = naive.norm(a, settings, n) * naive.norm(b, settings, n)
        power = 1 / n if normalisation == "root" else 1
        expected += 0.5 ** (1 - n) * (naive.count(a, b, settings, n) / norms) ** power
    kernel = HighOrderKernel(settings)
    assert kernel.by_order(PatchSets.of([a, b]))[0, 1] @ kernel.mix == pytest.approx(expected / 7)


@pytest.mark.parametrize("invariance", INVARIANCES)
def test_the_kernel_is_symmetric_even_on_the_edges_of_bins(invariance):
    images = [random_patches(seed, 200, 20) for seed in range(5)]
    for image in images:
        steps = np.rint(image.rows[:, :4] * [0.2, 0.2, 40, 50])
        image.rows[:, :4] = steps * [16, 16, 0.25, np.pi / ANGLE_BINS]
    sets, kernel = PatchSets.of(images), HighOrderKernel(WeakSettings(invariance=invariance))
    both_ways = kernel.counts(sets, sets)
    np.testing.assert_allclose(both_ways, both_ways.transpose(1, 0, 2), rtol=1e-12)
    np.testing.assert_allclose(both_ways, kernel.counts(sets), rtol=1e-12)


@pytest.mark.parametrize(
    ("needed", "pose"),
    [("translation", 1), ("scale", 2**-1.5), ("rotation", 2 * np.exp(12j * np.pi / ANGLE_BINS))],
)
def test_a_moved_copy_shares_every_feature_if_the_kernel_is_invariant(needed, pose):
    image = distinct_patches()
    copy = moved(image, pose, 5003 - 777j)
    for invariance in INVARIANCES:
        found = counts(image, copy, invariance=invariance)
        if INVARIANCES.index(invariance) >= INVARIANCES.index(needed):
            assert found.tolist() == [math.comb(30, n) for n in (1, 2, 3)]
        else:
            assert found[0] == 30
            assert found[2] < 0.02 * math.comb(30, 3)


def test_hough_bins_transfer_a_window_by_the_transformation():
    image, pose = distinct_patches(), 2 * np.exp(4j * np.pi / ANGLE_BINS)
    kernel = HighOrderKernel(WeakSettings(invariance="rotation"))
    bins = kernel.hough_bins(moved(image, pose, 40 + 70j), PatchSets.of([image[:0], image]))
    centre = pose * (100 + 50j) + 40 + 70j
    (window,) = transferred_windows(bins, as_boxes([[0, 0, 1, 1, 0], [100, 50, 60, 20, 10]]))
    assert window == pytest.approx([centre.real, centre.imag, 120, 40, 58], abs=0.01)


def keypoints(count):
    ones = np.ones(count, np.float32)
    return Keypoints(np.random.default_rng(0).uniform(0, 500, (count, 2)), ones, ones, ones, ones)


@pytest.mark.parametrize("burst", [0, 0.5])
def test_order_one_is_a_bag_of_words_however_repetitive(burst):
    bags = np.array([[3, 0, 5000, 1], [7, 2, 40, 0]])
    a, b = (
        Patches.of(keypoints(n.sum()), np.repeat(np.arange(4), n), WeakSettings(burst=burst))
        for n in bags
    )
    assert len(a) == 3 + 16 + 1
    assert counts(a, b)[0] == pytest.approx(np.dot(*bags ** (1 - burst)))


@pytest.mark.parametrize("normalisation", ["root", "l1"])
def test_few_or_no_patches_give_finite_kernels(normalisation):
    image, kernel = distinct_patches(), HighOrderKernel(WeakSettings(normalisation=normalisation))
    sets = PatchSets.of([image[:count] for count in range(4)])
    kernels = kernel.by_order(sets)
    assert np.isfinite(kernels).all()
    assert np.array_equal(np.diagonal(kernels).T > 0, np.tri(4, 3, -1))
    for few in sets:
        assert np.isfinite(kernel.patch_scores(few, sets, kernel.factors(sets), np.eye(4))).all()


@pytest.mark.parametrize("invariance", INVARIANCES)
def test_a_window_scores_the_sum_of_its_patches(invariance):
    """Equation 4, for a window and for single patches."""
    settings = WeakSettings(invariance=invariance, normalisation="l1", combined=False)
    kernel, image = HighOrderKernel(settings), random_patches(0, 9, 3)
    supports, alphas = PatchSets.of([random_patches(s, 9, 3) for s in (1, 2)]), [0.7, -1.3]
    factors = kernel.factors(supports) * kernel.mix
    (scores,) = kernel.patch_scores(image, supports, factors, np.array(alphas)[:, None])
    assert scores.any()
    for inside in [image.rows[:, X] < 30, *np.eye(9, dtype=bool)]:
        kernels = [naive.window_kernel(image, other, settings, 3, inside) for other in supports]
        assert scores[inside].sum() == pytest.approx(np.dot(alphas, kernels))


def test_patch_scores_add_up_to_the_decision_under_the_default_kernel():
    kernel, image = HighOrderKernel(WeakSettings()), random_patches(0, 200, 30)
    supports = PatchSets.of([random_patches(seed, 150, 40) for seed in range(1, 6)])
    alphas = np.random.default_rng(0).normal(size=(5, 2))
    scores = kernel.patch_scores(image, supports, kernel.factors(supports) * kernel.mix, alphas)
    decisions = kernel.by_order(PatchSets.of([image]), supports)[0] @ kernel.mix @ alphas
    assert scores.sum(axis=1) == pytest.approx(decisions)


@pytest.mark.parametrize("search", [by_integral_images, by_branch_and_bound])
@pytest.mark.parametrize("power", [0.0, 0.4, 1.0])
def test_subwindow_searches_are_exact(search, power):
    rng = np.random.default_rng(0)
    for trial in range(40):
        shape = rng.integers(1, 9, 2)
        numbers = rng.poisson(1.0, shape)
        scores = rng.normal(rng.uniform(-2, 1), 1, shape) * numbers
        allowed = rng.random(shape + 1) < (0.3 if trial % 2 else 1)
        score, *window = search(scores, numbers, allowed, power)
        assert score == pytest.approx(naive.best_score(scores, numbers, allowed, power), abs=1e-9)
        assert score == pytest.approx(naive.window_score(scores, numbers, window, power), abs=1e-9)
        assert score == 0 or allowed[window[2] - window[0], window[3] - window[1]]


def test_votes_agree_across_zero_degrees_but_not_across_180_degrees():
    votes = as_boxes([[50, 50, 40, 20, 359], [52, 50, 40, 20, 1], [50, 50, 40, 20, 180]])
    windows, mass = window_modes(votes, np.ones(3), 5)
    assert windows[:, 0] == pytest.approx([51, 50], abs=0.01)
    assert np.cos(np.radians(windows[:, 4])) == pytest.approx([1, -1])
    assert mass[0] > mass[1]


def test_calibration_restores_the_share_that_sampling_changed():
    scores, truth = np.zeros((100, 1)), np.arange(100) < 50
    assert fit_platt(scores, truth, 0.1).probability(scores[0]) == pytest.approx(0.1)


def test_dense_patches_lie_on_contrast_at_every_scale():
    image = np.zeros((200, 300), np.uint8)
    assert not len(dense_patches(image, upright=True))
    image[60:70, 200:210] = 255
    points = dense_patches(image, upright=True)
    assert len(np.unique(points.scale)) >= 6
    assert (np.abs(points.xy - [205, 65]).max(axis=1) < 5 + 8 * points.scale).all()
    assert np.linalg.norm(points.descriptors, axis=1) == pytest.approx(1, abs=1e-4)


def test_patches_on_oblique_padding_are_found_but_not_those_of_a_lone_object():
    photo = np.random.default_rng(0).integers(0, 200, (150, 200), np.uint8)
    padded = np.pad(photo, [(0, 0), (40, 40)], constant_values=255)
    image, (edge, middle) = rotate(padded, as_boxes([[40, 75, 1, 1, 0], [140, 75, 1, 1, 0]]), 30)
    points = replace(keypoints(2), xy=np.array([edge[:2], middle[:2]]))
    assert on_oblique_padding(image, points).tolist() == [True, False]
    lone_object = rotate_image(np.pad(photo[:70, :80], 90, constant_values=255), 30)
    points = dense_patches(lone_object, upright=False)
    near = np.abs(points.xy - np.divide(lone_object.shape[::-1], 2)).max(axis=1) < 55
    assert not on_oblique_padding(lone_object, points[near & (points.scale < 3)]).any()


def test_padding_is_cut_off_but_a_plain_background_is_not():
    extractor = PatchExtractor(1.0, FeatureSettings(), WeakSettings())
    photo = np.random.default_rng(0).integers(0, 200, (100, 150), np.uint8)
    padded = np.pad(photo, [(0, 9), (30, 20)], constant_values=255)
    working, _, corner = extractor.prepare(Image(padded))
    assert corner == (32, 0)
    assert np.array_equal(working.grey, photo[:-2, 2:-2])
    lone_object = np.pad(photo[:30, :30], 50, constant_values=255)
    assert np.array_equal(extractor.prepare(Image(lone_object))[0].grey, lone_object)
