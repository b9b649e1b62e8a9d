import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from PIL import Image

import phm_dask
from phm_dask.demo.scenes import Scenery, write_scenes
from phm_dask.files.images import image_shape
from phm_dask.settings import Settings
from tests.running import PHM, ROOT, phm
from tests.tiny import blob_detector, blob_image, write_blob_images


@pytest.fixture
def work(tmp_path, monkeypatch):
    """A current folder with a model, images, and a file that must survive."""
    monkeypatch.chdir(tmp_path)
    write_blob_images(tmp_path / "images", 3)
    blob_detector(watch=tmp_path).save("model")
    (tmp_path / "old.csv").write_text("precious")
    return tmp_path


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder with scenes, and a real detector of their fish."""
    folder = tmp_path_factory.mktemp("trained")
    data = write_scenes(str(folder), 10, Scenery(kinds=("fish", "key"), objects=2), 0)
    with open(data, "a") as labels:
        labels.write("gone.png,fish,9,9,9,9,0\n")
    options = ["--skip-missing", "--labels", "fish", "--contact-sheet", folder / ".sheet.png"]
    assert phm("train", data, "-o", folder / "m", *options, "--set", "ranking.effort=0.2") == 0
    Path(data).write_text(Path(data).read_text().partition("gone.png")[0])
    return folder


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "phm_dask", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_short_commands_import_nothing_heavy(trained, tmp_path):
    assert not imported_by("--help") & {"numpy", "dask", "rich", "fsspec"}
    image = phm_dask.load_dataset(trained / "labels.csv").images[0].image
    heavy = {"pandas", "pyarrow", "distributed", "sklearn", "matplotlib"}
    assert not imported_by("detect", trained / "m", image, "-o", tmp_path / "a.csv") & heavy


def test_train_info_evaluate_explain_and_convert(trained, tmp_path, capsys):
    model, data = trained / "m", trained / "labels.csv"
    assert phm_dask.load_model(model).model_.labels == ("fish",)
    assert image_shape(trained / ".sheet.png")[1] > 96
    assert phm("info", model) == 0
    assert "effort: 0.2" in capsys.readouterr().out

    assert phm("detect", model, data, "-o", tmp_path / "found.parquet", "--min-score", 0) == 0
    scores = []
    for subject in (model, tmp_path / "found.parquet"):
        assert (
            phm("evaluate", subject, data, "--labels", "fish", "-o", tmp_path, "--overwrite") == 0
        )
        scores.append(json.loads((tmp_path / "evaluation.json").read_text())["oriented"]["mean"])
    assert scores[0]["ap50"] == scores[1]["ap50"] > 80

    image = phm_dask.load_dataset(data).images[0].image
    assert phm("explain", model, image, "-o", tmp_path / "why.png") == 0
    assert image_shape(tmp_path / "why.png")[1] >= image_shape(image)[1]
    assert phm("explain", model, image, "-o", tmp_path / "why.png", "--overwrite") == 0
    why = tmp_path / "why.png"
    assert phm("explain", model, why, "-o", why, "--overwrite") == 1
    assert phm("convert", data, "-o", tmp_path / "coco.json", "--format", "coco") == 0
    assert phm_dask.load_dataset(tmp_path / "coco.json").labels == ("fish", "key")


def test_detect_takes_settings_and_formats(work):
    assert phm("detect", "model", "images/*.png", "-o", "all.csv") == 0
    assert list(pd.read_csv("all.csv").image) == [f"{work}/images/000{i}.png" for i in (1, 2, 2)]
    assert phm("detect", "model", "images", "-o", "few.csv", "--set", "search.min_size=13") == 0
    assert pd.read_csv("few.csv").empty
    assert phm("detect", "model", "images", "-o", "coco.json", "--format", "coco") == 0
    assert len(json.loads(Path("coco.json").read_text())["images"]) == 3


def test_a_bad_image_is_named_and_the_rest_is_written(work, capsys):
    Path("images/0001.png").write_text("not a picture")
    assert phm("detect", "model", "images", "-o", "found.csv") == 3
    assert "0001.png" in capsys.readouterr().err
    assert len(pd.read_csv("found.csv")) == 2


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("detect model images -o old.csv", "--overwrite"),
        ("detect model images -o old.csv/found.csv", "cannot write"),
        ("detect model images -o found.xlsx", ".csv or .parquet"),
        ("detect model images -o found --format kml", "geojson"),
        ("detect model images -o found.csv --min-score 50", "from 0 to 1"),
        ("detect model images -o found.csv --set codebook.words=9", "fixed in training"),
        ("detect model images -o found.csv --set path=9", "unknown setting"),
        ("detect model images -o found.csv --config absent.yaml", "absent.yaml"),
        ("detect model images -o found.csv --workers 0", "at least 1"),
        ("detect model images -o found.csv --workers 1 --scheduler x", "not both"),
        ("detect model absent -o found.csv", "absent"),
        ("detect model absent.png -o found.csv", "absent.png"),
        ("detect images model -o found.csv", "not a model"),
        ("info absent", "does not exist"),
        ("train old.csv -o model", "--overwrite"),
        ("train old.csv -o images --overwrite", "not a model"),
        ("train old.csv -o new --contact-sheet images/0000.png", "--overwrite"),
        ("train old.csv -o new --then-detector", "--weak"),
        ("train old.csv -o new --set codebook.wrods=9", "codebook.words"),
        ("train old.csv -o new --weak --set codebook.words=9", "no effect"),
        ("train old.csv -o new", "old.csv"),
        ("explain model images/0001.png -o images/0000.png", "--overwrite"),
        ("convert images -o old.csv", "--overwrite"),
    ],
)
def test_a_mistake_is_one_line_before_any_work(work, capsys, command, message):
    assert phm(*command.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert sorted(os.listdir()) == ["images", "model", "old.csv"]
    assert Path("old.csv").read_text() == "precious"


def test_the_printed_settings_are_a_settings_file(capsys):
    assert phm("settings") == 0
    assert Settings(**yaml.safe_load(capsys.readouterr().out)) == Settings()


def test_a_read_only_install_and_home(work):
    """Files stand where the caches' folders would go, which stops even the superuser."""
    site = work / "site"
    for package in (Path(phm_dask.__file__).parent, ROOT / "tests"):
        shutil.copytree(package, site / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in {file.parent for file in site.rglob("*.py")}:
        (folder / "__pycache__").touch()
    Image.fromarray(blob_image([(150, 150, 24, 255)], (324, 324))).save("scene.png")
    env = {"HOME": str(work / "old.csv"), "PYTHONPATH": str(site)}
    command = [*PHM, "detect", "model", "scene.png", "-o", "found.csv", "--set", "tiles.size=196"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert len(pd.read_csv("found.csv")) == 1  # the kernel that merges tiles was compiled
