"""Running the command line and servers in tests. Everything listens on loopback."""

import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from phm_dask.cli import run

ROOT = Path(__file__).parents[1]
LOOPBACK = "127.0.0.1"
# A script, and the command line, in a process that knows the tiny model.
_RUN = """import runpy, sys, tests.tiny
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")"""
PYTHON = [sys.executable, "-c", _RUN]
PHM = [*PYTHON, ROOT / "phm_dask/__main__.py"]


def phm(*arguments):
    """Run a command in this process, and return its exit status."""
    with pytest.raises(SystemExit) as stopped:
        run([str(argument) for argument in arguments])
    return stopped.value.code or 0


@contextmanager
def started(*command, **options):
    """Run a process for the length of the block, and leave nothing of it behind."""
    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    with psutil.Popen([str(part) for part in command], env=env, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                for member in [process, *process.children(recursive=True)]:
                    member.kill()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


@contextmanager
def running_cluster(folder):
    """Start `dask scheduler` and two of `dask worker`, and yield the address."""
    from distributed import Client

    card = folder / "scheduler.json"
    shared = ["--scheduler-file", card, "--host", LOOPBACK, "--no-dashboard"]
    shared += ["--dashboard-address", f"{LOOPBACK}:0"]
    dask = [sys.executable, "-m", "dask"]
    with (
        open(folder / "cluster.log", "w") as log,
        started(*dask, "scheduler", "--port", 0, *shared, stderr=log),
        started(*dask, "worker", "--nworkers", 2, "--nthreads", 1, *shared, stderr=log),
    ):
        with Client(scheduler_file=card, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield address


def contents(folder):
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}
