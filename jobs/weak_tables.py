"""Measure the accuracy of learning from image labels, and print the tables of docs/weak.md.

    python jobs/weak_tables.py                      everything: about half an hour on one core
    python jobs/weak_tables.py defaults joined      some of the tables

The data is the caltech and graz folders under PHM_DATA. Test boxes are used only for scoring, and
to cut out the objects that are pasted into clutter.
"""

import argparse
import itertools
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from benchmarks.measuring import print_table

from phm_dask import Dataset, HighOrderClassifier, cluster, evaluate, load_dataset
from phm_dask.data.dataset import LabelledImage
from phm_dask.features.pyramid import resized
from phm_dask.files.images import read_grey, write_picture
from phm_dask.geometry.boxes import Boxes, scaled
from phm_dask.geometry.rotation import rotate
from phm_dask.seeds import generator

PAPER = Path(__file__).resolve().parents[1] / "conf" / "high-order-paper.yaml"
ORDERS = {f"order {n}": {"order": n, "combined": False} for n in (1, 2, 3)} | {"combined": {}}
PAPER_CHANGES: dict[str, dict[str, Any]] = {
    "none": {},
    "weak.order=1": {"weak": {"order": 1}},
    "weak.order=2": {"weak": {"order": 2}},
    "weak.compensate=true": {"weak": {"compensate": True}},
    "weak.window_power=1": {"weak": {"window_power": 1}},
    "weak.normalisation=cosine": {"weak": {"normalisation": "cosine"}},
    "features.extractor=dog": {"features": {"extractor": "dog"}},
    "search.min_size=80 search.max_size=900": {"search": {"min_size": 80, "max_size": 900}},
}
Rows = Iterator[dict[str, Any]]
Altered = tuple[np.ndarray, Boxes]


def rescaled(grey: np.ndarray, boxes: Boxes, rng: np.random.Generator) -> Altered:
    zoom = 2 ** rng.uniform(-1, 1)
    return resized(grey, zoom), scaled(boxes, zoom)


def rotated(grey: np.ndarray, boxes: Boxes, rng: np.random.Generator) -> Altered:
    return rotate(grey, boxes, rng.uniform(0, 360))


def pasted(photos: list[str], grey: np.ndarray, boxes: Boxes, rng: np.random.Generator) -> Altered:
    """Cut out the object with a twentieth around it, and paste it anywhere at 0.5 to 1.4 times."""
    photo = resized(read_grey(photos[rng.integers(len(photos))]), 4 / 3)
    if not len(boxes):
        return photo, boxes
    low = np.maximum(boxes[0, :2] - 0.55 * boxes[0, 2:4], 0).astype(int)
    high = (boxes[0, :2] + 0.55 * boxes[0, 2:4]).astype(int)
    crop = grey[low[1] : high[1], low[0] : high[0]]
    zoom = min(2 ** rng.uniform(-1, 0.5), *np.subtract(photo.shape, 1) / crop.shape)
    crop = resized(crop, zoom)
    y, x = rng.integers(np.subtract(photo.shape, crop.shape) + 1)
    photo[y : y + crop.shape[0], x : x + crop.shape[1]] = crop
    return photo, scaled(boxes - [*low, 0, 0, 0], zoom) + np.array([x, y, 0, 0, 0])


def altered(
    dataset: Dataset, change: Callable[..., Altered], folder: Path, seed: int = 0
) -> Dataset:
    items = []
    for index, item in enumerate(dataset):
        grey, boxes = change(read_grey(item.image), item.objects.boxes, generator(seed, index))
        items.append(
            LabelledImage(str(folder / f"{index}.bmp"), replace(item.objects, boxes=boxes))
        )
        write_picture(items[-1].image, grey)
    return Dataset(tuple(items))


@dataclass(frozen=True)
class Bench:
    data: Path
    tests: dict[str, Dataset]  # Caltech's test images, plain and altered
    rotated_train: Dataset
    every: int  # the comparisons take one test image in this many
    seeds: int

    def fit(self, name: str = "caltech", **settings: Any) -> HighOrderClassifier:
        return HighOrderClassifier(**settings).fit(self.data / name / "train")

    def compare(self, model: HighOrderClassifier) -> dict[str, str]:
        """Return "accuracy / AP" on each kind of test image."""
        tests = self.tests.items()
        return {name: both_figures(model, test[:: self.every]) for name, test in tests}


def both_figures(model: HighOrderClassifier, test: Dataset) -> str:
    figures = evaluate(model, test).figures
    accuracy = figures["categorisation"]["mean"]["accuracy_vs_background"]
    return f"{accuracy:.1f} / {figures['upright']['mean']['ap50']:.1f}"


