"""One thread per task for OpenCV, BLAS and OpenMP. Dask supplies the parallelism."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache

import cv2
from threadpoolctl import ThreadpoolController

# The limits belong to the process, so the first holder sets them and the last one lifts them.
_lock = threading.Lock()
_restore = ExitStack()
_holders = 0


@lru_cache(maxsize=1)
def _libraries(modules: int) -> ThreadpoolController:
    """Finding them takes as long as a small image does, and only an import can add one."""
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit the libraries that are loaded now. Safe to nest, and to enter from many threads."""
    global _holders
    with _lock:
        if _holders == 0:
            _restore.callback(cv2.setNumThreads, cv2.getNumThreads())
            _restore.enter_context(_libraries(len(sys.modules)).limit(limits=1))
            cv2.setNumThreads(1)
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _restore.close()
