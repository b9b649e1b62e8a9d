"""Headings from axis-aligned boxes: under perspective, among oriented boxes, and of flawed ones."""

import cv2
import numpy as np
import pytest

from phm_dask.geometry.boxes import angle_error, as_boxes, axis_aligned, corners, padded, rotated
from phm_dask.geometry.overlap import iou
from phm_dask.pairhough.categories import ROUND
from phm_dask.pairhough.training.classes.statistics import aligned_plan
from phm_dask.pairhough.training.scenes.plan import Plan, ScenePlan
from tests.labelled import drawn, generated, ground_truth, study


def tight(boxes):
    return axis_aligned(boxes, 1.5)


def mixed(oriented, redraw=lambda boxes: boxes):
    """Return a labeller who draws so many boxes oriented, and the others axis-aligned."""
    return lambda boxes: np.vstack([redraw(boxes[:oriented]), tight(boxes[oriented:])])


def in_perspective(scenes):
    """Photograph each scene from another side."""
    rng, photos = np.random.default_rng(0), []
    frame = np.float32([[0, 0], [320, 0], [320, 240], [0, 240]])
    for picture, boxes in scenes:
        seen = frame + rng.uniform(0, 80, (4, 2)).astype(np.float32)
        warp = cv2.getPerspectiveTransform(frame, seen)
        a, b, c, d = (cv2.perspectiveTransform(corners(boxes), warp) @ [1, 1j]).T
        middle, along, across = (a + b + c + d) / 4, (b - a + c - d) / 2, (d - a + c - b) / 2
        columns = middle.real, middle.imag, abs(along), abs(across), np.angle(along, deg=True)
        photo = cv2.warpPerspective(picture, warp, (400, 320), borderMode=cv2.BORDER_REPLICATE)
        photos.append((photo, as_boxes(np.column_stack(columns))))
    return photos


def spread(boxes, true, period=360):
    """Return each heading's error, apart from an offset that all share."""
    errors = angle_error(boxes[:, 4], true[:, 4], period)
    errors = angle_error(errors, errors[0], period)
    return np.abs(errors - np.median(errors))


@pytest.mark.parametrize("kind", ["fish", "key", "board"])
@pytest.mark.parametrize("angles", [(0, 360), (-30, 30)])
def test_headings_are_discovered_under_perspective(kind, angles):
    result, true = study(in_perspective(generated(kind, angles)), tight)
    assert (result.category.headings, result.category.symmetry) == ("discovered", 1)
    assert spread(result.boxes, true).max() < 8
    assert np.diag(iou(result.boxes, true)).mean() > 0.8


@pytest.mark.parametrize("kind", ["fish", "key", "board"])
def test_upright_objects_stay_as_labelled_under_perspective_and_facing_either_way(kind):
    scenes = in_perspective(generated(kind, (0, 0)))
    scenes[::2] = [
        (image[:, ::-1], as_boxes([400, 0, 0, 0, 0] + boxes * [-1, 1, 1, 1, -1]))
        for image, boxes in scenes[::2]
    ]
    result, true = study(scenes, tight)
    assert result.category.headings == "labelled"
    np.testing.assert_allclose(result.boxes, tight(true))


def test_a_few_objects_across_the_others_are_noticed():
    result, true = study([*generated("key", (0, 0)), generated("key", (80, 100))[0]], tight)
    assert spread(result.boxes, true).max() < 5


@pytest.mark.parametrize("oriented", [1, 3, 15, 28])
def test_oriented_boxes_stay_and_give_the_others_their_meaning(oriented):
    def own_way(boxes):  # loosely, with the heading across the object
        return rotated(padded(boxes, 0.2)[:, [0, 1, 3, 2, 4]], 90)

    result, true = study(generated("key"), mixed(oriented, own_way))
    found, meant = result.boxes[oriented:], own_way(true)[oriented:]
    assert result.category.headings == "discovered"
    np.testing.assert_allclose(result.boxes[:oriented], own_way(true)[:oriented])
    assert np.abs(angle_error(found[:, 4], meant[:, 4])).max() < 6
    assert np.diag(iou(found, meant)).mean() > 0.75


def test_oriented_boxes_drawn_from_either_end_still_guide_the_others():
    result, true = study(
        generated("key"), mixed(15, lambda boxes: rotated(boxes, 180 * (np.arange(15) % 3 == 0)))
    )
    assert np.abs(angle_error(result.boxes[:, 4], true[:, 4])).max() < 6


@pytest.mark.parametrize("oriented", [15, 30])
def test_boxes_that_really_are_at_angle_0_stay(oriented):
    scenes = [*generated("fish"), *generated("fish", (0, 0))[:3]]
    result, true = study(scenes, lambda boxes: np.vstack([mixed(oriented)(boxes[:30]), boxes[30:]]))
    np.testing.assert_allclose(result.boxes[30:], true[30:])
    assert np.abs(angle_error(result.boxes[:, 4], true[:, 4])).max() < 6


