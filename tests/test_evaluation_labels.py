"""The figures follow the kind of labels: oriented, axis-aligned, mixed, or of whole images."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import pandas as pd
import pytest

from phm_dask import Dataset, Detections, evaluate
from phm_dask.files.images import write_picture
from phm_dask.geometry.boxes import BOX_COLUMNS, as_boxes, axis_aligned, corners
from tests.test_evaluation import BarModel, WeakBarModel, fitted

ANGLES = [20, 35, 45, 55, 125, 140]


def table_of(boxes):
    rows = [(f"array-{number}", "bar", *box, 0.9) for number, box in enumerate(boxes)]
    return pd.DataFrame(rows, columns=["image", "label", *BOX_COLUMNS, "score"])


def labelled(boxes, images=None):
    images = images or [np.zeros((120, 120), np.uint8)] * len(boxes)
    return Dataset.from_arrays(images, boxes[:, None], ["bar"] * len(boxes))


@pytest.fixture
def boxes():
    return as_boxes([[60, 60, 60, 16, angle] for angle in ANGLES])


@pytest.mark.parametrize("roundness", [1, 2, 4])
def test_axis_aligned_labels_are_compared_with_tight_boxes_and_give_no_angles(boxes, roundness):
    result = evaluate(table_of(boxes), labelled(axis_aligned(boxes, roundness)), protocol="coco")
    figures, shown = result.figures, str(result) + result.to_html()
    assert figures["geometry"] == "tight"
    assert figures["tight"]["mean"]["ap50_95"] == figures["tight"]["mean"]["f1"] == 100
    assert figures["oriented"]["mean"]["ap50"] < 20
    assert (result.score, figures["mistakes"]) == (1, [])
    assert figures["headings"]["mean"]["median_error"] is None
    assert "<b>100.0</b>AP50, tight boxes" in shown
    assert not any(words in shown for words in ("Oriented boxes", "ngle error", "Heading"))


def test_no_label_chooses_the_outline_that_it_is_scored_by():
    disc = as_boxes([[60, 60, 60, 60, 45]])
    alone, several = (
        evaluate(table_of(found), labelled(axis_aligned(found, 2))).figures["tight"]["mean"]["ap75"]
        for found in (disc, disc.repeat(2, axis=0))
    )
    assert (alone, several) == (0, 100)


def test_mixed_labels_are_each_compared_in_their_own_way(boxes):
    truth = np.vstack([boxes[:3], axis_aligned(boxes[3:])])
    boxes[2, 4] += 90  # it has the same axis-aligned box, but lies across its label
    figures = evaluate(table_of(boxes), labelled(truth)).figures
    assert figures["tight"]["mean"]["recall"] == pytest.approx(100 * 5 / 6)
    assert {mistake["image"] for mistake in figures["mistakes"]} == {"array-2"}
    assert (figures["headings"]["mean"]["hits"], figures["headings"]["mean"]["within_15"]) == (
        2,
        100,
    )


def test_one_unrotated_object_leaves_oriented_labels_oriented(boxes):
    boxes = np.vstack([boxes, boxes, [60, 60, 60, 16, 0]])
    figures = evaluate(table_of(boxes), labelled(boxes)).figures
    assert (figures["geometry"], figures["headings"]["mean"]["hits"]) == ("oriented", 13)


def test_round_objects_among_oriented_ones_leave_the_labels_oriented(boxes):
    both = [[*boxes[:3], [20, 20, 9, 9, 0]]] * 3
    data = Dataset.from_arrays([np.zeros((120, 120), np.uint8)] * 3, both, ["bar"] * 3)
    assert evaluate(table_of(boxes[:3]), data).figures["geometry"] == "oriented"


@pytest.fixture
def bars(boxes):
    """Rotated bars, labelled by axis-aligned boxes."""
    images = [np.zeros((120, 120), np.uint8) for _ in boxes]
    for image, outline in zip(images, corners(boxes) - 0.5, strict=True):
        cv2.fillConvexPoly(image, outline.round().astype(np.int32), 255)
    return labelled(axis_aligned(boxes, 2), images)


def test_rotated_images_are_compared_in_the_frame_of_their_axis_aligned_labels(bars):
    figures = evaluate(fitted(BarModel(), bars), bars, rotations=45).figures
    assert [row["ap50"] for row in figures["tight"]["by_angle"]] == [100] * 8
    assert figures["headings"]["mean"]["hits"] == 0


class RoundBarModel(BarModel):
    def detect(self, image, search):
        found = super().detect(image, search)
        return replace(found, roundness=2 * found.roundness)


def test_every_table_scores_as_its_model_though_it_holds_no_outline(bars, tmp_path):
    for item in bars:
        write_picture(tmp_path / f"{item.image}.png", item.image.pixels)
    bars = Dataset(tuple(replace(item, image=str(tmp_path / f"{item.image}.png")) for item in bars))
    model = fitted(RoundBarModel(), bars)
    tables = [model.detect(bars, min_score=0), tmp_path / "found.csv", tmp_path / "found.parquet"]
    model.detect_to(bars, tables[1], min_score=0)
    tables[0].compute().to_parquet(tables[2], index=False)
    expected = evaluate(model, bars, protocol="coco").figures["tight"]["mean"]
    assert expected["ap50_95"] > 85
    for table in tables:
        assert evaluate(table, bars, protocol="coco").figures["tight"]["mean"] == expected


@dataclass(frozen=True)
class ColourModel(WeakBarModel):
    """Scores each colour by its brightness."""

    labels: tuple[str, ...] = ("red", "green", "blue")
    uses_colour = True

    def detect(self, image, search):
        return Detections.of()

    def classify(self, image):
        return image.rgb.mean(axis=(0, 1)) / 255


def classified(rows, **options):
    images = [np.full((8, 8, 3), colour, np.uint8) for colour, _ in rows]
    data = Dataset.from_arrays(images, None, [labels for _, labels in rows])
    return evaluate(fitted(ColourModel(), data), data, **options)


COLOURS = [
    ((250, 0, 0), "red"),
    ((90, 0, 0), "red"),  # the best class, though unsure
    ((0, 200, 250), "green"),
    ((0, 250, 200), ["blue", "green"]),
    ((250, 100, 200), ["green", "blue"]),
]


@pytest.mark.parametrize("rotations", [None, 180, 120])
def test_top_1_takes_the_best_class_and_any_of_an_images_labels(rotations):
    result = classified(COLOURS, rotations=rotations)
    figures, times = result.figures["categorisation"], 360 // (rotations or 360)
    assert figures["confusion_matrix"] == {
        "labels": ["red", "green", "blue"],
        "counts": (times * np.array([[2, 0, 0], [0, 1, 1], [1, 0, 0]])).tolist(),
    }
    assert (figures["top1_accuracy"], result.score) == (60, 0.6)


def test_background_is_one_more_class_of_the_confusion_matrix():
    result = classified([*COLOURS[:3], ((9, 9, 9), []), ((0, 200, 0), [])])
    assert result.figures["categorisation"]["confusion_matrix"] == {
        "labels": ["red", "green", "blue", "background"],
        "counts": [[1, 0, 0, 1], [0, 0, 1, 0], [0, 0, 0, 0], [0, 1, 0, 1]],
    }
    assert all("Top-1 accuracy 40.0%" in text for text in (str(result), result.to_html()))


def test_close_ups_are_in_colour(boxes):
    red = [np.full((120, 120, 3), (200, 0, 0), np.uint8)] * len(boxes)
    result = evaluate(table_of(boxes)[1:], labelled(boxes, red))
    assert [picture[0, 0].tolist() for picture in result.close_ups] == [[200, 0, 0]]
