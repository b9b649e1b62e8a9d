"""Detection over collections: the table, the record of images, and resuming."""

import json
import os
import sys
from pathlib import Path

import dask.dataframe as dd
import fsspec
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from phm_dask import PhmError
from phm_dask.files import parts
from phm_dask.files.formats import read_detections
from phm_dask.graphs import overlays
from tests.running import contents
from tests.tiny import blob_detector, blob_image, write_blob_images

COUNT = 70  # enough for batches of several images
COLUMNS = ["image", "label", "cx", "cy", "width", "height", "angle", "score"]


@pytest.fixture
def images(tmp_path):
    return write_blob_images(tmp_path / "images", COUNT)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "found.parquet"


@pytest.fixture
def detector(tmp_path):
    return blob_detector(watch=tmp_path)


def calls(folder):
    """Count the images that the model has seen since the last count."""
    count = len((folder / "calls").read_text().splitlines())
    (folder / "calls").write_text("")
    return count


def interrupt(detector, images, out, **options):
    """Run a job up to the moment before its output appears."""

    def failing(*_):
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(parts, "publish", failing)
        detector.detect_to(images, out, **options)


def test_every_form_of_the_table_agrees_with_predict(detector, images, out, tmp_path):
    frames = [detector.predict(image).to_pandas().assign(image=image) for image in images]
    expected = pd.concat(frames)[COLUMNS].to_numpy().tolist()
    report = detector.detect_to(images, out)
    detector.detect_to(images, tmp_path / "found.csv")
    assert (report.images, report.rows, report.failures) == (COUNT, len(expected), {})
    for table in (
        detector.detect(tmp_path / "images").compute(),
        pd.read_parquet(out),
        dd.read_parquet(out).compute(),
        pd.read_csv(tmp_path / "found.csv", engine="pyarrow"),
    ):
        assert list(table.columns) == COLUMNS
        assert table.to_numpy().tolist() == expected
    assert sum(map(len, read_detections(out).values())) == len(expected)
    assert not Path(f"{out}.unfinished").exists()


def test_detect_is_lazy_and_filters_by_score(detector, images, tmp_path):
    frame = detector.detect(images, min_score=0.95)
    assert not (tmp_path / "calls").exists()
    assert frame.npartitions > 1
    assert set(frame.score.compute()) == {250 / 255}


def test_no_objects_give_an_empty_table_with_its_columns(detector, images, out):
    detector.detect_to(images[0], out)
    for table in (pd.read_parquet(out), detector.detect(images[0]).compute()):
        assert (list(table.columns), len(table), table.cx.dtype) == (COLUMNS, 0, float)


