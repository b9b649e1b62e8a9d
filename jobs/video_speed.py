"""Compare detecting in a video with decoding and `predict`, and watch memory, on one core.

    python jobs/video_speed.py                            use a quiet machine
    python jobs/video_speed.py --frames 200 --long 400    a quick try

The video is generated. The model is a small stored one, unless --model names another.
"""

import argparse
import tempfile
import time
from pathlib import Path

import av
import numpy as np
from benchmarks.measuring import in_fresh_process, print_table, run_phm

import phm_dask

STORED = Path(__file__).parents[1] / "tests/stored/format-1"
TABLES = ("parquet", "csv")
KEY_FRAME_STEP = 60


def film(path: Path, count: int, size: tuple[int, int]) -> None:
    """Pan over generated scenes. One stretch is encoded, and its packets are repeated."""
    from phm_dask.files.images import read_rgb

    (width, height), scene = size, read_rgb(STORED / "scenes/single-000.png")
    ground = np.pad(scene, ((0, height), (0, width + KEY_FRAME_STEP), (0, 0)), "symmetric")
    stretch = path.with_suffix(".stretch.mp4")
    with av.open(stretch, "w") as container:
        stream = container.add_stream("libx264", 30, width=width, height=height)
        for left in range(KEY_FRAME_STEP):
            picture = np.ascontiguousarray(ground[:height, left : left + width])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    with av.open(stretch) as source, av.open(path, "w") as container:
        stream = container.add_stream_from_template(source.streams[0])
        for repeat in range(-(-count // KEY_FRAME_STEP)):
            source.seek(0)
            shift = repeat * source.streams[0].duration
            for packet in (packet for packet in source.demux() if packet.size):
                packet.pts, packet.dts, packet.stream = (
                    packet.pts + shift,
                    packet.dts + shift,
                    stream,
                )
                container.mux(packet)


def compare(model: str, video: Path, warm_up: Path, rounds: int) -> list[dict]:
    """Time a plain loop and each job by turns, after a first run that loads the libraries."""
    detector = phm_dask.load_model(model)

    def loop(path: Path) -> int:
        with av.open(path) as container:
            container.streams.video[0].codec_context.thread_count = 1
            converter = av.video.reformatter.VideoReformatter()
            frames = (converter.reformat(f, format="rgb24") for f in container.decode(video=0))
            return len([len(detector.predict(frame.to_ndarray())) for frame in frames])

    def job(path: Path, table: str) -> int:
        return detector.detect_to(path, path.with_name(f"{time.time_ns()}.{table}")).frames

    ways = {"decoding and predict": loop}
    ways |= {f"detect_to {table}": lambda path, t=table: job(path, t) for table in TABLES}
    best = dict.fromkeys(ways, np.inf)
    for path in [warm_up, *[video] * rounds]:
        for name, way in ways.items():
            start = time.perf_counter()
            frames = way(path)
            if path == video:
                best[name] = min(best[name], 1000 * (time.perf_counter() - start) / frames)
    plain = best["decoding and predict"]
    return [{"way": name, "ms a frame": ms, "ratio": ms / plain} for name, ms in best.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default=str(STORED / "default.zarr"))
    parser.add_argument("--size", type=int, nargs=2, default=(320, 240), metavar=("W", "H"))
    parser.add_argument("--frames", type=int, default=1000, help="of the timed video")
    parser.add_argument("--long", type=int, default=10_000, help="frames for memory; 0 skips it")
    parser.add_argument("--rounds", type=int, default=2, help="of which the best counts")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        videos = {n: Path(folder, f"{n}.mp4") for n in (1, given.frames, given.long) if n}
        for count, path in videos.items():
            in_fresh_process(film, path, count, given.size)
        rows = in_fresh_process(compare, given.model, videos[given.frames], videos[1], given.rounds)
        print_table("Time, on one core", rows)
        if not given.long:
            return
        rows = []
        for table in TABLES:
            for count in (given.frames, given.long):
                out = Path(folder, f"memory-{count}.{table}")
                cost = run_phm("detect", given.model, videos[count], "-o", out)
                rows.append(
                    {"table": table, "frames": count, "s": cost.seconds, "MiB": cost.peak_mib}
                )
        print_table("The whole command, and its peak memory", rows)


if __name__ == "__main__":
    main()
