"""Frames are those of a player that starts at the beginning, wherever decoding starts."""

from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from phm_dask import PhmError
from phm_dask.files import containers
from phm_dask.files.formats import list_images, list_sources
from phm_dask.files.frames import frame_name, split_frame
from phm_dask.files.images import image_shape, read_rgb
from phm_dask.files.video_index import index_video
from phm_dask.files.video_writing import comment_of, write_video
from phm_dask.files.videos import clips_of
from tests.filming import film, played

UNEVEN = np.cumsum([1, 1, 7, 2] * 25).tolist()
OPEN_GOP = {"x264-params": "keyint=12:bframes=3:b-adapt=0:open-gop=1:scenecut=0"}
VIDEOS = {
    "b-frames.mp4": {},
    "open-gop.mp4": {"options": OPEN_GOP},
    "refreshing.mp4": {"options": {"x264-params": "keyint=12:intra-refresh=1"}},
    "uneven.mp4": {"times": UNEVEN},
    "trimmed.mp4": {"times": range(-17, 83)},
    "fragments.mp4": {"muxing": {"movflags": "frag_keyframe+empty_moov"}},
    "hevc.mov": {"codec": "libx265"},
    "uneven.mkv": {"times": UNEVEN},
    "live.webm": {"codec": "libvpx", "muxing": {"live": "1"}},
    "vp9.webm": {"codec": "libvpx-vp9", "options": {"deadline": "realtime"}},
    "h264.avi": {},
    "mpeg4.avi": {"codec": "mpeg4"},
    "dropped.avi": {"codec": "mjpeg", "times": UNEVEN},
    "open-gop.ts": {"options": OPEN_GOP},
    "mpeg2.mpg": {"codec": "mpeg2video"},
    "raw.h264": {},
    "flash.flv": {},
    "windows.wmv": {"codec": "wmv2"},
}


@pytest.mark.parametrize("name", VIDEOS)
def test_clips_give_exact_frames(tmp_path, name):
    video = film(tmp_path / name, **VIDEOS[name])
    index, expected = index_video(video), played(video)
    assert index.problem is None and len(index.packets) == len(expected) > 80
    for every in (1, 7):
        clips = clips_of(index, every)
        assert len(clips) > 1 or every > 1
        assert np.array_equal([f for clip in clips for f in clip.frames()], expected[::every])
    for number in (50, 51, 13, 11, 70, len(expected) - 1, 0):
        assert np.array_equal(read_rgb(frame_name(video, number)), expected[number])
    with pytest.raises(PhmError, match="has no frame 500"):
        read_rgb(frame_name(video, 500))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_clip_does_not_read_the_video_before_it(tmp_path, monkeypatch, name):
    last, read = clips_of(index_video(film(tmp_path / name, 200)))[-1], []
    packets = containers._packets
    monkeypatch.setattr(containers, "_packets", lambda s: (read.append(1) or p for p in packets(s)))
    assert len(list(last.frames())) <= len(read) < 60


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_phone_s_rotation_is_applied(tmp_path, degrees):
    video = film(tmp_path / "a.mp4", 3, prepare=lambda s: s.set_display_rotation(degrees))
    shown = np.rot90(played(video)[1], degrees // 90)
    assert np.array_equal(read_rgb(frame_name(video, 1)), shown)
    assert image_shape(frame_name(video, 1)) == shown.shape[:2]
    player = cv2.VideoCapture(video)
    assert np.abs(player.read()[1].astype(int) - read_rgb(frame_name(video, 0))).max() < 10
    player.release()


def test_a_mirrored_video_is_shown_mirrored(tmp_path):
    video = film(tmp_path / "a.mp4", 2, prepare=lambda s: s.set_display_rotation(0, hflip=True))
    assert np.array_equal(read_rgb(frame_name(video, 1)), played(video)[1][:, ::-1])


def test_sound_that_outlasts_the_pictures_is_no_damage(tmp_path):
    def add_sound(stream):
        sound = stream.container.add_stream("aac", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 24000), np.float32), "fltp", "mono")
        silence.sample_rate, silence.pts = 8000, 0
        stream.container.mux(sound.encode(silence) + sound.encode())

    for name in ("a.mkv", "a.mp4", "a.flv"):
        index = index_video(film(tmp_path / name, 20, prepare=add_sound))
        assert (len(index.packets), index.problem) == (20, None)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.flv"])
def test_a_cut_between_two_packets_is_named(tmp_path, name):
    video = film(tmp_path / name, muxing={"movflags": "faststart"} if name == "a.mp4" else None)
    expected = played(video)
    with av.open(video) as container:
        end = [packet.pos for packet in container.demux()][63]
    Path(video).write_bytes(Path(video).read_bytes()[:end])
    index = index_video(video)
    assert f"{name} is cut short" in index.problem
    frames = [frame for clip in clips_of(index) for frame in clip.frames()]
    assert len(frames) > 55 and np.array_equal(frames, expected[: len(frames)])


def test_frames_that_the_demuxer_passes_over_are_named(tmp_path):
    video = film(tmp_path / "a.mkv", muxing={"cluster_time_limit": "1000"})
    with av.open(video) as container:
        start = [packet.pos for packet in container.demux()][30] - 8
    with open(video, "r+b") as file:
        file.seek(start)
        file.write(bytes(100))
    assert "a.mkv is damaged" in index_video(video).problem


@pytest.mark.parametrize("text", ["", "no video", "ffconcat version 1.0\nfile other.mp4\n"])
def test_other_files_and_playlists_are_refused(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    film("other.mp4", 2)
    Path("a.mp4").write_text(text)
    with pytest.raises(PhmError, match=r"a\.mp4: it is not a video"):
        index_video(str(tmp_path / "a.mp4"))


@pytest.mark.parametrize("video", ["/a/b.MP4", "s3://a/b.mkv", "https://a/b.mp4?id=1"])
def test_a_frame_s_name_splits_again(video):
    assert split_frame(frame_name(video, 1234567)) == (video, 1234567)
    assert split_frame("/a/frame_000001") == ("/a/frame_000001", None)


def test_folders_hold_videos_but_overlays_and_live_photos_are_none(tmp_path):
    for name in ("a.MP4", "b.heic", "b.mov", "c.mov", "a.MP4.overlay.mp4"):
        (tmp_path / name).touch()
    assert [Path(file).name for file in list_sources(tmp_path)] == ["a.MP4", "b.heic", "c.mov"]
    assert [Path(file).name for file in list_sources(tmp_path / "*.MP4")] == ["a.MP4"]
    assert [Path(file).name for file in list_images(tmp_path)] == ["b.heic"]


def test_pictures_with_odd_sides_and_uneven_times_make_a_video(tmp_path):
    path, times = str(tmp_path / "a.mp4"), [2.0, 2.04, 2.5]
    write_video(path, [(t, np.full((31, 45, 3), 200, np.uint8)) for t in times], 0.25, "a note")
    index = index_video(path)
    assert index.shape == (32, 46) and index.seconds == pytest.approx([0, 0.04, 0.5])
    assert comment_of(path) == "a note" and index.problem is None


def test_a_title_in_a_legacy_encoding_does_not_stop_the_reading(tmp_path):
    def entitle(stream):
        stream.container.metadata["title"] = "cafX"

    path = Path(film(tmp_path / "clip.avi", 3, "mpeg4", prepare=entitle))
    path.write_bytes(path.read_bytes().replace(b"cafX", "café".encode("latin-1")))
    assert read_rgb(frame_name(str(path), 2)).shape == (48, 64, 3)
