"""--overwrite replaces earlier output and nothing else, and rivals leave one whole result."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from phm_dask import PhmError, load_dataset, load_model
from phm_dask.cli.options import save_picture
from phm_dask.files import locks, output, paths, signatures, stores
from phm_dask.files.formats import read_detections
from tests.running import ROOT, contents, phm
from tests.tiny import blob_detector, write_blob_images

LABELS = "image,label,cx,cy,width,height,angle\nimages/0001.png,blob,10,11,12,12,0\n"
OUTPUTS = ["a.csv", "a.parquet", "a.json --format coco", "a.xml --format cvat"]
OUTPUTS += ["a --format dota", "a --format yolo-obb"]


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_blob_images(tmp_path / "images", 3)
    blob_detector().save("model")
    Path("labels.csv").write_text(LABELS)
    return tmp_path


@pytest.fixture(params=["local", "s3"])
def folder(request, tmp_path):
    return str(tmp_path / "out") if request.param == "local" else request.getfixturevalue("bucket")


def assert_refused(command, reason, capsys):
    before = contents(".")
    assert phm(*command.split(), "--overwrite") == 1
    assert reason in capsys.readouterr().err
    assert contents(".") == before


@pytest.mark.parametrize("command", ["detect model images", "convert labels.csv"])
@pytest.mark.parametrize("out", OUTPUTS)
def test_a_command_replaces_its_own_output(work, command, out):
    arguments = f"{command} -o {out}".split()
    assert phm(*arguments) == 0
    before = contents(work)
    assert (phm(*arguments), phm(*arguments, "--overwrite")) == (1, 0)
    assert contents(work) == before


@pytest.mark.parametrize("out", OUTPUTS)
def test_a_users_own_file_or_folder_stays(work, out, capsys):
    if out.startswith("a "):
        shutil.copytree("images", "a/images")
    else:
        Path(out.split()[0]).write_text(LABELS)
    assert_refused(f"detect model images -o {out}", "is not replaced", capsys)
    assert_refused(f"convert labels.csv -o {out}", "is not replaced", capsys)


@pytest.mark.parametrize("name", ["images/mine.jpg", "labelTxt/0001.txt"])
def test_added_and_edited_files_stay(work, folder, name):
    job = ["detect", "model", "images", "-o", f"{folder}/set", "--format", "dota", "--overwrite"]
    assert (phm(*job), phm(*job)) == (0, 0)
    output.write_bytes(f"{folder}/set/{name}", b"mine")
    assert phm(*job) == 1
    assert paths.read_bytes(f"{folder}/set/{name}") == b"mine"


def test_a_table_that_a_spreadsheet_saved_stays(work, capsys):
    assert phm("detect", "model", "images", "-o", "a.csv") == 0
    Path("a.csv").write_text(Path("a.csv").read_text().replace(".0,", ","))
    assert_refused("detect model images -o a.csv", "is not replaced", capsys)


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_input_is_never_replaced(work, link, capsys):
    assert phm("convert", "labels.csv", "-o", "own.csv") == 0
    if link:
        link("own.csv", "alias.csv")
    out = "alias.csv" if link else "images/../own.csv"
    assert_refused(f"detect model own.csv -o {out}", "input", capsys)
    assert_refused(f"convert own.csv -o {out}", "input", capsys)
    with pytest.raises(PhmError, match="holds labels"):
        blob_detector().detect_to(load_dataset("own.csv"), out, overwrite=True)


def test_an_output_folder_that_holds_the_images_stays(work, capsys):
    assert phm("detect", "model", "images", "-o", "set", "--format", "dota") == 0
    os.symlink("set/images", "linked")
    assert_refused("detect model linked -o set --format dota", "input", capsys)


@pytest.mark.parametrize("out", [".", "new/"])
def test_a_single_file_goes_into_a_folder_that_may_hold_the_input(work, out):
    for _ in range(2):
        assert phm("detect", "model", "images", "-o", out, "--format", "coco", "--overwrite") == 0
    assert Path(out, "annotations.json").is_file()


def test_a_table_of_the_first_release_is_known(work, capsys):
    shutil.copytree(ROOT / "tests/stored/format-1/default.parquet", "a.parquet")
    Path("a.parquet/mine.parquet").write_text("mine")
    assert_refused("detect model images -o a.parquet", "mine.parquet", capsys)
    os.remove("a.parquet/mine.parquet")
    assert phm("detect", "model", "images", "-o", "a.parquet", "--overwrite") == 0


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp", "bmp", "gif", "ppm", "jp2"])
def test_a_picture_is_known_until_it_is_edited(tmp_path, suffix):
    path, picture = str(tmp_path / f"why.{suffix}"), np.full((16, 16, 3), 90, np.uint8)
    for overwrite in (False, True):
        save_picture(path, picture, overwrite)
    with Image.open(path) as image:
        np.testing.assert_allclose(image.convert("RGB"), picture, atol=2)
    Image.fromarray(picture).save(path)
    with pytest.raises(PhmError, match="is not replaced"):
        save_picture(path, picture, True)


def test_an_overlay_of_the_first_release_is_known(tmp_path):
    for name in ("a.png.overlay.jpg", "photo.jpg"):
        Image.new("RGB", (9, 9)).save(tmp_path / name, quality=92)
        assert signatures.is_own_file(str(tmp_path / name)) == ("overlay" in name)


def successes(*jobs):
    start = threading.Barrier(len(jobs))

    def succeeds(job):
        start.wait()
        try:
            job()
        except PhmError as error:
            assert "already exists" in str(error)
            return False
        return True

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(succeeds, jobs))


@pytest.mark.parametrize("overwrite", [False, True])
def test_rival_saves_leave_one_whole_model(folder, overwrite):
    path, rivals = f"{folder}/model", [blob_detector(labels=(name,)) for name in "abc"]
    for rival, size in zip(rivals, (3, 4, 5), strict=True):
        object.__setattr__(rival.model_, "weights", np.ones(size))
    won = successes(*(lambda rival=rival: rival.save(path, overwrite) for rival in rivals))
    assert sum(won) == (3 if overwrite else 1)
    assert won["abc".index(load_model(path).model_.labels[0])]
    assert len({name.partition("/")[0] for name in stores.names_below(path)}) == 2


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(("name", "format"), [("a.csv", None), ("a.parquet", None), ("a", "dota")])
def test_rival_jobs_leave_one_whole_output(work, name, format, overwrite):
    def job(label):
        detector = blob_detector(labels=(label,))
        return lambda: detector.detect_to("images", name, format=format, overwrite=overwrite)

    won = successes(job("a"), job("b"))
    assert sum(won) == 1 + overwrite
    found = (
        [item.objects for item in load_dataset(name)] if format else read_detections(name).values()
    )
    labels = [label for objects in found for label in objects.labels]
    assert labels in (["a"] * 3, ["b"] * 3) and won["ab".index(labels[0])]
    assert sorted(os.listdir()) == [name, "images", "labels.csv", "model"]


def test_a_lock_is_taken_over_only_from_a_job_that_is_gone(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "_PATIENCE", 0.1)
    path = str(tmp_path / "a.csv")
    with locks.locked(path):
        (lock,) = tmp_path.iterdir()
        with pytest.raises(PhmError, match="another job is writing"), locks.locked(path):
            pass
    lock.write_text("another-machine 1 0.0 never-renewed")
    with locks.locked(path):
        assert "another-machine" not in lock.read_text()
    assert not lock.exists()


def test_brackets_in_an_output_path_are_no_glob(work, folder):
    for run in ("run1", "run[1]", "run[1]"):
        assert (
            phm("detect", "model", "images", "-o", f"{folder}/{run}/a.parquet", "--overwrite") == 0
        )
        blob_detector(size=float(len(run))).save(f"{folder}/{run}/model", overwrite=True)
    names = list(stores.names_below(folder))
    assert len(pd.read_parquet(f"{folder}/run1/a.parquet")) == 3
    assert sum(n.startswith("run1/") for n in names) == sum(n.startswith("run[1]/") for n in names)
    assert not any("unfinished" in name for name in names)
