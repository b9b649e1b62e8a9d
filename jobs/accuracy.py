"""Measure the detector, with default settings, on the aircraft and screws under PHM_DATA.

python jobs/accuracy.py                  every row
python jobs/accuracy.py screws upright   some rows
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from phm_dask import Dataset, PairHoughDetector, evaluate, load_dataset
from phm_dask.data.dataset import LabelledImage, Objects
from phm_dask.evaluation.tables import cell
from phm_dask.files.images import read_grey, write_picture
from phm_dask.geometry.boxes import axis_aligned, scaled
from phm_dask.graphs.threads import one_thread

LONG_SCREWS = ["type_001", "type_002", "type_003"]
SCENE = 2560


def relabelled(dataset: Dataset, change: Callable[[Objects], Objects]) -> Dataset:
    return Dataset(tuple(LabelledImage(item.image, change(item.objects)) for item in dataset))


def only(dataset: Dataset, labels: list[str]) -> Dataset:
    return relabelled(dataset, lambda objects: objects[np.isin(objects.labels, labels)])


def as_another_sensor(dataset: Dataset, folder: Path) -> Dataset:
    """Shrink the images to 0.7, add haze and noise, and lay them out in scenes of 2560 px."""
    rng, scenes, side = np.random.default_rng(0), [], SCENE // 3
    for first in range(0, len(dataset), 9):
        scene, parts = np.zeros((SCENE, SCENE), np.uint8), []
        for place, item in enumerate(dataset.images[first : first + 9]):
            small = cv2.resize(
                read_grey(item.image), None, fx=0.7, fy=0.7, interpolation=cv2.INTER_AREA
            )
            hazy = 110 + 90 * (small[:side, :side] / 255) ** 0.7
            top, left = side * np.array(divmod(place, 3))
            spot = scene[top : top + hazy.shape[0], left : left + hazy.shape[1]]
            spot[:] = hazy + rng.normal(0, 2, hazy.shape)
            boxes = scaled(item.objects.boxes, 0.7)
            moved = replace(item.objects, boxes=boxes + np.array([left, top, 0, 0, 0]))
            parts.append(moved[boxes[:, :2].max(axis=1) < side])
        scene[scene == 0] = 170
        write_picture(folder / f"{first}.png", scene)
        scenes.append(LabelledImage(str(folder / f"{first}.png"), Objects.concatenate(parts)))
    return Dataset(tuple(scenes))


def experiments(data: Path, scratch: Path) -> dict[str, Callable[[], tuple[Dataset, ...]]]:
    """Return, by name, a training set and its test sets."""

    def read(*names: str) -> tuple[Dataset, ...]:
        return tuple(load_dataset(data / f"{name}.csv") for name in names)

    def aircraft() -> tuple[Dataset, ...]:
        train, test = read("aircraft/train", "aircraft/test")
        return train, test, as_another_sensor(test, scratch)

    def alternate(keep: float) -> tuple[Dataset, ...]:
        images, rng = read("aircraft/train")[0].images, np.random.default_rng(0)
        train = relabelled(Dataset(images[::2]), lambda o: o[rng.random(len(o)) < keep])
        return train, Dataset(images[1::2])

    def screws(labels: list[str], upright: bool) -> tuple[Dataset, ...]:
        train, test = (only(part, labels) for part in read("screws/train", "screws/test"))
        if upright:
            train = relabelled(train, lambda o: replace(o, boxes=axis_aligned(o.boxes)))
        return train, test

    return {
        "aircraft": aircraft,
        "alternate": lambda: alternate(1.0),
        "half-labelled": lambda: alternate(0.5),
        "upright": lambda: read("aircraft/train-upright", "aircraft/test"),
        "thirteen": lambda: read("aircraft/train-13", "aircraft/test"),
        "screws": lambda: read("screws/train", "screws/test"),
        "long-screws": lambda: screws(LONG_SCREWS, upright=True),
        "one-screw": lambda: screws(["type_003"], upright=False),
        "one-nut": lambda: screws(["type_007"], upright=False),
    }


def milliseconds(detector: PairHoughDetector, dataset: Dataset) -> float:
    images = [read_grey(item.image) for item in dataset]
    with one_thread():
        start = time.process_time()
        for image in images:
            detector.predict(image)
    return 1000 * (time.process_time() - start) / len(images)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| row | AP50 | AP75 | F1 | within 15° | training CPU s | CPU ms an image |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        known = experiments(Path(os.environ["PHM_DATA"]), Path(scratch))
        for name in options.rows or known:
            (train, *tests), start = known[name](), time.process_time()
            detector = PairHoughDetector(random_state=options.seed).fit(train)
            seconds = time.process_time() - start
            for test, note in zip(tests, ("", ", another sensor"), strict=False):
                figures = evaluate(detector, test).figures
                boxes = [figures["oriented"]["mean"][key] for key in ("ap50", "ap75", "f1")]
                headings = figures["headings"]["mean"]["within_15"]
                row = *boxes, headings, seconds, milliseconds(detector, test)
                print(f"| {name}{note} | {' | '.join(map(cell, row))} |", flush=True)


if __name__ == "__main__":
    main()
