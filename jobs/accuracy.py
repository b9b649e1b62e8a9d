"""Measure the detector's accuracy with default settings, and print each row as Markdown.

    python jobs/accuracy.py --models FOLDER              every row
    python jobs/accuracy.py --models FOLDER ships hues   some rows

aircraft ships courts drone-cars blood-cells sweets screws    the sets under PHM_DATA
another-sensor grey cast      the aircraft model on changed test images
alternate half-labelled       alternate aircraft images, with all or half of their labels
upright mixed                 aircraft with axis-aligned labels in all or half of the images
thirteen copies               13 aircraft, and ten shifted copies of their images
long-screws one-screw one-nut some classes of the screws
hues                          generated classes that differ only in hue
board one-sweet               one photo of a generated circuit board, or of each sweet;
                              SIFT matching with RANSAC has a row beside ours

"Best F1" has one threshold for all classes. "Estimate" is training's own held-out AP50, and
"caution" tells whether training warned that it may not hold. jobs/benchmark.py shares --models.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from benchmarks.experiments import SHARED_MODELS, experiments
from benchmarks.inputs import Inputs, job_parser
from benchmarks.measuring import Row, print_rows
from benchmarks.scoring import accuracy, evaluate_peer
from benchmarks.sift_peer import SiftMatcher
from benchmarks.training import trained

from phm_dask import Dataset, PairHoughDetector, evaluate, load_model
from phm_dask.files.images import read_image
from phm_dask.graphs.threads import one_thread

_BESIDE_SIFT = ("board", "one-sweet")
_GEOMETRIES = {"one-nut": "oriented"}  # its labels are oriented, though nearly all at angle 0
_WITH_HEADINGS = ("alternate", "half-labelled", "screws", "one-screw", "hues", "board")
_TIMED_IMAGES = 12  # jobs/benchmark.py measures speed with more care


def measure(inputs: Inputs, name: str) -> Iterator[Row]:
    model = SHARED_MODELS.get(name, name)
    cost, (train, test) = trained(inputs, model), inputs.experiment(name)
    detector = load_model(inputs.model(model))
    yield {
        "row": name,
        **accuracy(evaluate(detector, test), name in _WITH_HEADINGS, _GEOMETRIES.get(name)),
        "estimate": _estimate(detector),
        "caution": "yes" if "caution" in detector.summary() else "no",
        "training s": cost.seconds,
        "ms an image": _milliseconds(detector.predict, test),
    }
    if name in _BESIDE_SIFT:
        predict = SiftMatcher(train).predict
        yield {
            "row": f"{name}, by SIFT and RANSAC",
            **accuracy(evaluate_peer(predict, test), name in _WITH_HEADINGS),
            "ms an image": _milliseconds(predict, test),
        }


def _estimate(detector: PairHoughDetector) -> float | None:
    quality = detector.model_.quality
    return 100 * quality.mean_average_precision if quality and quality.objects.any() else None


def _milliseconds(predict: Callable[[np.ndarray], object], dataset: Dataset) -> float:
    some = dataset[:: -(-len(dataset) // _TIMED_IMAGES)]
    images = [read_image(item.image).pixels for item in some]
    with one_thread():
        start = time.process_time()
        for image in images:
            predict(image)
    return 1000 * (time.process_time() - start) / len(images)


def main() -> None:
    parser = job_parser(__doc__)
    parser.add_argument("rows", nargs="*")
    options = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Inputs.of(options, Path(scratch))
        known = experiments(inputs.data, inputs.scratch)
        if unknown := set(options.rows) - set(known):
            parser.error(f"there is no row named {unknown.pop()}")
        rows = (row for name in options.rows or known for row in measure(inputs, name))
        print_rows("Accuracy", rows, digits=".1f")


if __name__ == "__main__":
    main()
