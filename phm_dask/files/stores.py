"""Changing files on any file system, by their exact names.

fsspec's own ``copy`` and ``rm`` take ``[``, ``*`` and ``?`` in a path for a glob, so they would
change other files than the named ones. Nothing here calls them.
"""

import os
import posixpath
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from fsspec import AbstractFileSystem

from phm_dask.files import paths

# Unlike object stores, these have real folders, show half-written files, and limit connections.
_SERVERS = ("ftp://", "sftp://", "ssh://")


def fresh(path: str) -> tuple[AbstractFileSystem, str]:
    """Return what `paths.filesystem` does, without any listing that it remembers."""
    system, inner = paths.filesystem(path)
    system.invalidate_cache()
    return system, inner


def prepared(path: str) -> tuple[AbstractFileSystem, str]:
    """Like `fresh`, and make the file's folder where the file system needs one."""
    system, inner = fresh(path)
    if not paths.is_url(path):
        os.makedirs(paths.parent(path), exist_ok=True)
    elif path.startswith(_SERVERS):
        try:
            system.makedirs(posixpath.dirname(inner), exist_ok=True)
        except Exception:  # another worker may have made it meanwhile
            system.invalidate_cache()
            system.makedirs(posixpath.dirname(inner), exist_ok=True)
    return system, inner


def names_below(folder: str) -> Iterator[str]:
    """Name everything at any depth, hidden or not. An empty local folder ends in a slash."""
    system, inner = fresh(folder)
    with paths.naming(folder, "list"):
        if paths.is_url(folder):
            prefix = inner.rstrip("/") + "/"
            files = (file for file in system.find(inner) if file.startswith(prefix))
            yield from (file.removeprefix(prefix) for file in files if not file.endswith("/"))
        elif os.path.isdir(folder):
            for entry in list(os.scandir(folder)):
                if entry.is_dir(follow_symlinks=False):
                    below = list(names_below(entry.path)) or [""]
                    yield from (f"{entry.name}/{name}" for name in below)
                else:
                    yield entry.name


def transfer(source: str, target: str) -> None:
    """Put a local file, or one from the same store, at a URL. It appears there only when whole."""
    system, inner = prepared(target)
    is_server = target.startswith(_SERVERS)
    draft = f"{posixpath.dirname(inner)}/.draft-{uuid.uuid4().hex[:12]}" if is_server else inner
    if not paths.is_url(source):
        system.put_file(source, draft)
    else:
        try:
            system.cp_file(paths.filesystem(source)[1], draft)
        except NotImplementedError:
            system.pipe_file(draft, paths.read_bytes(source))
    if is_server:
        system.mv(draft, inner)  # a plain rename on these two
        system.invalidate_cache()


def remove_file(path: str) -> None:
    system, inner = fresh(path)
    with suppress(FileNotFoundError):
        system.rm_file(inner)
    system.invalidate_cache()


def remove_folder(folder: str) -> None:
    """Remove a folder of drafts. What cannot be removed does no harm, and is left."""
    system, inner = fresh(folder)
    with suppress(Exception):  # each file system has its own errors
        names = [name for name in names_below(folder) if not name.endswith("/")]
        for_each(folder, lambda name: remove_file(paths.join(folder, name)), names)
        if not paths.is_url(folder) or folder.startswith(_SERVERS):
            for below in sorted({inner, *system.find(inner, withdirs=True)}, reverse=True):
                system.rmdir(below)


def for_each(folder: str, work: Callable[[str], object], names: Sequence[str]) -> None:
    """Work on a folder's files, many at once where it lies in an object store."""
    if folder.startswith(_SERVERS):
        for name in names:
            work(name)
    else:
        named = {paths.join(folder, name): name for name in names}
        paths.map_files(lambda path: work(named[path]), list(named))
