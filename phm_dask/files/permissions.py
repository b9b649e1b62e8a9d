"""Finding out before long work, and not after it, that its output cannot be written."""

import os
import tempfile
import uuid
from contextlib import suppress

from phm_dask.files import paths


def require_writable(path: str) -> None:
    """Try a throwaway file where the output, or the first folder made for it, would go."""
    with paths.naming(path, "write"):
        if paths.is_url(path):
            system, probe = paths.filesystem(paths.join(paths.parent(path), f".{uuid.uuid4().hex}"))
            system.pipe_file(probe, b"")
            with suppress(OSError):  # some buckets take files, and never give them up
                system.rm_file(probe)
            return
        folder = os.path.dirname(os.path.realpath(path))
        while not os.path.exists(folder):
            folder = os.path.dirname(folder)
        tempfile.TemporaryFile(dir=folder).close()