def test_every_image_is_recorded_and_a_bad_one_is_skipped(detector, images, out, tmp_path):
    Path(images[1]).write_text("not a picture")
    os.remove(images[2])
    (tmp_path / "raise").touch()
    report = detector.detect_to(images, out)
    assert list(report.failures) == [images[1], images[2], images[COUNT // 2]]
    record = pd.read_csv(out / "_images.csv", index_col="image")
    assert list(record.index) == images
    assert record.error.dropna().to_dict() == report.failures
    assert list(record.status[:4]) == ["done", "failed", "failed", "done"]
    assert record.rows.sum() == len(pd.read_parquet(out)) == report.rows
    with pytest.warns(UserWarning, match="0001.png"):
        assert len(detector.detect([images[1], images[4]]).compute()) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf_8(detector, images, out, tmp_path):
    os.rename(images[1], tmp_path / os.fsdecode(b"images/caf\xe9.png"))
    assert not detector.detect_to(tmp_path / "images", out).failures
    assert "caf" in pd.read_parquet(out).image.iloc[-1]
    assert len(pd.read_csv(out / "_images.csv")) == COUNT


def test_a_job_whose_images_all_fail_replaces_nothing(detector, images, out, tmp_path):
    detector.detect_to(images[:3], out)
    before = contents(out)
    with pytest.raises(PhmError, match=r"absent\.png"):
        detector.detect_to(tmp_path / "absent.png", out, overwrite=True)
    assert contents(out) == before


def test_a_failed_write_resumes_to_the_same_bytes(detector, images, out, tmp_path, monkeypatch):
    detector.detect_to(images, tmp_path / "calm.parquet")
    write = parts.write_part

    def failing(path, *arguments):
        if len(list(Path(path).parent.iterdir())) > 10:
            raise PhmError("disk full")
        return write(path, *arguments)

    with monkeypatch.context() as patch, pytest.raises(PhmError, match="disk full"):
        patch.setattr(parts, "write_part", failing)
        detector.detect_to(images, out)
    assert not out.exists()
    calls(tmp_path)
    detector.detect_to(images, out)
    assert 0 < calls(tmp_path) < COUNT
    assert contents(out) == contents(tmp_path / "calm.parquet")


def test_damaged_parts_and_failed_images_are_done_again(detector, images, out, tmp_path):
    (tmp_path / "raise").touch()
    interrupt(detector, images, out)
    first, second = sorted(tmp_path.glob("*.unfinished/*/part-*"))[:2]
    first.write_bytes(first.read_bytes()[:-9])
    second.write_bytes(second.read_bytes().replace(np.float64(12).tobytes(), bytes(8), 1))
    (first.parent / ".draft-of-a-killed-writer").touch()
    calls(tmp_path)
    assert not detector.detect_to(images, out).failures
    assert calls(tmp_path) == 5  # two parts of two images, and the failed image
    detector.detect_to(images, tmp_path / "calm.parquet")
    assert contents(out) == contents(tmp_path / "calm.parquet")


@pytest.mark.parametrize("change", ["model", "setting", "score", "pixels", "list"])
def test_stale_parts_are_never_reused(detector, images, out, tmp_path, change):
    interrupt(detector, images, out)
    options = {"min_score": 0.95} if change == "score" else {}
    if change == "model":
        detector = blob_detector(labels=("spot",), watch=tmp_path)
    if change == "setting":
        detector.set_params(search__min_size=13)
    if change == "pixels":
        Image.fromarray(blob_image([(9, 9, 20, 200)])).save(images[4])
    if change == "list":
        images = images[1:]
    detector.detect_to(images, out, **options)
    detector.detect_to(images, tmp_path / "calm.parquet", **options)
    assert contents(out) == contents(tmp_path / "calm.parquet")


def test_finished_output_stays_until_its_replacement_is_whole(detector, images, out, tmp_path):
    detector.detect_to(images[:5], out)
    before = contents(out)
    calls(tmp_path)
    with pytest.raises(PhmError, match="--overwrite"):
        detector.detect_to(images, out)
    assert calls(tmp_path) == 0
    interrupt(detector, images, out, overwrite=True)
    assert contents(out) == before
    report = detector.detect_to(images, out, overwrite=True)
    assert len(pd.read_parquet(out)) == report.rows
    (out / "notes.txt").touch()
    with pytest.raises(PhmError, match=r"notes\.txt"):
        detector.detect_to(images, out, overwrite=True)


@pytest.mark.parametrize("name", ["scores.csv", "scores.parquet"])
def test_scores_take_the_same_way(images, tmp_path, name):
    blob_detector(labels=("a", "b")).classify_to(images[:2], tmp_path / name)
    table = (pd.read_csv if name.endswith("csv") else pd.read_parquet)(tmp_path / name)
    assert list(table.columns) == ["image", "label", "score"]
    assert list(table.label) == ["a", "b", "a", "b"]
    assert list(table.score) == pytest.approx([0, 0, 250 / 255, 250 / 255])


def test_overlays_keep_twins_apart_and_shrink_a_large_scene(detector, tmp_path, monkeypatch):
    twins = [write_blob_images(tmp_path / "in" / name, 2)[1] for name in "ab"]
    Image.fromarray(blob_image([(100, 40, 20, 255)], (90, 1500))).save(tmp_path / "in/scene.tif")
    monkeypatch.setattr(overlays, "_LONGEST_SIDE", 750)
    sources = [*twins, tmp_path / "in/scene.tif"]
    detector.detect_to(sources, tmp_path / "found.csv", overlays=tmp_path / "seen")
    names = ["a/0001.png", "b/0001.png", "scene.tif"]
    assert sorted(contents(tmp_path / "seen")) == [f"{name}.overlay.jpg" for name in names]
    picture = np.asarray(Image.open(tmp_path / "seen/scene.tif.overlay.jpg"))
    assert picture.shape == (45, 750, 3)
    assert np.ptp(picture[20:30, 48:52], axis=2).max() > 50  # the box's left side is coloured
    with pytest.raises(PhmError, match="--overwrite"):
        detector.detect_to(sources, tmp_path / "again.csv", overlays=tmp_path / "seen")
    again = detector.detect_to(
        tmp_path, tmp_path / "a.csv", overlays=tmp_path / "seen", overwrite=True
    )
    assert again.images == 5  # and not the earlier overlays


@pytest.mark.parametrize(
    ("turn", "heading", "kind"), [(0, 90, "affine"), (30, 60, "url"), (180, 270, "control points")]
)
def test_geojson_has_places_and_compass_headings(detector, tmp_path, turn, heading, kind):
    rasterio = pytest.importorskip("rasterio")
    # The blob's centre is on the central meridian of UTM zone 33, where grid north is true north.
    right = 2 * np.exp(1j * np.radians(turn))  # one pixel, as metres east + i north
    down = -1j * right
    origin = 500_000 + 6_651_411.19j - 30 * right - 20 * down
    place = rasterio.Affine(*np.real([right, down, origin]), *np.imag([right, down, origin]))
    scene = {"width": 64, "height": 64, "count": 1, "dtype": "uint8", "crs": "EPSG:32633"}
    if kind == "control points":
        marks = [(y, x, origin + x * right + y * down) for x in (0, 64) for y in (0, 64)]
        scene["gcps"] = [
            rasterio.control.GroundControlPoint(y, x, z.real, z.imag) for y, x, z in marks
        ]
    else:
        scene["transform"] = place
    image = str(tmp_path / "scene.tif")
    with rasterio.open(image, "w", **scene) as file:
        file.write(blob_image([(20, 10, 20, 255)]), 1)
    if kind == "url":
        fsspec.filesystem("memory").put_file(image, image := f"memory://{tmp_path.name}/scene.tif")
    for overwrite in (False, True):
        detector.detect_to(image, tmp_path / "found.geojson", overwrite=overwrite)
    (feature,) = json.loads((tmp_path / "found.geojson").read_text())["features"]
    outline = pytest.importorskip("shapely.geometry").shape(feature["geometry"])
    assert outline.centroid.coords[0] == pytest.approx((15, 60), abs=1e-6)
    assert outline.exterior.is_ccw
    assert feature["properties"]["heading"] == pytest.approx(heading, abs=0.01)


def test_geojson_refuses_a_plain_picture_before_the_work(detector, images, tmp_path):
    pytest.importorskip("rasterio")
    with pytest.raises(PhmError, match=r"0000\.png is not georeferenced"):
        detector.detect_to(images, tmp_path / "found.json", format="geojson")
    assert not (tmp_path / "calls").exists()
