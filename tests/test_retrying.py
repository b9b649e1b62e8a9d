"""After exit status 3, the same command does only what failed."""

import os
from pathlib import Path

import pandas as pd
import pytest

from tests.running import contents, phm
from tests.tiny import blob_detector, write_blob_images


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_blob_images(tmp_path / "images", 70)  # enough for batches of several images
    blob_detector(watch=tmp_path).save("model")
    return tmp_path


def run(arguments):
    """Return the exit status, and how many images the model saw."""
    Path("calls").write_text("")
    status = phm("detect", "model", *arguments.split())
    return status, len(Path("calls").read_text().splitlines())


@pytest.mark.parametrize(
    "out", ["a.parquet", "a.csv", "a.csv --overwrite", "a.json --format coco", "a --format dota"]
)
def test_only_failed_images_are_done_again(work, out):
    bad = Path("images/0005.png")
    picture = bad.read_bytes()
    bad.write_bytes(picture[:40])
    assert run(f"images -o out/{out}") == (3, 69)
    assert run(f"images -o out/{out}") == (3, 0)
    bad.write_bytes(picture)
    assert run(f"images -o out/{out}") == (0, 1)
    assert run(f"images -o calm/{out}") == (0, 70)
    assert contents("out") == contents("calm")
    assert run(f"images -o out/{out}") == ((0, 70) if "overwrite" in out else (1, 0))


@pytest.mark.parametrize("out", ["a.parquet", "a.csv"])
def test_only_the_same_job_completes_an_output_unasked(work, out):
    Path("images/0005.png").write_text("not a picture")
    assert run(f"images -o {out}") == (3, 69)
    assert run(f"images -o {out} --min-score 0.9") == (1, 0)
    assert run(f"images/000*.png -o {out}") == (1, 0)
    os.remove("images/0005.png")  # which shifts every later batch
    assert run(f"images -o {out}") == (0, 0)


@pytest.mark.parametrize("out", ["a.parquet", "a.csv"])
def test_a_failed_overlay_keeps_its_detections(work, out, capsys):
    mine = Path("seen/0002.png.overlay.jpg")
    mine.parent.mkdir()
    mine.write_text("mine")
    job = f"images/000[12].png -o {out} --overlays seen"
    assert run(f"{job} --overwrite") == (3, 2)
    assert mine.name in capsys.readouterr().err and mine.read_text() == "mine"
    assert len((pd.read_csv if out == "a.csv" else pd.read_parquet)(out)) == 3
    mine.unlink()
    assert run(job) == (0, 1)
    assert run(f"{job} --overwrite") == (0, 2)
    assert sorted(os.listdir("seen")) == ["0001.png.overlay.jpg", mine.name]
