"""The training and test sets that the jobs measure on, by name."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks import generated
from benchmarks.inputs import SETS
from phm_dask import Dataset, load_dataset
from phm_dask.data.dataset import LabelledImage, Objects
from phm_dask.data.image import NamedArray
from phm_dask.files.images import read_grey, read_rgb
from phm_dask.geometry.boxes import axis_aligned, scaled, sizes

Split = tuple[Dataset, Dataset]
# These only change the test images, and so share another experiment's model.
SHARED_MODELS = dict.fromkeys(("another-sensor", "grey", "cast"), "aircraft")
_LONG_SCREWS = ["type_001", "type_002", "type_003"]
_CAST = np.diag([1.25, 0.95, 0.6])  # tungsten light under a daylight white balance
_SCENE = 2560


def experiments(data: Path, scratch: Path) -> dict[str, Callable[[], Split]]:
    """Return functions that give a training and a test set. Generated images go in ``scratch``."""

    def read(folder: str, train: str = "train") -> Split:
        return load_dataset(data / folder / f"{train}.csv"), load_dataset(
            data / folder / "test.csv"
        )

    def written(name: str, write: Callable[[Path], object]) -> Split:
        if not (scratch / name).exists():
            write(scratch / name)
        return load_dataset(scratch / name / "train.csv"), load_dataset(scratch / name / "test.csv")

    def tested_on(change: Callable[[Dataset], Dataset]) -> Split:
        train, test = read("aircraft")
        return train, change(test)

    def alternate(keep: float) -> Split:
        train, rng = read("aircraft")[0], np.random.default_rng(0)
        return _relabelled(train[::2], lambda o: o[rng.random(len(o)) < keep]), train[1::2]

    def mixed() -> Split:
        (oriented, test), (upright, _) = read("aircraft"), read("aircraft", "train-upright")
        return Dataset(oriented.images[::2] + upright.images[1::2]), test

    def copies() -> Split:
        train, test = read("aircraft", "train-13")
        return load_dataset(generated.write_shifted_copies(scratch / "copies", train)), test

    def screws(labels: list[str], upright: bool = False) -> Split:
        train, test = (
            _relabelled(part, lambda o: o[np.isin(o.labels, labels)]) for part in read("screws")
        )
        if upright:
            train = _relabelled(train, lambda o: replace(o, boxes=axis_aligned(o.boxes)))
        return train, test

    def one_sweet() -> Split:
        train, test = read("sweets")
        return _one_of_each(train), test

    return {
        **{name: partial(read, name) for name in SETS},
        "another-sensor": lambda: tested_on(_as_another_sensor),
        "grey": lambda: tested_on(partial(_recoloured, matrix=np.array([[0.299, 0.587, 0.114]]))),
        "cast": lambda: tested_on(partial(_recoloured, matrix=_CAST)),
        "alternate": lambda: alternate(1.0),
        "half-labelled": lambda: alternate(0.5),
        "upright": lambda: read("aircraft", "train-upright"),
        "mixed": mixed,
        "thirteen": lambda: read("aircraft", "train-13"),
        "copies": copies,
        "screws": lambda: read("screws"),
        "long-screws": lambda: screws(_LONG_SCREWS, upright=True),
        "one-screw": lambda: screws(["type_003"]),
        "one-nut": lambda: screws(["type_007"]),
        "hues": lambda: written("hues", generated.write_hues),
        "board": lambda: written("board", generated.write_boards),
        "one-sweet": one_sweet,
    }


def _relabelled(dataset: Dataset, change: Callable[[Objects], Objects]) -> Dataset:
    return Dataset(tuple(LabelledImage(item.image, change(item.objects)) for item in dataset))


def _one_of_each(dataset: Dataset) -> Dataset:
    """Of each class's photos of one object, keep the one whose box is most elongated.

    There the object lies nearest to an axis, so its axis-aligned box holds the least background.
    """

    def elongation(item: LabelledImage) -> float:
        return float(sizes(item.objects.boxes)[0] / item.objects.boxes[0, 2:4].min())

    alone = sorted((item for item in dataset if len(item.objects) == 1), key=elongation)
    return Dataset(tuple({item.objects.labels[0]: item for item in alone}.values()))


def _recoloured(dataset: Dataset, matrix: np.ndarray) -> Dataset:
    pictures = (cv2.transform(read_rgb(item.image), matrix) for item in dataset)
    pairs = zip(dataset, pictures, strict=True)
    return Dataset(tuple(replace(i, image=NamedArray(str(i.image), p)) for i, p in pairs))


def _as_another_sensor(dataset: Dataset) -> Dataset:
    """Shrink grey images to 0.7, add haze and noise, and lay them out in scenes of 2560 px."""
    rng, scenes, side = np.random.default_rng(0), [], _SCENE // 3
    for first in range(0, len(dataset), 9):
        scene, parts = np.zeros((_SCENE, _SCENE), np.uint8), []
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
        scenes.append(
            LabelledImage(NamedArray(f"scene-{first}", scene), Objects.concatenate(parts))
        )
    return Dataset(tuple(scenes))
