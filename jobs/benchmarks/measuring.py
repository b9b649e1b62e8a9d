"""Fresh processes on one core, stopwatches, and tables of what they showed."""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)


class Cost(NamedTuple):
    seconds: float
    peak_mib: float


class Stopwatch:
    """Adds up the seconds of named stages: ``with watch("network"): ...``."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - start


def peak_mib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


@contextmanager
def _children_on(one_core: bool) -> Iterator[None]:
    """Children inherit the core from their first instruction, before any library counts cores."""
    cores = os.sched_getaffinity(0)
    os.environ.update(ONE_THREAD)
    if one_core:
        os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def in_fresh_process(function: Callable[..., Any], *arguments: Any, one_core: bool = True) -> Any:
    """Call a function where nothing else has used memory.

    Linux starts a child's peak at its parent's, so the caller itself must stay small.
    """
    context = multiprocessing.get_context("spawn")
    with _children_on(one_core), ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *arguments).result()


def run_phm(*arguments: Any) -> Cost:
    """Time a whole command on one core, start-up included."""
    command = [sys.executable, "-m", "phm_dask", *map(str, arguments)]
    with _children_on(one_core=True), tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=log, stderr=log) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            log.seek(0)
            raise RuntimeError(f"{' '.join(command)} failed:\n{log.read()}")
    return Cost(seconds, usage.ru_maxrss / 1024)


def print_table(title: str, rows: Sequence[dict[str, Any]]) -> None:
    """Print rows as Markdown, ready for the docs."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    cells = [columns, ["---"] * len(columns), *([_cell(r.get(c)) for c in columns] for r in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    print(f"\n## {title}\n")
    for line in cells:
        print("|", " | ".join(map(str.ljust, line, widths)), "|", flush=True)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return "" if value is None else str(value)