def defaults(bench: Bench) -> Rows:
    """Default settings, on all test images"""
    results: dict[str, list[dict[str, float]]] = {}
    for seed in range(bench.seeds):
        caltech, graz = (bench.fit(name, random_state=seed) for name in ("caltech", "graz"))
        plain, clutter = (evaluate(caltech, bench.tests[n]).figures for n in ("plain", "clutter"))
        of_graz = evaluate(graz, bench.data / "graz" / "test").figures
        for name, figures, key in (
            ("Caltech, AP", plain["upright"], "ap50"),
            ("Caltech in clutter, AP", clutter["upright"], "ap50"),
            ("Caltech, accuracy", plain["categorisation"], "accuracy_vs_background"),
            ("Graz, accuracy", of_graz["categorisation"], "accuracy_vs_background"),
        ):
            rows = {**figures["classes"], "mean": figures["mean"]}
            results.setdefault(name, []).append({label: row[key] for label, row in rows.items()})
    for name, runs in results.items():
        for label in runs[0]:
            by_seed = {f"seed {seed}": f"{run[label]:.1f}" for seed, run in enumerate(runs)}
            yield {"figure": name, "class": label, **by_seed}


def orders(bench: Bench) -> Rows:
    """Accuracy of the kernel alone / localisation AP"""
    for invariance, name in itertools.product(("translation", "scale"), ORDERS):
        weak = ORDERS[name] | {"invariance": invariance, "colour": 0}
        weak["classify_by_windows"] = False
        yield {"invariance": invariance, "kernel": name, **bench.compare(bench.fit(weak=weak))}


def variants(bench: Bench) -> Rows:
    """Accuracy and localisation AP, on all test images"""
    plain = load_dataset(bench.data / "caltech" / "train")
    for name, model, train, images in (
        ("default", HighOrderClassifier(), bench.rotated_train, "rotated"),
        (
            "weak.windows=integral",
            HighOrderClassifier(weak={"windows": "integral"}),
            plain,
            "plain",
        ),
        ("conf/high-order-paper.yaml", HighOrderClassifier(config=PAPER), plain, "plain"),
    ):
        figures = evaluate(model.fit(train), bench.tests[images]).figures
        ap = {**figures["upright"]["classes"], "mean": figures["upright"]["mean"]}
        yield {
            "settings": name,
            "images": images,
            "accuracy": f"{figures['categorisation']['mean']['accuracy_vs_background']:.1f}",
            **{f"AP, {label}": f"{row['ap50']:.1f}" for label, row in ap.items()},
        }


def published(bench: Bench) -> Rows:
    """Accuracy / localisation AP of the paper's preset, with one change"""
    train = load_dataset(bench.data / "caltech" / "train")[:: bench.every]
    for name, changes in PAPER_CHANGES.items():
        model = HighOrderClassifier(config=PAPER, **changes).fit(train)
        yield {"change": name, "plain": both_figures(model, bench.tests["plain"][:: bench.every])}


def joined(bench: Bench) -> Rows:
    """AP of oriented boxes on motorbikes, among all test images"""
    train = load_dataset(bench.data / "caltech" / "train")
    weak = HighOrderClassifier().fit(train, labels=["motorbike"])
    for name, model in {
        "--weak": weak,
        "--weak --then-detector": weak.then_detector(train),
    }.items():
        scored = {kind: evaluate(model, bench.tests[kind]).figures for kind in ("plain", "rotated")}
        cells = {kind: f"{f['oriented']['mean']['ap50']:.1f}" for kind, f in scored.items()}
        yield {"training": name, **cells}


TABLES = {table.__name__: table for table in (defaults, orders, variants, published, joined)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}; by default all")
    parser.add_argument("--data", type=Path, default=os.environ.get("PHM_DATA", "."))
    parser.add_argument(
        "--every", type=int, default=3, help="orders and published use 1 image in N"
    )
    parser.add_argument("--seeds", type=int, default=3, help="of the default settings")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--scheduler", help="its workers must share this machine's TMPDIR")
    options = parser.parse_args()
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"there is no table named {unknown.pop()}")

    tests = {"plain": load_dataset(options.data / "caltech" / "test.csv")}
    photos = [i.image for i in load_dataset(options.data / "graz" / "test") if not len(i.objects)]
    changes = {"rescaled": rescaled, "rotated": rotated, "clutter": partial(pasted, photos)}
    with tempfile.TemporaryDirectory() as folder, cluster(options.workers, options.scheduler):
        for name, change in changes.items():
            tests[name] = altered(tests["plain"], change, Path(folder, name))
        train = altered(
            load_dataset(options.data / "caltech" / "train"), rotated, Path(folder, "train"), seed=1
        )
        bench = Bench(options.data, tests, train, options.every, options.seeds)
        for name in options.tables or TABLES:
            print_table(TABLES[name].__doc__, list(TABLES[name](bench)))


if __name__ == "__main__":
    main()
