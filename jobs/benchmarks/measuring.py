"""Fresh processes on one core, and tables of what they showed."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

Row = dict[str, Any]
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)


class Cost(NamedTuple):
    seconds: float
    peak_mib: float


def peak_mib() -> float:
    """Return this process's own peak. That of `getrusage` would start at its parent's."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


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
    """Call a function where nothing else has used memory."""
    context = multiprocessing.get_context("spawn")
    with _children_on(one_core), ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *arguments).result()


def run_phm(*arguments: Any) -> Cost:
    """Time a whole command on one core, start-up included.

    Linux starts its peak memory at the caller's, so the caller itself must stay small.
    """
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


def print_table(title: str, rows: Sequence[Row]) -> None:
    """Print rows as Markdown, ready for the docs."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    cells = [columns, ["---"] * len(columns), *([_cell(r.get(c)) for c in columns] for r in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    print(f"\n## {title}\n")
    for line in cells:
        print("|", " | ".join(map(str.ljust, line, widths, strict=True)), "|", flush=True)


def print_rows(title: str, rows: Iterable[Row], digits: str = ".3g") -> list[Row]:
    """Print each row as Markdown as soon as it comes. The first one names the columns."""
    printed: list[Row] = []
    print(f"\n## {title}\n", flush=True)
    for row in rows:
        if not printed:
            rules = ("---" if isinstance(value, str) else "--:" for value in row.values())
            print(f"| {' | '.join(row)} |\n|{'|'.join(rules)}|")
        printed.append(row)
        print("|", " | ".join(_cell(row.get(name), digits) for name in printed[0]), "|", flush=True)
    return printed


def _cell(value: Any, digits: str = ".3g") -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:{digits}}"
    return "" if value is None else str(value)
