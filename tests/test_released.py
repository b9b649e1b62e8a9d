"""Models and results that released versions stored: see stored/README.md."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from phm_dask import load_model
from phm_dask.files.formats import read_detections
from phm_dask.geometry.boxes import BOX_COLUMNS, angle_error

STORED = Path(__file__).parent / "stored" / "format-1"
MODELS = ["default", "sweep", "paper", "weak", "weak-paper"]
SCENES = sorted((STORED / "scenes").glob("*.png"))


def assert_alike(found, rows, least=0.1):
    """Allow for the last digits, in which processors and library builds differ."""
    rows = rows[rows["score"] > least]
    assert len(rows[rows["score"] > least + 0.05]) <= (found.scores > least).sum()
    assert (found.scores > least + 0.05).sum() <= len(rows)
    for _, row in rows.iterrows():
        box = row[list(BOX_COLUMNS)].to_numpy(float)
        gaps = np.abs(found.boxes[:, :4] - box[:4]).max(axis=1) + 1e9 * (found.labels != row.label)
        nearest = gaps.argmin()
        assert gaps[nearest] < 1
        assert abs(angle_error(found.boxes[nearest, 4], box[4])) < 1
        assert found.scores[nearest] == pytest.approx(row.score, abs=0.03)


@pytest.mark.parametrize("name", MODELS)
def test_a_released_model_detects_alike_also_after_saving_it_again(name, tmp_path):
    released, expected = load_model(STORED / f"{name}.zarr"), pd.read_csv(STORED / f"{name}.csv")
    released.save(tmp_path / "again.zarr")
    assert (expected["score"] > 0.5).sum() >= 2
    for model in (released, load_model(tmp_path / "again.zarr")):
        assert model.summary() == released.summary()
        for scene in SCENES:
            # The sweep now rotates its templates, and so proposes other doubtful boxes.
            least = 0.5 if name == "sweep" else 0.1
            assert_alike(model.predict(scene, 0), expected[expected["image"] == scene.name], least)


@pytest.mark.parametrize("name", ["weak", "weak-paper"])
def test_a_released_weak_model_classifies_alike(name):
    model = load_model(STORED / f"{name}.zarr")
    for image, rows in pd.read_csv(STORED / f"{name}-scores.csv").groupby("image"):
        expected = dict(zip(rows["label"], rows["score"], strict=True))
        assert model.scores(STORED / "scenes" / image) == pytest.approx(expected, abs=0.02)


def test_released_results_open_whole():
    table, expected = (
        read_detections(STORED / "default.parquet"),
        pd.read_csv(STORED / "default.csv"),
    )
    assert list(table) == [f"memory://scenes/{scene.name}" for scene in SCENES]
    for scene, found in zip(SCENES, table.values(), strict=True):
        assert_alike(found, expected[expected["image"] == scene.name])
