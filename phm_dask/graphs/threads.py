"""One thread per task for OpenCV, BLAS and OpenMP. Dask supplies the parallelism."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import cv2
from threadpoolctl import threadpool_limits

# The limits belong to the process, so the first holder sets them and the last one lifts them.
_lock = threading.Lock()
_restore = ExitStack()
_holders = 0


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit the libraries that are loaded now. Safe to nest, and to enter from many threads."""
    global _holders
    with _lock:
        if _holders == 0:
            _restore.callback(cv2.setNumThreads, cv2.getNumThreads())
            _restore.enter_context(threadpool_limits(1))
            cv2.setNumThreads(1)
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _restore.close()
