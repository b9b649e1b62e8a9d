"""Where graphs run: on threads here, on worker processes here, or on a running cluster.

Graphs never ask which. They call `compute` and `persist`, which use the active Dask client or
configured scheduler if there is one, and threads otherwise.
"""

import dataclasses
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from numbers import Integral
from typing import Any

import dask
import dask.threaded
from dask.base import get_scheduler, unpack_collections
from dask.delayed import Delayed, delayed
from tqdm.auto import tqdm
from tqdm.dask import TqdmCallback
lazy from dask.bag import Bag, from_sequence
lazy from distributed import Client, secede

from phm_dask.errors import PhmError
from phm_dask.graphs.threads import one_thread
lazy from phm_dask.graphs.remote import connected, explaining_losses, follow, prepare_workers

_FEWEST_TASKS = 32  # so that a small job still spreads over the workers
# A model in a graph is meant: it is one value, sent once.
_LARGE_GRAPHS = {"distributed.admin.large-graph-warning-threshold": "1GB"}
_BAR = {
    "delay": 0.5,
    "disable": None,  # unless on a terminal or in a notebook
    "leave": False,
    "smoothing": 0,  # tasks differ in length, so the time left comes from the whole run
    "bar_format": "{l_bar}{bar}| {elapsed}<{remaining}",
}


@contextmanager
def cluster(workers: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Run the graphs inside on ``workers`` local processes, or on the cluster at ``scheduler``.

    With neither, nothing is started. Local clusters listen on loopback only. A ``tls://`` address
    uses Dask's own settings under ``distributed.comm.tls``.
    """
    if not isinstance(workers, Integral | None):
        raise PhmError(f"workers must be a whole number, not {type(workers).__name__}")
    if not isinstance(scheduler, str | None):
        raise PhmError(f"scheduler must be an address, not {type(scheduler).__name__}")
    if workers is not None and scheduler:
        raise PhmError("give either a number of local workers or a scheduler's address, not both")
    if workers is not None and workers < 1:
        raise PhmError(f"the number of workers must be at least 1, not {workers}")
    if workers is None and not scheduler:
        yield
        return
    with connected(workers, scheduler):
        yield


def active_client() -> Client | None:
    """Return the client that `dask.compute` would use."""
    if "distributed" not in sys.modules:
        return None
    return getattr(get_scheduler(), "__self__", None)


def compute(*collections: Any, title: str = "") -> tuple[Any, ...]:
    """Like `dask.compute`, with a progress bar."""
    client = active_client()
    if client is None:
        with _locally(title):
            return dask.compute(*collections)
    return _on_cluster(client, collections, title, gather=True)


def persist(*collections: Any, title: str = "") -> tuple[Any, ...]:
    """Like `dask.persist`, with a progress bar. The results stay on the workers."""
    client = active_client()
    if client is None:
        with _locally(title):
            return dask.persist(*collections)
    return _on_cluster(client, collections, title, gather=False)


def in_background[T](function: Callable[..., T], parts: Bag, *arguments: Any) -> Callable[[], T]:
    """Start one long task on a persisted bag's items. Return a function that waits for its result.

    Other graphs run meanwhile, unless the user has chosen a local scheduler.
    """
    task = delayed(_seceding)(
        function, parts.to_delayed(optimize_graph=False), *map(shared, arguments)
    )
    if client := active_client():
        with dask.config.set(_LARGE_GRAPHS):
            task = client.persist(task, priority=1)
    elif dask.config.get("scheduler", None):
        (task,) = persist(task)  # at once, so that the bag's memory is freed
    else:
        pool = ThreadPoolExecutor(1)
        future = pool.submit(one_thread()(task.compute), scheduler=dask.get, callbacks=[])
        pool.shutdown(wait=False)
        return future.result
    return lambda: compute(task)[0]


def _seceding[T](function: Callable[..., T], partitions: list[list[Any]], *arguments: Any) -> T:
    """Let the worker go on with short tasks, whose data it may hold."""
    if "distributed" in sys.modules:
        with suppress(ValueError):  # this thread is not a worker's
            secede()
    return function([item for items in partitions for item in items], *arguments)


def shared(value: object) -> Delayed:
    """Make a large value one node of a graph, so that it reaches each worker once."""
    return delayed(_without_caches(value), name=f"shared-{uuid.uuid4().hex}", traverse=False)


def bag_of(items: Sequence[object], per_task: int = 8, fewest_tasks: int = _FEWEST_TASKS) -> Bag:
    """Cut items into partitions that depend on their number alone, never on the cluster."""
    bag = from_sequence(items, partition_size=partition_size(len(items), per_task, fewest_tasks))
    # Equal paths can name changed files, so a cluster must not take this for a bag that it holds.
    return bag.map_partitions(lambda part, _: part, uuid.uuid4().hex)


def partition_size(count: int, most: int, fewest_tasks: int = _FEWEST_TASKS) -> int:
    return max(1, min(most, count // fewest_tasks))


@contextmanager
def _locally(title: str) -> Iterator[None]:
    # Left to themselves, bags would start processes. The name "threads" would import distributed.
    scheduler = dask.config.get("scheduler", None) or dask.threaded.get
    with dask.config.set(scheduler=scheduler), one_thread(), TqdmCallback(desc=title, **_BAR):
        yield


def _on_cluster(client: Client, collections: tuple, title: str, gather: bool) -> tuple[Any, ...]:
    graphs, repack = unpack_collections(*collections)
    with explaining_losses(), dask.config.set(_LARGE_GRAPHS), tqdm(desc=title, **_BAR) as bar:
        prepare_workers(client)
        started = (client.compute if gather else client.persist)(graphs) if graphs else []
        if gather or not bar.disable:  # interrupted while it waits, `gather` logs a traceback
            follow(started, bar)
        return repack(client.gather(started) if gather else started)


def _without_caches(value: object) -> object:
    """Copy a tree of dataclasses, sharing its arrays and dropping its cached properties."""
    if type(value) is tuple:
        return tuple(_without_caches(item) for item in value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = [field.name for field in dataclasses.fields(value) if field.init]
        return type(value)(**{name: _without_caches(getattr(value, name)) for name in names})
    return value