def test_a_few_leaning_boxes_change_nothing_in_an_upright_class():
    result, true = study([*generated("fish", (0, 0)), *generated("fish", (5, 20))[:2]])
    assert result.category.headings == "labelled"
    np.testing.assert_allclose(result.boxes, true)


def test_uneven_cells_get_no_tilt():
    rng = np.random.default_rng(0)

    def cell(ink):
        cv2.ellipse(ink, (64, 64), rng.integers(23, 29, 2).tolist(), 0, 0, 360, 200, -1)
        for _ in range(3):
            cv2.circle(ink, rng.integers(52, 77, 2).tolist(), int(rng.integers(4, 9)), 140, -1)

    result, true = study(drawn(cell, (56, 54), np.arange(40) * 37.0), lambda b: axis_aligned(b, 2))
    assert (result.category.headings, result.category.symmetry) == ("round", ROUND)
    np.testing.assert_allclose(result.boxes, axis_aligned(true, 2))


def test_a_dial_is_round_but_has_a_heading():
    def dial(ink):
        cv2.circle(ink, (64, 64), 28, 230, -1)
        cv2.putText(ink, "F4", (43, 75), cv2.FONT_HERSHEY_SIMPLEX, 1.1, 90, 4)

    result, true = study(drawn(dial, (58, 58), np.arange(20) * 37.0), lambda b: axis_aligned(b, 2))
    assert spread(result.boxes, true).max() < 8


def test_boxes_cut_by_the_border_make_no_shape_or_view_of_their_own():
    rings = drawn(lambda ink: cv2.circle(ink, (64, 64), 22, 230, 8), (52, 52), np.zeros(40))
    rings[::2] = [(image[:, 64:], as_boxes([13, 64, 26, 52, 0])) for image, _ in rings[::2]]
    result, true = study(rings)
    assert (result.category.symmetry, result.views.max()) == (ROUND, 0)
    np.testing.assert_allclose(result.boxes, true)


def test_a_stray_box_is_named_and_changes_nothing(caplog):
    scenes = generated("key")
    clean, _ = study(scenes, tight)
    result, true = study([*scenes, (scenes[0][0], as_boxes([50, 50, 12, 3, 0]))], tight)
    np.testing.assert_allclose(result.boxes[:-1], clean.boxes)
    assert result.category.log_size_spread == clean.category.log_size_spread
    truth = ground_truth(tight(true), np.zeros(len(true), int))
    plan, _ = aligned_plan([result], Plan(("x",), 1.0, (ScenePlan("a.png", (), truth, 1.0),)))
    assert plan.truth.examples.tolist() == [True] * 30 + [False]
    assert "a.png: skipped the x box of 12 × 3" in caplog.text


@pytest.mark.parametrize("oriented", [0, 1])
@pytest.mark.parametrize("count", [1, 2, 3, 12])
@pytest.mark.parametrize("headings", ["auto", "discover"])
def test_blank_objects_give_finite_boxes(count, oriented, headings):
    blank = np.full((128, 128), 90, np.uint8), as_boxes([64, 64, 50, 20, 30])
    result, _ = study([blank] * count, mixed(oriented), headings=headings)
    assert np.isfinite(result.boxes).all()
    assert (result.boxes[:, 2:4] > 5).all()


def parallel(outline, tilt):
    """Return scenes of one marked shape, always at one tilt, and its true box."""
    box, scenes = as_boxes([160, 120, 100, 50, tilt]), []
    heading = np.exp(1j * np.radians(tilt))
    for seed in range(6):
        picture = np.random.default_rng(seed).integers(60, 90, (240, 320, 3), np.uint8)
        points = 160 + 120j + np.array(outline) * heading
        polygon = np.column_stack([points.real, points.imag]).astype(np.int32)
        scenes.append((cv2.fillPoly(picture, [polygon], (220, 220, 220), cv2.LINE_AA), box))
    return scenes


@pytest.mark.parametrize("tilt", [20, 115])
def test_a_tilt_that_all_objects_share_is_discovered(tilt):
    rectangle = [-50 - 25j, 50 - 25j, 50 + 25j, -50 + 25j]
    result, true = study(parallel(rectangle, tilt), axis_aligned)
    assert result.category.headings == "discovered"
    assert np.abs(angle_error(result.boxes[:, 4], tilt, 180)).max() < 5
    assert np.diag(iou(result.boxes, true)).min() > 0.55  # one tilt cannot show the roundness


def test_an_upright_shape_with_one_diagonal_symmetry_stays_as_labelled():
    bracket = [-35 - 35j, -15 - 35j, -15 + 15j, 35 + 15j, 35 + 35j, -35 + 35j]
    scenes = [(picture, as_boxes([160, 120, 70, 70, 0])) for picture, _ in parallel(bracket, 0)]
    assert study(scenes, axis_aligned)[0].category.headings == "labelled"
