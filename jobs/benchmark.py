"""Measure speed and memory, and print each row as Markdown. Use a quiet Linux machine.

    python jobs/benchmark.py --models FOLDER --yolo NETWORKS    every part
    python jobs/benchmark.py training workers --sets ships      some parts, on some sets

training   seconds and peak memory on one core, after a small job has loaded the libraries
yolo       `predict` beside the network of YOLO26n-OBB on OpenVINO, on one core
workers    training again, on a cluster of two workers that has already started
stages     where the time of `predict` goes
peers      beside dlib's HOG detector and OpenCV's SIFT, on the aircraft
scenes     on repetitive and textured scenes
features   every feature through Python, the command and a cluster

The first four run on --sets, from the data under PHM_DATA. jobs/accuracy.py shares --models.
`yolo` needs `pip install openvino`, and the networks that jobs/export_yolo.py writes. `peers`
includes dlib if it is installed.
"""

import argparse
import json
import os
import platform
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from benchmarks.features import FEATURES, time_features
from benchmarks.inputs import TIMED, Inputs, job_parser
from benchmarks.measuring import Cost, Row, in_fresh_process, print_rows
from benchmarks.peers import compare
from benchmarks.speed import beside_yolo
from benchmarks.training import on_one_core, on_two_workers, trained
from export_yolo import SIDES, network_file

_TITLES = {
    "training": "Training on one core",
    "yolo": "Beside the network of YOLO26n-OBB on OpenVINO, on one core",
    "workers": "Training on a cluster that has already started",
    "stages": "Milliseconds an image, by stage",
    "peers": "Classic peers",
    "scenes": "Scenes",
    "features": "Features",
}
_SIZES = ["small", "large"]


def parse_arguments() -> argparse.Namespace:
    parser = job_parser(__doc__)
    parser.add_argument("parts", nargs="*", default=list(_TITLES))
    parser.add_argument("--sets", nargs="+", choices=TIMED, default=TIMED)
    parser.add_argument("--yolo", type=Path, metavar="NETWORKS", help="their folder")
    parser.add_argument("--repeats", type=int, default=3, help="passes over the images")
    parser.add_argument("--batch", type=int, default=1000, help="images in the large detection job")
    parser.add_argument("--features", nargs="+", choices=FEATURES, default=list(FEATURES))
    parser.add_argument("--sizes", nargs="+", choices=_SIZES, default=_SIZES)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save the figures")
    options = parser.parse_intermixed_args()
    if unknown := set(options.parts) - set(_TITLES):
        parser.error(f"there is no part named {unknown.pop()}")
    exported = options.yolo and all(network_file(options.yolo, side).exists() for side in SIDES)
    if "yolo" in options.parts and not (exported and find_spec("openvino")):
        parser.error("the part yolo needs openvino, and --yolo with the folder of export_yolo.py")
    return options


def run(part: str, inputs: Inputs, options: argparse.Namespace) -> list[Row]:
    """Print a part's table, and return its rows."""
    rows: Iterator[Row]
    match part:
        case "training":
            rows = on_one_core(inputs, options.sets)
        case "yolo":
            rows = beside_yolo(inputs, options.sets, options.yolo, options.repeats)
        case "workers":
            alone = {name: trained(inputs, name) for name in options.sets}
            return in_fresh_process(_workers, inputs, alone, one_core=False)
        case "stages":
            for name in options.sets:
                trained(inputs, name)
            rows = (in_fresh_process(_stages, inputs, name) for name in options.sets)
        case "peers":
            rows = compare(inputs, options.repeats)
        case "scenes":
            trained(inputs, "aircraft")
            return in_fresh_process(_scenes, inputs, options.repeats)
        case _:
            trained(inputs, "aircraft")
            rows = time_features(inputs, options.features, options.sizes, options.batch)
    return print_rows(_TITLES[part], rows)


# These run in other processes. This one imports no library, so as not to add to their memory.
def _workers(inputs: Inputs, alone: dict[str, Cost]) -> list[Row]:
    return print_rows(_TITLES["workers"], on_two_workers(inputs, alone))


def _stages(inputs: Inputs, name: str) -> Row:
    from benchmarks.stages import time_stages

    return time_stages(inputs, name)


def _scenes(inputs: Inputs, repeats: int) -> list[Row]:
    from benchmarks.scenes import time_scenes

    return print_rows(_TITLES["scenes"], time_scenes(inputs, repeats))


def main() -> None:
    options, tables = parse_arguments(), {}
    print(f"Python {platform.python_version()} on {platform.machine()}, {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Inputs.of(options, Path(scratch))
        for part in options.parts:
            tables[part] = run(part, inputs, options)
            if options.json:
                options.json.write_text(json.dumps(tables, indent=1))


if __name__ == "__main__":
    main()
