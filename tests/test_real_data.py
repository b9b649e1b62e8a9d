"""Floors on real data, a little under the figures in docs/results.md."""

import pytest

from phm_dask import PairHoughDetector, evaluate


@pytest.mark.parametrize(
    ("labels", "ap50", "ap75", "f1"),
    [("train", 98, 73, 95), ("train-upright", 96, 22, 95), ("train-13", 93, 40, 89)],
)
def test_aircraft(data, labels, ap50, ap75, f1):
    detector = PairHoughDetector().fit(data / "aircraft" / f"{labels}.csv")
    figures = evaluate(detector, data / "aircraft" / "test.csv").figures["oriented"]["mean"]
    assert figures["ap50"] >= ap50
    assert figures["ap75"] >= ap75
    assert figures["f1"] >= f1


def test_upright_crops_of_cars_find_rotated_cars(data):
    detector = PairHoughDetector().fit(data / "uiuc-cars" / "train.csv")
    result = evaluate(
        detector, data / "uiuc-cars" / "test-multi.csv", rotations=10, turns_per_image=1
    )
    assert result.figures["oriented"]["mean"]["ap50"] >= 97
