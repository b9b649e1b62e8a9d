"""Counts, thresholds for each class, and what an evaluation says about both."""

import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from phm_dask import Dataset, PhmError, evaluate
from phm_dask.cli.options import thresholds
from phm_dask.data.thresholds import Thresholds
from phm_dask.evaluation.best_threshold import best_threshold
from tests.running import phm
from tests.tiny import BlobModel, blob_detector, blob_image, write_blob_images

# Nuts are the small blobs. Both classes have one at 0.8 and one at 0.4.
SQUARES = [(4, 4, 8, 204), (30, 4, 8, 102), (4, 30, 14, 204), (30, 30, 14, 102)]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    detect = BlobModel.detect

    def by_size(model, image, search):
        found = detect(model, image, search)
        return replace(found, labels=np.where(found.boxes[:, 2] < 10, "nut", "bolt"))

    monkeypatch.setattr(BlobModel, "detect", by_size)
    monkeypatch.chdir(tmp_path)
    detector(watch=tmp_path).save("m")


def detector(**options):
    return blob_detector(labels=("bolt", "nut"), **options)


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_every_image_and_class_is_counted_and_failures_are_retried(out):
    read = pd.read_csv if out.endswith(".csv") else pd.read_parquet
    images = write_blob_images(Path("images").absolute(), 3)
    os.rename(images[1], "aside")
    assert phm("count", "m", *images, "-o", out) == 3
    assert images[1] not in set(read(out).image)
    os.rename("aside", images[1])
    assert phm("count", "m", *images, "-o", out) == 0
    assert len(Path("calls").read_text().splitlines()) == 3
    rows = [[i, *row] for n, i in enumerate(images) for row in (("bolt", n), ("nut", 0))]
    for table in (read(out), detector().count(images).compute()):
        assert list(table.columns) == ["image", "label", "count"] and table.values.tolist() == rows
        assert table["count"].dtype == np.int64
    assert phm("count", "m", *images, "-o", out) == 1
    assert phm("count", "m", *images, "-o", out, "--overwrite", "--labels", "nut") == 0
    assert read(out).label.tolist() == ["nut"] * 3


def test_counts_made_by_hand_are_never_replaced():
    Path("mine.csv").write_text("image,label,count\na.png,nut,3\n")
    assert phm("count", "m", *write_blob_images(Path("i"), 1), "-o", "mine.csv", "--overwrite") == 1


@pytest.mark.parametrize("tiles", [{}, {"size": 170}])
def test_each_class_has_its_threshold(tiles):
    scene, model = np.tile(blob_image(SQUARES), (4, 4)), detector(tiles=tiles)
    for min_score, bolts, nuts in [({"nut": 0.3}, 16, 32), ({"nut": 0.9, "bolt": 0}, 32, 0)]:
        labels = ["bolt"] * bolts + ["nut"] * nuts
        assert sorted(model.predict(scene, min_score).labels) == labels
        assert sorted(model.detect([scene], min_score).compute().label) == labels
        assert model.count([scene], min_score).compute()["count"].tolist() == [bolts, nuts]
    assert model.detect([scene], labels=["nut"]).compute().label.tolist() == ["nut"] * 16


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_score": {"nuts": 0.3}}, "unknown class 'nuts'; did you mean 'nut'"),
        ({"min_score": {"nut": 30}}, "from 0 to 1"),
        ({"min_score": {"nut": "0.3"}}, "must be a number"),
        ({"labels": ["x"]}, "unknown class 'x'; there are bolt, nut"),
        ({"labels": []}, "no class"),
        ({"every": 1.5}, "whole number"),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(PhmError, match=message):
        detector().count([blob_image(SQUARES)], **options)


def test_thresholds_on_the_command_line():
    assert thresholds(None) == Thresholds(0.5)
    assert thresholds(["0.4,nut=.3", "a, b=c=1e-1"]) == Thresholds(0.4, {"nut": 0.3, "a, b=c": 0.1})
    assert thresholds(["1=0,2=1"]) == Thresholds(0.5, {"1": 0, "2": 1})
    command = ["count", "m", *write_blob_images(Path("i"), 3), "-o", "a.csv", "--min-score"]
    assert [phm(*command, text) for text in ("nut", "nut=", "0,1", "nut=0,1", "x=0.3")] == [
        2,
        2,
        2,
        2,
        1,
    ]
    assert phm(*command, "bolt=0.95") == 0
    assert pd.read_csv("a.csv")["count"].tolist() == [0, 0, 1, 0, 1, 0]


def test_an_evaluation_gives_count_errors_and_best_thresholds():
    boxes = [[x + side / 2, y + side / 2, side, side, 0] for x, y, side, _ in SQUARES[:3]]
    images = [blob_image(SQUARES), blob_image([])]
    data = Dataset.from_arrays(images, [boxes, []], [["nut", "nut", "bolt"], []])
    result = evaluate(detector(), data)
    counts = {name: list(row.values()) for name, row in result.figures["counts"]["classes"].items()}
    assert counts == {"bolt": [1, 1, 0, 0.6, 100, 0], "nut": [2, 1, 0.5, 0.4, 100, 0]}
    assert "best threshold" in str(result) and "count error" in result.to_html()

    tuned = evaluate(detector(), data, min_score={"nut": 0.4})
    tuned.save("report")
    figures = json.loads(Path("report/evaluation.json").read_text())
    assert (figures["min_score"], figures["class_min_scores"]) == (0.5, {"nut": 0.4})
    assert figures["counts"]["mean"]["count_error"] == 0 and figures["tight"]["mean"]["f1"] == 100
    assert not figures["mistakes"]
    with pytest.raises(PhmError, match="unknown class"):
        evaluate(detector(), data, min_score={"x": 0.4})


def test_the_best_threshold_never_parts_equal_scores():
    scores, hits = np.array([0.9, 0.501, 0.501, 0.501, 0.501, 0.5]), np.arange(6) < 2
    assert best_threshold(scores, hits, 2) == 0.7
    assert 0.5 < best_threshold(scores, np.arange(6) < 5, 5) <= 0.501
    assert best_threshold(np.array([0.99, 0.98]), np.ones(2, bool), 2) == 0.5
    assert best_threshold(scores, np.zeros(6, bool), 2) is None
