"""Zip archives that stay open, so that each one's directory is read once and not for every file."""

import os
from functools import lru_cache

import fsspec
from fsspec.implementations.zip import ZipFileSystem


def archive_system(outer: fsspec.AbstractFileSystem, archive: str) -> fsspec.AbstractFileSystem:
    """Return the files in an archive, which lies in the ``outer`` file system."""
    return _opened(outer, archive, outer.ukey(archive), os.getpid())


@lru_cache(maxsize=16)
def _opened(
    outer: fsspec.AbstractFileSystem, archive: str, version: str, process: int
) -> fsspec.AbstractFileSystem:
    """A changed archive is opened anew, and a forked process must not share the file's position."""
    system = ZipFileSystem(outer.open(archive, "rb", block_size=2**20))
    system.ls("")  # threads would race to fill the listing
    return system
