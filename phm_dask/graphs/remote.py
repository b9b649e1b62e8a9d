"""The parts of `graphs.cluster` that need ``distributed``, which is slow to import."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import cv2
from distributed import Client, KilledWorker, LocalCluster, WorkerPlugin, as_completed, futures_of
from distributed.comm import CommClosedError
from distributed.diagnostics.progressbar import TextProgressBar
from threadpoolctl import threadpool_limits

from phm_dask import __version__
from phm_dask.errors import PhmError
from phm_dask.features.extractors import Extractor, register_extractor, registered_extractors
from phm_dask.files.paths import redact

LOOPBACK = "127.0.0.1"
_MANY_RESULTS = 16
# A terminal sends Ctrl-C to the workers too. They leave it to the client, which then stops them.
_IGNORE_INTERRUPTS = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"


class OneThread(WorkerPlugin):
    """Keeps OpenCV and BLAS to one thread per task, also on workers that join later."""

    name = "phm-one-thread"
    idempotent = True

    def setup(self, worker: Any) -> None:
        import scipy.linalg  # noqa: F401  (its own BLAS can be limited only once it is loaded)

        cv2.setNumThreads(1)
        threadpool_limits(1)


class UserExtractor(WorkerPlugin):
    """Registers an extractor on the workers, as the user did here."""

    def __init__(self, extractor_name: str, extractor: Extractor) -> None:
        self.name = f"phm-extractor-{extractor_name}"
        self.arguments = (extractor_name, extractor)

    def setup(self, worker: Any) -> None:
        register_extractor(*self.arguments)


def prepare_workers(client: Client) -> None:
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
    except (CancelledError, CommClosedError):
        raise PhmError("the connection to the cluster was lost; run the job again") from None


def _check_releases(client: Client) -> None:
    def release() -> str | None:  # nested, so that it travels by value to workers that lack us
        return import_module("phm_dask").__version__ if find_spec("phm_dask") else None

    for worker, theirs in client.run(release, on_error="ignore").items():
        if theirs != __version__:
            found = f"phm_dask {theirs}" if theirs else "no phm_dask"
            raise PhmError(f"the worker {worker} has {found}: install {__version__} on all of them")


def _local_cluster(workers: int | None) -> LocalCluster:
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host=LOOPBACK,
        dashboard_address=f"{LOOPBACK}:0",
        worker_dashboard_address=f"{LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
        preload=[_IGNORE_INTERRUPTS],
        silence_logs=logging.CRITICAL,  # a task's error reaches the client, which reports it
    )


class _Progress(TextProgressBar):
    """Feeds the scheduler's count of finished tasks to our own bar, and blocks until the end."""

    def __init__(self, results: list, bar: Any) -> None:
        self.bar = bar
        super().__init__(results)

    def _draw_bar(self, remaining: int, all: int, **_: Any) -> None:
        self.bar.total = all
        self.bar.update(all - remaining - self.bar.n)

    def _draw_stop(self, **_: Any) -> None:
        pass


def follow(collections: Any, bar: Any) -> None:
    """Show the progress of futures or persisted collections, if anyone is watching."""
    if bar.disable:
        return
    results = futures_of(collections)
    if len(results) < _MANY_RESULTS:
        _Progress(results, bar)
        return
    bar.total = len(results)  # a better measure than all tasks, of which the trivial run first
    for result in as_completed(results):
        if result.status != "finished":
            return  # whoever needs it will raise its error
        bar.update()
