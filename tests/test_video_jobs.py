"""Detecting, counting and classifying in videos."""

import os
import shutil
from pathlib import Path

import av
import dask
import fsspec
import numpy as np
import pandas as pd
import pytest

from phm_dask import PhmError
from phm_dask.files import parts
from tests.filming import film, played
from tests.running import phm
from tests.tiny import blob_detector, write_blob_images

TABLES = ["out.csv", "out.parquet"]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blob_detector(watch=tmp_path).save("m")
    film("clip.mp4")


def read(path):
    return pd.read_csv(path) if path.endswith(".csv") else pd.read_parquet(path)


def calls():
    count = len(Path("calls").read_text().splitlines())
    os.remove("calls")
    return count


@pytest.mark.parametrize("out", TABLES)
def test_rows_are_those_of_predict_on_each_frame(out, capsys):
    images = write_blob_images(Path("images"), 3)
    assert phm("detect", "m", "images", "clip.mp4", "-o", out, "--every", 3) == 0
    assert "from 3 images and 34 frames of 1 video" in capsys.readouterr().out
    table = read(out)
    assert ",".join(table.columns) == "image,label,cx,cy,width,height,angle,score,frame"
    assert table.frame[:3].isna().all() and set(table.image[3:]) == {os.path.abspath("clip.mp4")}
    found = enumerate(map(blob_detector().predict, played("clip.mp4")))
    expected = [[*box, n] for n, own in found if n % 3 == 0 for box in own.boxes[:, :2].tolist()]
    assert table[3:][["cx", "cy", "frame"]].to_numpy().tolist() == expected
    lazy = blob_detector().detect([*images, "clip.mp4"], every=3).compute()
    assert lazy.frame.dtype == "Int64" and lazy.frame[3:].tolist() == table.frame[3:].tolist()
    assert phm("detect", "m", "images", "-o", out, "--overwrite") == 0
    assert "frame" not in read(out)


@pytest.mark.parametrize("out", TABLES)
def test_counts_and_scores_have_a_row_for_each_frame(out):
    for _ in range(2):
        assert phm("count", "m", "clip.mp4", "-o", out, "--overwrite") == 0
    assert read(out)[["frame", "count"]].values.tolist() == [[n, 1 + n % 2] for n in range(100)]
    for _ in range(2):
        blob_detector().classify_to("clip.mp4", os.path.abspath(out), overwrite=True)
    assert read(out).frame.tolist() == list(range(100))


def test_a_video_on_another_file_system():
    fsspec.filesystem("memory").put("clip.mp4", "/videos/clip.mp4")
    shutil.make_archive("clips", "zip", ".", "clip.mp4")
    for source in ("memory://videos/", "clips.zip"):
        assert blob_detector().count(source).compute()["count"].tolist() == [1, 2] * 50
    fsspec.filesystem("memory").rm("/videos", recursive=True)


def test_an_interrupted_video_resumes_at_its_clips(monkeypatch):
    write, written = parts.write_part, []

    def failing(path, *arguments):
        if written:
            raise PhmError("the disk is full")
        written.append(write(path, *arguments))
        return written[0]

    command = ["detect", "m", "clip.mp4", "-o", "out.parquet", "--overlays", "seen"]
    with monkeypatch.context() as patch, dask.config.set(scheduler="sync"):
        patch.setattr(parts, "write_part", failing)
        assert phm(*command) == 1
    calls()
    assert phm(*command) == 0
    assert calls() == 100 - len(written[0].rows) < 100
    assert read("out.parquet").frame.tolist() == [n for n in range(100) for _ in range(1 + n % 2)]
    assert len(played("seen/clip.mp4.overlay.mp4")) == 100


@pytest.mark.parametrize("out", TABLES)
def test_damage_is_named_and_the_other_frames_are_kept(out, capsys):
    whole = Path("clip.mp4").read_bytes()
    with av.open("clip.mp4") as container:
        packet = list(container.demux())[48]
    start, stop = packet.pos, packet.pos + packet.size
    Path("clip.mp4").write_bytes(whole[:start] + b"\xff" * (stop - start) + whole[stop:])
    assert phm("count", "m", "clip.mp4", "-o", out) == 3
    assert capsys.readouterr().err.count("clip.mp4 is damaged: frames 4") == 1
    frames = set(read(out).frame)
    assert frames >= {*range(44), *range(72, 100)} and 48 not in frames
    calls()
    assert phm("count", "m", "clip.mp4", "-o", out) == 3
    assert not Path("calls").exists() and set(read(out).frame) == frames
    Path("clip.mp4").write_bytes(whole)
    assert phm("count", "m", "clip.mp4", "-o", out) == 0
    assert read(out)["count"].tolist() == [1, 2] * 50


def test_a_truncated_video_is_named(capsys):
    for name in ("clip.mp4", film("clip.mkv")):
        os.truncate(name, os.path.getsize(name) * 2 // 3)
    assert phm("detect", "m", "clip.mp4", "-o", "out.csv") == 1
    assert "clip.mp4: it is not a video, or is damaged or cut short" in capsys.readouterr().err
    assert phm("detect", "m", "clip.mkv", "-o", "out.csv") == 3
    assert "clip.mkv is cut short" in capsys.readouterr().err


@pytest.mark.parametrize("out", TABLES)
def test_overlays_are_a_video_that_keeps_time(out):
    command = ["detect", "m", "clip.mp4", "-o", out, "--overlays", "seen", "--every", 2]
    drawn = Path("seen/clip.mp4.overlay.mp4")
    assert phm(*command, "--min-score", 1) == phm(*command, "--overwrite") == 0
    written = drawn.stat().st_mtime_ns
    assert phm(*command, "--overwrite") == 0 and drawn.stat().st_mtime_ns == written
    assert list(Path("seen").iterdir()) == [drawn]
    with av.open(drawn) as container:
        (stream,) = container.streams
        assert (stream.cctx.name, stream.cctx.pix_fmt) == ("h264", "yuv420p")
        assert [f.time for f in container.decode()] == pytest.approx(np.arange(50) * 0.08)
    assert all((frame[..., 0].astype(int) - frame[..., 2]).max() > 100 for frame in played(drawn))

    drawn.write_bytes(mine := Path("clip.mp4").read_bytes())
    assert phm(*command, "--overwrite") == 3 and drawn.read_bytes() == mine
    drawn.unlink()
    assert phm(*command) == 0 and len(played(drawn)) == 50


def test_what_takes_one_image_says_how_to_name_a_frame(capsys):
    with pytest.raises(PhmError, match=r"is a video.*clip\.mp4/frame_000000"):
        blob_detector().predict("clip.mp4")
    assert len(blob_detector().predict("clip.mp4/frame_000031")) == 2
    assert phm("detect", "m", "clip.mp4", "-o", "a.geojson") == 1
    assert phm("detect", "m", "clip.mp4", "-o", "a.csv", "--every", 0) == 1
    assert not Path("calls").exists()


def test_exports_hold_the_frames_as_images():
    assert phm("detect", "m", "clip.mp4", "-o", "set", "--format", "dota", "--every", 40) == 0
    names = sorted(file.name for file in Path("set").rglob("*.png"))
    assert names == ["frame_000000.png", "frame_000040.png", "frame_000080.png"]
