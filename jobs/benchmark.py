"""Measure speed and memory, and print the tables as Markdown. Use a quiet Linux machine.

    python jobs/benchmark.py peers --yolo yolo11n-obb.onnx    against YOLO, dlib and SIFT
    python jobs/benchmark.py scenes                           on repetitive and textured scenes
    python jobs/benchmark.py features                         through Python, command and cluster

The peers are optional: install onnxruntime and dlib for theirs. Without --yolo, an untrained
network is exported if ultralytics is installed; see jobs/export_yolo.py. The data defaults to the
aircraft and graz folders under PHM_DATA.
"""

import argparse
import json
import os
import platform
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.features import FEATURES, time_features
from benchmarks.inputs import Inputs, train_detector
from benchmarks.measuring import in_fresh_process, print_table
from benchmarks.peers import compare

_DATA = {
    "train": "aircraft/train.csv",
    "test": "aircraft/test.csv",
    "weak_train": "graz/train",
    "weak_test": "graz/test",
}
_PARTS, _SIZES = ["peers", "scenes", "features"], ["small", "large"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(_PARTS)}; by default all")
    for name, path in _DATA.items():
        default = os.path.join(os.environ.get("PHM_DATA", "."), path)
        parser.add_argument(f"--{name.replace('_', '-')}", default=default, metavar="DATA")
    parser.add_argument(
        "--yolo", metavar="ONNX", help="a YOLO11n-OBB export; if trained, it gets an AP"
    )
    parser.add_argument("--repeats", type=int, default=5, help="passes over the images")
    parser.add_argument("--limit", type=int, help="use at most this many images of each data set")
    parser.add_argument("--batch", type=int, default=1000, help="images in the large detection job")
    parser.add_argument("--features", nargs="+", choices=FEATURES, default=list(FEATURES))
    parser.add_argument("--sizes", nargs="+", choices=_SIZES, default=_SIZES)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save the figures")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(_PARTS):
        parser.error(f"there is no part named {unknown.pop()}")
    return options


def _scenes(inputs: Inputs, repeats: int) -> list[dict[str, Any]]:
    from benchmarks.scenes import time_scenes  # heavy, and this process must stay small

    return time_scenes(inputs, repeats)


def main() -> None:
    options, tables = parse_arguments(), {}
    print(f"Python {platform.python_version()} on {platform.machine()}, {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as scratch:
        data = {name: getattr(options, name) for name in _DATA}
        inputs = Inputs(**data, scratch=Path(scratch), limit=options.limit, batch=options.batch)
        in_fresh_process(train_detector, inputs)  # this also fills the cache of compiled kernels
        for part in options.parts or _PARTS:
            if part == "peers":
                new = compare(inputs, options.yolo, options.repeats)
            elif part == "scenes":
                new = {"Scenes": in_fresh_process(_scenes, inputs, options.repeats)}
            else:
                new = {"Features": time_features(inputs, options.features, options.sizes)}
            for title, rows in new.items():
                print_table(title, rows)
            tables |= new
            if options.json:
                options.json.write_text(json.dumps(tables, indent=1))


if __name__ == "__main__":
    main()
