"""Us and the classic peers on the decoded aircraft, each in a fresh process on one core."""

import sys
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from statistics import fmean, median
from typing import Any

import phm_dask
from benchmarks.inputs import Inputs
from benchmarks.measuring import Cost, Row, in_fresh_process, peak_mib
from benchmarks.training import trained

OURS, DLIB, SIFT = "phm_dask", "dlib's HOG, in 10° steps", "OpenCV's SIFT extraction alone"
_SLOW = 1.0  # seconds; an image that takes longer is timed once


def compare(inputs: Inputs, repeats: int) -> Iterator[Row]:
    training, ours = {OURS: trained(inputs, "aircraft"), SIFT: None}, None
    if find_spec("dlib"):
        training[DLIB] = in_fresh_process(_train_dlib, inputs)
    else:
        print("Left out dlib: it is not installed", file=sys.stderr)
    for name, cost in training.items():
        milliseconds, peak, ap50 = in_fresh_process(_measure, name, inputs, repeats)
        ours = ours or milliseconds
        yield {
            "detector": name,
            "ms an image": milliseconds,
            "× our time": milliseconds / ours,
            "peak MiB": peak,
            "AP50": ap50,
            "training s": cost and cost.seconds,
            "training MiB": cost and cost.peak_mib,
        }


def _train_dlib(inputs: Inputs) -> Cost:
    from benchmarks.dlib_peer import train

    start = time.perf_counter()
    train(inputs.dataset("train"), str(inputs.scratch))
    return Cost(time.perf_counter() - start, peak_mib())


def _contender(name: str, inputs: Inputs) -> Callable[..., Any]:
    """Import only this one, so that its memory is its own."""
    if name == OURS:
        return phm_dask.load_model(inputs.model("aircraft")).predict
    if name == DLIB:
        from benchmarks.dlib_peer import DlibSweep

        return DlibSweep(str(inputs.scratch), inputs.dataset("train").labels).predict
    import cv2

    sift = cv2.SIFT_create(enable_precise_upscale=True)  # what a textbook Pair Hough model pays
    return lambda rgb: sift.detectAndCompute(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), None)


def _measure(name: str, inputs: Inputs, repeats: int) -> tuple[float, float, float | None]:
    """Return the mean of the images' median milliseconds, the peak MiB, and AP50."""
    from phm_dask.files.images import read_rgb

    predict, dataset = _contender(name, inputs), inputs.dataset("test")
    predict(read_rgb(dataset[0].image))
    runs: list[list[float]] = [[] for _ in dataset]
    for _ in range(repeats):  # whole passes, so that no image finds its own data in the caches
        for item, own in zip(dataset, runs, strict=True):
            if not own or own[0] < _SLOW:
                rgb, start = read_rgb(item.image), time.perf_counter()
                predict(rgb)
                own.append(time.perf_counter() - start)
    cost = 1000 * fmean(map(median, runs)), peak_mib()
    if name == SIFT:
        return *cost, None
    from benchmarks.scoring import evaluate_peer

    # AP needs the weak candidates too, so it has a pass of its own.
    evaluation = evaluate_peer(lambda rgb: predict(rgb, min_score=0), dataset)
    return *cost, evaluation.figures["oriented"]["mean"]["ap50"]
