"""Finding out before long work, and not after it, that its output cannot or must not be written."""

import os
import tempfile
import uuid
from collections.abc import Iterable
from contextlib import suppress

from phm_dask.errors import PhmError
from phm_dask.files import paths, stores

_ALIASES = {"s3a": "s3", "gcs": "gs", "abfss": "abfs", "az": "abfs", "ssh": "sftp"}


def require_writable(path: str) -> None:
    """Try a throwaway file where the output, or the first folder made for it, would go."""
    with paths.naming(path, "write"):
        if paths.is_url(path):
            probe = paths.join(paths.parent(path), f".draft-{uuid.uuid4().hex}")
            system, inner = stores.prepared(probe)
            system.pipe_file(inner, b"")
            with suppress(OSError):  # some buckets take files, and never give them up
                stores.remove_file(probe)
            return
        folder = os.path.dirname(os.path.realpath(path))
        while not os.path.exists(folder):
            if folder == os.path.dirname(folder):
                raise OSError(f"there is no drive {folder}")
            folder = os.path.dirname(folder)
        tempfile.TemporaryFile(dir=folder).close()


def refuse_inputs(path: str, inputs: Iterable[str]) -> None:
    """Raise if an output is one of the command's inputs or holds one, under any name or link."""
    if not paths.exists(path):
        return
    below = () if paths.is_url(path) else stores.names_below(path)
    files = {_identity(file) for file in (path, *(paths.join(path, name) for name in below))}
    files.discard(None)
    for source in inputs:
        if is_within(source, path) if paths.is_url(path) else _identity(source) in files:
            verb = "holds" if paths.is_folder(path) else "is"
            problem = f"{path} {verb} this command's input {source}; write somewhere else"
            raise PhmError(paths.redact(problem))


def is_within(path: str, folder: str) -> bool:
    """Tell whether a path is a folder or lies below it, whether or not they exist."""
    return _plain(path).startswith(_plain(folder))


def _plain(path: str) -> str:
    """Spell a path in one way, with a closing slash."""
    if not paths.is_url(path):
        return os.path.normcase(os.path.realpath(path)).replace("\\", "/").rstrip("/") + "/"
    chain, _, rest = paths.redact(path).partition("://")
    scheme = chain.rpartition("::")[2]  # without a cache in front
    return f"{_ALIASES.get(scheme, scheme)}://{rest.strip('/')}/"


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError, ValueError:
        return None
    return status.st_dev, status.st_ino
