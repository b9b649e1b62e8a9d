"""What training makes of labels whose angles are missing, partial or right."""

import cv2
import numpy as np
import pytest

from phm_dask.demo.scenes import Scenery, make_scene
from phm_dask.features.hog import Grid
from phm_dask.files.images import read_grey
from phm_dask.geometry.boxes import angle_error, as_boxes, axis_aligned, rotated
from phm_dask.geometry.overlap import iou
from phm_dask.pairhough.categories import ROUND
from phm_dask.pairhough.training.classes.crops import Crops, centred, unit
from phm_dask.pairhough.training.classes.outline import fit_outline
from phm_dask.pairhough.training.scenes.backdrops import clutter
from tests.labelled import drawn, generated, study


def up_to_half_turns(boxes):
    return rotated(boxes, -180 * (boxes[:, 4] // 180))


def up_to_quarter_turns(boxes):
    odd = boxes[:, 4:] // 90 % 2 == 1
    return rotated(np.where(odd, boxes[:, [0, 1, 3, 2, 4]], boxes), -90 * (boxes[:, 4] // 90))


@pytest.mark.parametrize("kind", ["key", "board"])
@pytest.mark.parametrize(
    ("relabel", "verdict"),
    [
        (axis_aligned, "discovered"),
        (up_to_half_turns, "half turns"),
        (up_to_quarter_turns, "quarter turns"),
    ],
)
def test_headings_and_sides_are_recovered(kind, relabel, verdict):
    result, true = study(generated(kind), relabel)
    errors = angle_error(result.boxes[:, 4], true[:, 4])
    assert result.category.headings == verdict
    assert np.mean(np.abs(angle_error(errors, errors[0])) < 12) > 0.9
    assert np.diag(iou(result.boxes, true)).mean() > 0.75


@pytest.mark.parametrize("angles", [(0, 0), (0, 360)])
def test_true_headings_stay_as_labelled(angles):
    result, true = study(generated("fish", angles))
    assert result.category.headings == "labelled"
    np.testing.assert_allclose(result.boxes, true)


def test_rings_are_round_and_bars_are_the_same_at_two_turns():
    angles = np.arange(20) * 37.0
    rings = drawn(lambda ink: cv2.circle(ink, (64, 64), 22, 230, 8), (52, 52), angles)
    bars = drawn(lambda ink: cv2.rectangle(ink, (28, 54), (99, 73), 230, -1), (72, 20), angles)
    assert study(rings, lambda boxes: boxes * [1, 1, 1, 1, 0])[0].category.symmetry == ROUND
    result, true = study(bars, axis_aligned)
    assert result.category.symmetry == 2
    assert np.diag(iou(result.boxes, true)).min() > 0.7


@pytest.mark.parametrize(("text", "mirror"), [("J4R", None), ("AMA", "left-right")])
def test_only_objects_without_a_hand_are_mirrored(text, mirror):
    def write(ink):
        cv2.putText(ink, text, (20, 80), cv2.FONT_HERSHEY_SIMPLEX, 1.4, 230, 3)
        x, y, width, height = cv2.boundingRect(ink)
        ink[:] = np.roll(ink, (64 - y - height // 2, 64 - x - width // 2), (0, 1))

    assert study(drawn(write, (90, 36), np.zeros(12)))[0].category.mirror == mirror


def test_views_come_from_shapes_or_from_pose_tags():
    shapes = [as_boxes([64, 64, *sides, 0]) for sides in [(80, 30), (40, 42)] * 20]
    scenes = [(clutter((128, 128), np.random.default_rng(k)), box) for k, box in enumerate(shapes)]
    assert study(scenes, headings="labelled")[0].views.tolist() == [1, 0] * 20
    poses = ["left", "left", "rear", "rear"]
    assert (
        study(scenes, poses=poses, headings="labelled", views="pose")[0].views.tolist()
        == [0, 0, 1, 1] * 10
    )


@pytest.mark.parametrize("roundness", [1.0, 2.0])
def test_an_outline_is_solved_from_axis_aligned_boxes(roundness):
    angles = np.random.default_rng(0).uniform(0, 360, 40)
    sides = axis_aligned(as_boxes([[0, 0, 90, 30, angle] for angle in angles]), roundness)[:, 2:4]
    outline, offset = fit_outline(sides, angles - 20, np.arange(0, 90, 5.0), np.zeros(18))
    assert (outline.roundness, offset) == (pytest.approx(roundness, abs=0.05), 20)
    np.testing.assert_allclose(outline.fit_each(sides, angles)[0], [[90, 30]] * 40, rtol=0.06)


def test_a_few_loose_boxes_do_not_make_a_long_object_a_cross():
    rng = np.random.default_rng(0)
    for _ in range(20):
        angles = rng.uniform(0, 180, 12)
        boxes = np.column_stack([np.tile([0, 0, 90, 30], (12, 1)), angles + rng.normal(0, 8, 12)])
        sides = axis_aligned(boxes, 1.3)[:, 2:4] + rng.uniform(0, 15, (12, 2))
        sides *= rng.lognormal(0, 0.3, (12, 1))
        assert fit_outline(sides, angles, np.zeros(1), np.zeros(1))[0].roundness < 1.7


def test_grey_and_colour_images_mix_and_pictures_keep_their_colour():
    picture, objects = make_scene(Scenery(kinds=("fish",)), 7)
    result, _ = study([(picture, objects.boxes), (read_grey(picture), objects.boxes)])
    coloured = [np.ptp(each, axis=2).any() for each in result.upright_pictures]
    assert sum(coloured) == len(coloured) / 2


@pytest.mark.parametrize(("turns", "sides", "grid"), [(4, (60, 60), (5, 5)), (2, (70, 30), (3, 7))])
def test_descriptors_at_further_turns_are_those_of_rotated_windows(turns, sides, grid):
    crops, angles = Crops.of(*generated("key")[0]), 20 + np.arange(turns) * 360 / turns
    windows = centred(np.tile(sides, (len(crops), 1, 1)), angles)
    quick, sampled = crops.hog(windows[:, :1], Grid(*grid), turns), crops.hog(windows, Grid(*grid))
    assert (unit(quick) * unit(sampled)).sum(axis=2).min() > 0.99
