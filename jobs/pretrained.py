"""Measure what a pretrained network adds, and print the tables of docs/pretrained.md.

    python jobs/pretrained.py                  every set under PHM_DATA: about 30 minutes
    python jobs/pretrained.py sweets graz      some sets
    python jobs/pretrained.py sweets --network timm/resnet18.a1_in1k

The network is a last stage, so one training gives both figures: "without" is the same model with
that stage taken off. Times are CPU time on one thread, and leave out importing PyTorch.
"""

import argparse
import copy
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import dask
import numpy as np
from benchmarks.experiments import experiments
from benchmarks.inputs import SETS
from benchmarks.measuring import Row, print_rows

from phm_dask import Dataset, HighOrderClassifier, PairHoughDetector, evaluate, load_dataset
from phm_dask.estimators.inputs import chosen_classes
from phm_dask.features.network import require_extra
from phm_dask.files.images import read_image
from phm_dask.graphs.threads import one_thread

DETECTORS, WEAK = ("voc", "inria", *SETS, "screws", "thirteen"), ("graz", "caltech")
_AS_PUBLISHED = ("voc", "inria", *WEAK)  # scored on the axis-aligned boxes around ours
_VOC_CLASSES = ["bicycle", "car", "horse", "tvmonitor"]
_TIMED_IMAGES = 25


def split(data: Path, name: str) -> tuple[Dataset, Dataset]:
    if name == "voc":
        lists = (data / f"voc2007/ImageSets/Main/{part}.txt" for part in ("trainval", "test"))
        return tuple(chosen_classes(load_dataset(each), _VOC_CLASSES) for each in lists)
    own = {
        "inria": ("inria-person/train.csv", "inria-person/test.csv"),
        "graz": ("graz/train", "graz/test"),
        "caltech": ("caltech/train", "caltech/test.csv"),
    }
    if name in own:
        return tuple(load_dataset(data / path) for path in own[name])
    return experiments(data, Path(tempfile.gettempdir()))[name]()


def measure(data: Path, name: str, network: bool | str, seed: int) -> Row:
    (train, test), weak, start = split(data, name), name in WEAK, time.process_time()
    kind = HighOrderClassifier if weak else PairHoughDetector
    fitted = kind(pretrained=network, random_state=seed).fit(train)
    seconds, gain, plain = (
        time.process_time() - start,
        fitted.model_.network_gain,
        copy.copy(fitted),
    )
    plain.model_ = replace(fitted.model_, **{"pretrained" if weak else "rescorer": None})
    before = _figures(plain, test, name)
    after = _figures(fitted, test, name) if gain.is_enough else before
    return {
        "set": name,
        **{
            f"{figure} {side}": figures[figure]
            for figure in before
            for side, figures in (("without", before), ("with", after))
        },
        "held out, without": 100 * gain.without,
        "held out, with": 100 * gain.with_network if gain.is_possible else None,
        "kept": "yes" if gain.is_enough else "no",
        "training s": seconds,
    }


def _figures(model: PairHoughDetector | HighOrderClassifier, test: Dataset, name: str) -> Row:
    figures = evaluate(model, test).figures
    boxes = figures.get("upright" if name in _AS_PUBLISHED else figures["geometry"])
    row = {"AP50": boxes["mean"]["ap50"] if boxes else None}
    if name not in WEAK:
        return row | {"AP75": boxes["mean"]["ap75"], "ms": _milliseconds(model.predict, test)}
    accuracy = figures["categorisation"]["mean"]["accuracy_vs_background"]
    return {"accuracy": accuracy} | row | {"ms": _milliseconds(model.scores, test)}


def _milliseconds(run: Callable[[np.ndarray], object], dataset: Dataset) -> float:
    images = [
        read_image(each.image).pixels for each in dataset[:: len(dataset) // _TIMED_IMAGES + 1]
    ]
    run(images[0])
    start = time.process_time()
    for image in images:
        run(image)
    return 1000 * (time.process_time() - start) / len(images)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sets", nargs="*", help=" ".join((*DETECTORS, *WEAK)))
    parser.add_argument("--network", default=True, help="a name on the hub, or a folder")
    parser.add_argument("--seed", type=int, default=0)
    options, data = parser.parse_args(), Path(os.environ.get("PHM_DATA", "."))
    if unknown := set(options.sets) - {*DETECTORS, *WEAK}:
        parser.error(f"there is no set named {unknown.pop()}")
    require_extra()
    with dask.config.set(scheduler="synchronous"), one_thread():
        for title, known in (("Detectors", DETECTORS), ("Weak models", WEAK)):
            if names := [name for name in options.sets or known if name in known]:
                rows = (measure(data, name, options.network, options.seed) for name in names)
                print_rows(title, rows, digits=".1f")


if __name__ == "__main__":
    main()
