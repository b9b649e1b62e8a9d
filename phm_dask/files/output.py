"""Output appears whole or not at all, and replaces nothing unasked."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from typing import IO

from phm_dask.errors import PhmError
from phm_dask.files import paths


def refuse_existing(path: str, overwrite: bool) -> None:
    """Raise if writing here would replace something. An empty folder is nothing."""
    if overwrite or not paths.exists(path):
        return
    system, inner = paths.filesystem(path)
    if not paths.is_folder(path) or system.ls(inner):
        raise PhmError(f"{paths.redact(path)} already exists; use --overwrite to replace it")


def refuse_foreign(folder: str, own: Collection[str]) -> None:
    """Raise if replacing a folder would destroy files that match none of the output's own names."""
    if not paths.is_folder(folder):
        return
    system, inner = paths.filesystem(folder)
    for name in filter(
        None, (entry.rpartition("/")[2] for entry in system.ls(inner, detail=False))
    ):
        if not any(fnmatch(name, pattern) for pattern in (*own, ".DS_Store", ".*.crc")):
            problem = f"is not replaced, because it holds {name}, which is not part of this output"
            raise PhmError(f"{paths.redact(folder)} {problem}")


def _beside(path: str, purpose: str) -> str:
    """Name a hidden sibling, which is on the same file system and is passed over by listings."""
    return paths.join(paths.parent(path), f".{purpose}-{uuid.uuid4().hex[:12]}")


@contextmanager
def new_file(path: str) -> Iterator[IO[bytes]]:
    """Yield a binary file that takes the place of ``path`` when the block ends without error."""
    if paths.is_url(path):
        with tempfile.TemporaryDirectory() as scratch:
            draft = os.path.join(scratch, "draft")
            with open(draft, "wb") as file:
                yield file
            system, inner = paths.filesystem(path)
            with paths.naming(path, "write"):
                system.put_file(draft, inner)  # object stores show an upload only once it is whole
        return
    path = os.path.realpath(path)
    draft = _beside(path, "draft")
    try:
        with _naming_os_errors(path):
            os.makedirs(paths.parent(path), exist_ok=True)
            with open(draft, "wb") as file:
                yield file
            os.replace(draft, path)
    finally:
        with suppress(OSError):
            os.remove(draft)


@contextmanager
def new_folder(path: str) -> Iterator[str]:
    """Yield an empty local folder that takes the place of ``path`` when the block ends well.

    Object stores cannot swap folders. There, the new files are uploaded over the old ones, and only
    then are the remaining old ones removed.
    """
    if paths.is_url(path):
        with tempfile.TemporaryDirectory() as draft:
            yield draft
            _upload(draft, path)
        return
    path = os.path.realpath(path)
    draft, old = _beside(path, "draft"), _beside(path, "replaced")
    try:
        with _naming_os_errors(path):
            if os.path.isfile(path):
                raise PhmError(f"{path} is a file, but this output is a folder")
            os.makedirs(draft)
            yield draft
            if os.path.exists(path):
                os.rename(path, old)
            os.rename(draft, path)
    finally:
        if os.path.exists(old) and not os.path.exists(path):
            os.rename(old, path)
        shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)


def _upload(draft: str, path: str) -> None:
    system, inner = paths.filesystem(path)
    with paths.naming(path, "write"):
        local, _ = paths.filesystem(draft)
        sources = local.find(draft)
        targets = [f"{inner.rstrip('/')}/{paths.relative(file, draft)}" for file in sources]
        stale = sorted(set(system.find(inner)) - set(targets))
        for source, target in zip(sources, targets, strict=True):
            system.put_file(source, target)
        for file in stale:
            system.rm_file(file)


@contextmanager
def _naming_os_errors(path: str) -> Iterator[None]:
    """Name a full disk or a missing permission, and let the caller's own errors through."""
    try:
        yield
    except OSError as error:
        raise PhmError(f"cannot write {path}: {error.strerror or error}") from None
