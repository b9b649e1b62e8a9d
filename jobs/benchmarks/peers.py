"""Us and the peers on the same decoded images, each in a fresh process on one core."""

import sys
import time
from importlib.util import find_spec
from statistics import fmean, median
from typing import Any

from export_yolo import export

from benchmarks.inputs import Inputs, megabytes, train_detector
from benchmarks.measuring import Cost, Stopwatch, in_fresh_process, peak_mib

OURS, YOLO, DLIB, SIFT = "phm_dask", "YOLO11n-OBB", "dlib, 10° steps", "OpenCV SIFT alone"
_SLOW = 1.0  # seconds; an image that takes longer is timed once


def compare(inputs: Inputs, yolo: str | None, repeats: int) -> dict[str, list[dict[str, Any]]]:
    training = {OURS: in_fresh_process(train_detector, inputs)}
    models = {OURS: inputs.model}
    if yolo is None and find_spec("ultralytics"):
        yolo = str(inputs.scratch / "yolo11n-obb.onnx")
        in_fresh_process(export, inputs.scratch / "yolo11n-obb.onnx")
    if yolo and find_spec("onnxruntime"):
        models[YOLO] = yolo
    else:
        print("Left out YOLO: it needs onnxruntime, and --yolo or ultralytics", file=sys.stderr)
    if find_spec("dlib"):
        models[DLIB] = str(inputs.scratch / "dlib")
        training[DLIB] = in_fresh_process(_train_dlib, inputs)
    else:
        print("Left out dlib: it is not installed", file=sys.stderr)

    totals, stages = [], []
    for name in (*models, SIFT):
        times, figures = in_fresh_process(_measure, name, models.get(name), inputs, repeats)
        total, fit = times.pop("total"), training.get(name)
        totals.append(
            {
                "detector": name,
                "ms an image": total,
                "× our time": total / totals[0]["ms an image"] if totals else 1.0,
                **figures,
                "training s": fit and fit.seconds,
                "training MiB": fit and fit.peak_mib,
                "model MB": megabytes(models[name]) if name in models else None,
            }
        )
        times["the rest"] = total - sum(times.values())
        stages += [
            {"detector": name, "stage": stage, "ms": ms, "%": round(100 * ms / total)}
            for stage, ms in times.items()
        ]
    return {"Peers": totals, "Stages": stages}


def _train_dlib(inputs: Inputs) -> Cost:
    from benchmarks.dlib_peer import train

    (inputs.scratch / "dlib").mkdir()
    start = time.perf_counter()
    train(inputs.dataset("train"), str(inputs.scratch / "dlib"))
    return Cost(time.perf_counter() - start, peak_mib())


def _contender(name: str, model: Any, inputs: Inputs) -> Any:
    """Import only this one, so that its memory is its own."""
    if name == OURS:
        from benchmarks.own_detector import OwnDetector

        return OwnDetector(model)
    if name == YOLO:
        from benchmarks.yolo_peer import Yolo

        return Yolo(model)
    if name == DLIB:
        from benchmarks.dlib_peer import DlibSweep

        return DlibSweep(model, inputs.dataset("train").labels)
    from benchmarks.sift_peer import Sift

    return Sift()


def _measure(name: str, model: Any, inputs: Inputs, repeats: int) -> tuple[dict, dict]:
    """Return each stage's milliseconds, as the mean of the images' medians, and other figures."""
    from phm_dask.files.images import read_rgb

    contender, dataset = _contender(name, model, inputs), inputs.dataset("test")
    contender(read_rgb(dataset.images[0].image), Stopwatch())
    runs: list[list[dict[str, float]]] = [[] for _ in dataset]
    for _ in range(repeats):  # whole passes, so that no image finds its own data in the caches
        for item, own in zip(dataset, runs, strict=True):
            if not own or own[0]["total"] < _SLOW:
                rgb, watch = read_rgb(item.image), Stopwatch()
                with watch("total"):
                    contender(rgb, watch)
                own.append(watch.seconds)
    stages = list(dict.fromkeys(stage for own in runs for stage in own[0]))
    times = {s: 1000 * fmean(median(run[s] for run in own) for own in runs) for s in stages}
    figures = {"peak MiB": peak_mib()}
    return times, figures | (_accuracy(contender, dataset) if contender.finds_objects else {})


def _accuracy(contender: Any, dataset: Any) -> dict[str, float]:
    """AP needs the weak candidates too, so it has a pass of its own."""
    import pandas as pd

    from phm_dask import evaluate
    from phm_dask.files.images import read_rgb

    tables = [
        contender(read_rgb(item.image), Stopwatch(), everything=True)
        .to_pandas()
        .assign(image=item.image)
        for item in dataset
    ]
    mean = evaluate(pd.concat(tables), dataset).figures["oriented"]["mean"]
    return {"AP50": mean["ap50"], "AP75": mean["ap75"]}
