"""The parts of `graphs.cluster` that need ``distributed``, which is slow to import."""

import logging
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.util import find_spec
from multiprocessing import resource_tracker

import cv2
import dask
from distributed import Client, KilledWorker, LocalCluster, WorkerPlugin, as_completed, futures_of
from distributed.comm import CommClosedError
from distributed.worker import Worker
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from phm_dask import __version__
from phm_dask.errors import PhmError
from phm_dask.features.extractors import Extractor, register_extractor, registered_extractors
from phm_dask.files.paths import redact
from phm_dask.graphs import tls

LOOPBACK = "127.0.0.1"
_SCRIPT = "__mp_main__"  # what a new process calls the script that it imports
# A terminal sends Ctrl-C to the workers too. They leave it to the client, which then stops them.
_IGNORE_INTERRUPTS = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"
# Dask tells glibc to give freed memory back at once, so each large temporary array would fault its
# pages in again. These are the limits that glibc reaches by itself in an ordinary process.
_KEEP_FREED_MEMORY = {
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**26,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
}
# Only the dashboard reads Dask's profiles, and sampling them takes the GIL from the tasks.
_NO_PROFILES = {"distributed.worker.profile.enabled": False}


class OneThread(WorkerPlugin):
    """Keeps OpenCV and BLAS to one thread per task, also on workers that join later."""

    name = "phm-one-thread"
    idempotent = True

    def setup(self, worker: Worker) -> None:
        import scipy.linalg  # noqa: F401  (its own BLAS can be limited only once it is loaded)

        cv2.setNumThreads(1)
        threadpool_limits(1)


class UserExtractor(WorkerPlugin):
    """Registers an extractor on the workers, as the user did here."""

    def __init__(self, extractor_name: str, extractor: Extractor) -> None:
        self.name = f"phm-extractor-{extractor_name}"
        self.arguments = (extractor_name, extractor)

    def setup(self, worker: Worker) -> None:
        register_extractor(*self.arguments)


def prepare_workers(client: Client) -> None:
    tls.isolate_cluster(client)
    client.register_plugin(OneThread())
    for name, extractor in registered_extractors().items():
        client.register_plugin(UserExtractor(name, extractor))


@contextmanager
def connected(workers: int | None, scheduler: str | None) -> Iterator[Client]:
    """Start worker processes on this machine, or connect to a running scheduler."""
    with ExitStack() as stack:
        address = scheduler or stack.enter_context(_local_cluster(workers))
        try:
            if scheduler:  # try first, for a default client that fails to connect stays the default
                Client(scheduler, set_as_default=False).close()
            client = stack.enter_context(Client(address))
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            reason = redact(f"cannot connect to the Dask scheduler at {address}: {error}")
            raise PhmError(reason.splitlines()[0]) from None
        _check_releases(client)
        if not client.nthreads():
            logging.getLogger("phm_dask").info("Waiting for workers to join the cluster")
        yield client


@contextmanager
def explaining_losses() -> Iterator[None]:
    """Say in one line why a computation was lost."""
    try:
        yield
    except KilledWorker as error:
        raise PhmError(
            f"workers died {error.allowed_failures + 1} times on one task, most likely for lack "
            "of memory: give each more, or set a smaller tiles.size"
        ) from None
    except CancelledError, CommClosedError:
        raise PhmError("the connection to the cluster was lost; run the job again") from None


def _check_releases(client: Client) -> None:
    def release() -> str | None:  # nested, so that it travels by value to workers that lack us
        return import_module("phm_dask").__version__ if find_spec("phm_dask") else None

    for worker, theirs in client.run(release, on_error="ignore").items():
        if theirs != __version__:
            found = f"phm_dask {theirs}" if theirs else "no phm_dask"
            raise PhmError(f"the worker {worker} has {found}: install {__version__} on all of them")


@contextmanager
def _local_cluster(workers: int | None) -> Iterator[LocalCluster]:
    if _is_worker_starting():
        os._exit(1)  # quietly: the script's own process says why, once
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_KEEP_FREED_MEMORY | _NO_PROFILES))
        with _holding_interrupts():
            try:
                local = LocalCluster(
                    n_workers=workers,
                    threads_per_worker=1,
                    host=LOOPBACK,
                    dashboard_address=f"{LOOPBACK}:0",
                    worker_dashboard_address=f"{LOOPBACK}:0",
                    scheduler_kwargs={"dashboard": False},
                    preload=[_IGNORE_INTERRUPTS],
                    silence_logs=logging.CRITICAL,  # the client reports a task's error
                )
            except RuntimeError:
                raise PhmError(
                    "the workers could not start; each one imports your script, so put its work "
                    'under `if __name__ == "__main__":`'
                ) from None
            stack.enter_context(local)
        yield local


def _is_worker_starting() -> bool:
    """Tell whether this call comes from a script's top level, as a new process imports it."""
    frames = (frame for frame, _ in traceback.walk_stack(None))
    return any(f.f_locals is f.f_globals and f.f_globals.get("__name__") == _SCRIPT for f in frames)


@contextmanager
def _holding_interrupts() -> Iterator[None]:
    """Put Ctrl-C off until the block ends. Processes that start in it never hear one."""
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return
    resource_tracker.ensure_running()  # its first start would lift the mask
    heard: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: heard.append(number))
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGINT, handler)
        if heard:
            signal.raise_signal(signal.SIGINT)


def follow(collections: Sequence[object], bar: tqdm) -> None:
    """Wait for futures or persisted collections, and count their finished partitions."""
    results = futures_of(collections)
    bar.total = len(results)
    for result in as_completed(results):
        if result.status != "finished":
            return  # whoever needs it will raise its error
        bar.update()
