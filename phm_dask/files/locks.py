"""One writer at a time for an output, across threads, processes and machines.

A lock is a hidden file beside the output, created exclusively: by a conditional write on stores
that have one. Its holder renews it, so that the lock of a killed job can be told and taken over.
Lock libraries do not serve here, because they need a local disk or leave their files behind.
"""

import hashlib
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

lazy import psutil

from phm_dask.errors import PhmError
from phm_dask.files import paths, stores

PREFIX = ".phm-lock-"
_RENEWAL = 10.0  # seconds
_PATIENCE = 3 * _RENEWAL  # a lock that stays the same for this long has no holder
_PAUSE = 0.05  # between looks, and for a rival's write to land where writes are unconditional


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Wait for other writers of ``path``, or raise if one of them takes long."""
    real = path if paths.is_url(path) else os.path.realpath(path)
    name = hashlib.sha256(os.fsencode(paths.name(real).casefold())).hexdigest()[:12]
    lock, released = paths.join(paths.parent(real), PREFIX + name), threading.Event()
    with paths.naming(path, "write"):
        if not _acquire(lock):
            raise PhmError(f"another job is writing {paths.redact(path)}")
    renewer = threading.Thread(target=_renew, args=(lock, released), daemon=True)
    try:
        renewer.start()
        yield
    finally:
        released.set()
        renewer.join()
        with suppress(Exception):  # some buckets take files, and never give them up
            stores.remove_file(lock)


def _acquire(lock: str) -> bool:
    first, deadline = None, time.monotonic() + _PATIENCE
    while True:
        holder = _read(lock)
        first = holder if first is None else first
        runs, is_late = _runs_here(holder), time.monotonic() > deadline
        is_abandoned = runs is False or (runs is None and is_late and holder == first)
        if holder is None or is_abandoned:
            if _claim(lock, exclusively=holder is None):
                return True
        elif is_late:
            return False
        time.sleep(_PAUSE)


def _claim(lock: str, exclusively: bool) -> bool:
    claim = _new_claim()
    system, inner = stores.prepared(lock)
    try:
        if exclusively and not paths.is_url(lock):
            with open(lock, "xb", buffering=0) as file, suppress(OSError):  # even on a full disk
                file.write(claim)
            return True
        system.pipe_file(inner, claim, mode="create" if exclusively else "overwrite")
    except FileExistsError:
        return False
    except OSError:
        if not paths.is_url(lock) or not exclusively:
            raise
        return _read(lock) is None and _claim(lock, False)  # the store has no conditional writes
    time.sleep(_PAUSE)
    return _read(lock) == claim


def _renew(lock: str, released: threading.Event) -> None:
    while not released.wait(_RENEWAL):
        with suppress(Exception):  # the next one may get through
            system, inner = stores.fresh(lock)
            system.pipe_file(inner, _new_claim())


def _new_claim() -> bytes:
    return f"{_machine()} {os.getpid()} {time.time()} {uuid.uuid4().hex}".encode()


def _machine() -> str:
    return hashlib.sha256(socket.gethostname().encode()).hexdigest()[:12]


def _read(lock: str) -> bytes | None:
    system, inner = stores.fresh(lock)
    try:
        return system.cat_file(inner)
    except FileNotFoundError:
        return None


def _runs_here(claim: bytes | None) -> bool | None:
    """Tell whether a claim's process still runs, or return None where that cannot be seen."""
    words = (claim or b"").split()
    if len(words) != 4 or words[0].decode() != _machine():
        return None
    try:
        process = psutil.Process(int(words[1]))
        is_older = process.create_time() < float(words[2]) + 1  # numbers are used again
        return is_older and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
