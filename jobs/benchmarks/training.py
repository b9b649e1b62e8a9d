"""Training each model once, and what that costs on one core and on two workers."""

import json
import time
from collections.abc import Iterator, Sequence

import phm_dask
from benchmarks.inputs import TIMED, Inputs
from benchmarks.measuring import Cost, Row, in_fresh_process, peak_mib

_WORKERS = 2
_WARM_UP_EFFORT = 0.01


def trained(inputs: Inputs, name: str) -> Cost:
    """Make sure that ``inputs.model(name)`` exists, and return what it cost on one core."""
    record = inputs.model(name).with_suffix(".json")  # written last, so it marks a whole model
    if not (record.exists() and inputs.model(name).exists()):
        record.write_text(json.dumps(in_fresh_process(_train, inputs, name)._asdict()))
    return Cost(**json.loads(record.read_text()))


def on_one_core(inputs: Inputs, names: Sequence[str]) -> Iterator[Row]:
    for name in names:
        seconds, peak = trained(inputs, name)
        files = (file for file in inputs.model(name).rglob("*") if file.is_file())
        size = sum(file.stat().st_size for file in files) / 1e6
        yield {"set": name, "seconds": seconds, "peak MiB": peak, "model MB": size}


def on_two_workers(inputs: Inputs, alone: dict[str, Cost]) -> Iterator[Row]:
    """Train again, on a cluster that has started and has run a small job."""
    with phm_dask.cluster(_WORKERS):
        _warm_up(inputs)
        for name, cost in alone.items():
            train, start = inputs.experiment(name)[0], time.perf_counter()
            inputs.detector().fit(train)
            seconds = time.perf_counter() - start
            yield {
                "set": name,
                "one core, s": cost.seconds,
                "two workers, s": seconds,
                "times as fast": cost.seconds / seconds,
            }


def _train(inputs: Inputs, name: str) -> Cost:
    train = inputs.experiment(name)[0]
    if name in TIMED:  # for the others, it is not worth its seconds
        _warm_up(inputs)
    start = time.perf_counter()
    detector = inputs.detector().fit(train)
    cost = Cost(time.perf_counter() - start, peak_mib())
    detector.save(inputs.model(name), overwrite=True)
    return cost


def _warm_up(inputs: Inputs) -> None:
    """Import the libraries, and load or compile the kernels."""
    from phm_dask.demo.scenes import Scenery, write_scenes

    table = write_scenes(inputs.scratch / "warm-up", 2, Scenery(kinds=["key"]))
    quick = {"ranking": {"effort": _WARM_UP_EFFORT}, "training": {"augment": False}}
    phm_dask.PairHoughDetector(**quick).fit(table)
