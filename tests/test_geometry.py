import numpy as np
import pytest
from shapely import Polygon, affinity
from shapely import box as rectangle

from phm_dask.data.dataset import Dataset, LabelledImage, Objects
from phm_dask.data.detections import Detections
from phm_dask.geometry.boxes import (
    angle_error,
    as_boxes,
    axis_aligned,
    axis_aligned_sides,
    corners,
    transformed,
)
from phm_dask.geometry.overlap import intersections, iou, nms


def random_boxes(count, seed=0, spread=100):
    low, high = [0, 0, 2, 2, -360], [spread, spread, 80, 40, 720]
    return as_boxes(np.random.default_rng(seed).uniform(low, high, (count, 5)))


def polygon(box):
    cx, cy, width, height, angle = box
    upright = rectangle(cx - width / 2, cy - height / 2, cx + width / 2, cy + height / 2)
    return affinity.rotate(upright, angle, origin=(cx, cy))


def naive_suppress(boxes, scores, max_iou, max_inside):
    def overlap(a, b):
        shared = a.intersection(b).area
        return (
            shared > max_iou * a.union(b).area or shared > max_inside * min(a.area, b.area) + 1e-9
        )

    shapes, kept = [polygon(box) for box in boxes], []
    for i in np.argsort(-scores, kind="stable"):
        if not any(overlap(shapes[i], shapes[j]) for j in kept):
            kept.append(i)
    return kept


def test_overlap_equals_shapely():
    a, b = random_boxes(30, 1), random_boxes(30, 2)
    pairs = [(polygon(p), polygon(q)) for p in a for q in b]
    shared = [p.intersection(q).area for p, q in pairs]
    assert np.count_nonzero(shared) > 200
    assert intersections(a, b).ravel() == pytest.approx(shared, abs=1e-8)
    assert iou(a, b).ravel() == pytest.approx(
        np.divide(shared, [p.union(q).area for p, q in pairs])
    )


@pytest.mark.parametrize("offset", [0, 1e4, 1e8])
def test_a_box_covers_itself_anywhere(offset):
    boxes = random_boxes(50) + np.array([offset, -offset, 0, 0, 0])
    assert iou(boxes, boxes).diagonal() == pytest.approx(1)


def test_half_and_quarter_turns_can_describe_one_outline():
    boxes = random_boxes(50)
    assert iou(boxes, boxes + np.array([0, 0, 0, 0, 180])).diagonal() == pytest.approx(1)
    swapped = boxes[:, [0, 1, 3, 2, 4]] + np.array([0, 0, 0, 0, 90])
    assert iou(boxes, swapped).diagonal() == pytest.approx(1)


def test_angles_run_clockwise_on_screen():
    a, b = as_boxes([160, 153, 230, 23, -37]), as_boxes([190, 127, 80, 21, -46])
    assert iou(a, b)[0, 0] == pytest.approx(0.2655, abs=1e-4)
    assert iou(a * [1, 1, 1, 1, -1], b * [1, 1, 1, 1, -1])[0, 0] == 0
    first, second = corners(as_boxes([0, 0, 10, 2, 90]))[0, :2]
    assert second - first == pytest.approx([0, 10])


def test_touching_flat_and_absent_boxes_do_not_overlap():
    box = as_boxes([5, 5, 10, 10, 0])
    others = as_boxes([[15, 5, 10, 10, 0], [5, 5, 10, 0, 30], [5, 5, 0, 0, 0]])
    assert iou(box, others)[0] == pytest.approx(0)
    assert iou(others[2:], others[2:])[0, 0] == 0
    assert iou(box, as_boxes([])).shape == (1, 0)


def test_crossing_boxes_both_survive():
    boxes = as_boxes([[0, 0, 100, 10, 45], [0, 0, 100, 10, -45], [1, 1, 100, 10, 46]])
    assert nms(boxes, np.array([0.8, 0.9, 0.7]), 0.3).tolist() == [1, 0]
    assert not len(nms(boxes[:0], np.empty(0), 0.3))


@pytest.mark.parametrize(("max_iou", "max_inside"), [(0.1, 1.0), (0.5, 1.0), (0.5, 0.6)])
def test_suppression_equals_the_plain_loop(max_iou, max_inside):
    boxes, scores = random_boxes(80, 3, spread=200), np.random.default_rng(4).random(80).round(1)
    expected = naive_suppress(boxes, scores, max_iou, max_inside)
    assert nms(boxes, scores, max_iou, max_inside).tolist() == expected


def test_corners_and_envelopes_equal_shapely():
    boxes = random_boxes(20)
    for box, points, upright in zip(boxes, corners(boxes), axis_aligned(boxes), strict=True):
        assert Polygon(points).symmetric_difference(polygon(box)).area < 1e-8
        assert polygon(upright).bounds == pytest.approx(polygon(box).bounds)


def test_a_round_outline_has_the_envelope_of_its_ellipse():
    boxes, turn = random_boxes(20), np.linspace(0, 2 * np.pi, 4000)
    outline = boxes[:, 2:3] / 2 * np.cos(turn) + 1j * boxes[:, 3:4] / 2 * np.sin(turn)
    outline *= np.exp(1j * np.radians(boxes[:, 4:]))
    sides = np.column_stack([np.ptp(outline.real, axis=1), np.ptp(outline.imag, axis=1)])
    assert axis_aligned_sides(boxes, 2.0) == pytest.approx(sides, rel=1e-5)


def test_a_transformed_box_has_the_transformed_corners():
    boxes, matrix = random_boxes(20), np.array([[1.2, -0.5, 7], [0.5, 1.2, -3]])
    expected = corners(boxes) @ matrix[:, :2].T + matrix[:, 2]
    assert corners(transformed(boxes, matrix)) == pytest.approx(expected)


def test_angles_live_on_the_circle():
    assert as_boxes([[0, 0, 1, 1, a] for a in (-1e-20, 360, -90)])[:, 4].tolist() == [0, 0, 270]
    assert angle_error(1, 359) == 2
    assert abs(angle_error(10, 190)) == 180
    assert angle_error(10, 190, period=180) == 0


def test_records_select_and_join_by_row():
    found = Detections.of(random_boxes(3), ["a", "b", "c"], [0.9, 0.5, 0.1])
    joined = Detections.concatenate([found[2], Detections.of(), found[found.scores > 0.3]])
    assert joined.labels.tolist() == ["c", "a", "b"]
    assert Detections.of().to_pandas().shape == (0, 7)
    images = (LabelledImage("/a", Objects.of(found.boxes, ["b", "a", "b"])),)
    assert Dataset((*images, LabelledImage("/b", Objects.of()))).labels == ("a", "b")
