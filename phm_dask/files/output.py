"""Output appears whole or not at all, and replaces only earlier output, and only when asked."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from phm_dask.errors import PhmError
from phm_dask.files import job_signatures, manifests, paths, stores
from phm_dask.files.locks import locked
from phm_dask.files.manifests import Manifest

# Readers of Parquet fail on this file: a table that is being copied is not a table yet.
_BARRIER = "0-unfinished.parquet"


def refuse_existing(path: str, overwrite: bool) -> None:
    """Raise if writing here would replace something unasked, or something that is not output."""
    if overwrite and is_taken(path):
        with locked(path):  # what another job is replacing would look damaged
            _refuse(path, overwrite)
    else:
        _refuse(path, overwrite)


def is_taken(path: str) -> bool:
    """Tell whether anything lies at a path. An empty folder is nothing."""
    stores.fresh(path)
    if paths.is_folder(path):
        return not all(map(manifests.is_litter, stores.names_below(path)))
    return paths.exists(path)


def already_exists(path: str) -> PhmError:
    return PhmError(f"{paths.redact(path)} already exists; use --overwrite to replace it")


@contextmanager
def new_output(path: str, overwrite: bool) -> Iterator[str]:
    """Yield a local path at which to make a file or a folder, and then `publish` that."""
    with draft_of(path) as draft:
        yield draft
        if os.path.isdir(draft) and Manifest.read(draft) is None:
            write_manifest(draft, Manifest.of(draft, stores.names_below(draft)))
        publish(draft, path, overwrite)


@contextmanager
def new_folder(path: str) -> Iterator[str]:
    """Yield an empty local folder that takes the place of any earlier output at ``path``."""
    with new_output(path, overwrite=True) as draft:
        os.mkdir(draft)
        yield draft


@contextmanager
def new_file(path: str) -> Iterator[IO[bytes]]:
    """Yield a binary file that takes the place of whatever file is at ``path``, unchecked."""
    with draft_of(path) as draft:
        with open(draft, "wb") as file:
            yield file
        move(draft, path)


def write_bytes(path: str, data: bytes) -> None:
    with new_file(path) as file:
        file.write(data)


def write_manifest(folder: str, manifest: Manifest) -> None:
    write_bytes(paths.join(folder, manifests.NAME), manifest.encode())


def add_to_manifest(folder: str, names: Iterable[str]) -> None:
    """Declare files that were written into an output folder after it was published."""
    earlier = Manifest.read(folder) or Manifest({})
    write_manifest(folder, Manifest({**earlier.files, **Manifest.of(folder, names).files}))


@contextmanager
def draft_of(path: str) -> Iterator[str]:
    """Yield a free local path with the same extension and disk. Errors name ``path`` itself."""
    home = tempfile.gettempdir() if paths.is_url(path) else paths.parent(os.path.realpath(path))
    scratch = os.path.join(home, f".draft-{uuid.uuid4().hex[:12]}")
    draft = os.path.join(scratch, f"output{paths.suffix(path)}")
    try:
        os.makedirs(scratch, mode=0o700)
        yield draft
    except OSError as error:
        raise PhmError(paths.redact(f"cannot write {path}: {error.strerror or error}")) from None
    except PhmError as error:
        if draft not in str(error):
            raise
        raise PhmError(str(error).replace(draft, paths.redact(path))) from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def publish(draft: str, path: str, overwrite: bool) -> None:
    """Check again, since the work may have taken days, and move. Jobs take turns at this."""
    with locked(path):
        _refuse(path, overwrite)
        move(draft, path)


def move(draft: str, path: str) -> None:
    """Put a file or a folder in place. A folder for a URL needs its manifest, and is copied."""
    with paths.naming(path, "write"):
        is_folder = paths.is_folder(draft)
        if not paths.is_url(path):
            (_swap if is_folder else os.replace)(draft, os.path.realpath(path))
        elif is_folder:
            _upload(draft, path)
        else:
            stores.transfer(draft, path)


def _refuse(path: str, overwrite: bool) -> None:
    if not is_taken(path):
        return
    is_folder = paths.is_folder(path)
    manifest = Manifest.read(path) if is_folder else None
    if not overwrite and not (manifest and manifest.is_unfinished):
        raise already_exists(path)
    if is_folder:
        objection = manifests.objection(path)
    else:
        is_own = job_signatures.is_own_output(path)
        objection = None if is_own else "it is not phm_dask's own output"
    if objection:
        advice = "name another path, or remove it yourself"
        raise PhmError(f"{paths.redact(path)} is not replaced, because {objection}; {advice}")


def _swap(draft: str, path: str) -> None:
    replaced = os.path.join(paths.parent(draft), f"replaced-{uuid.uuid4().hex[:12]}")
    try:
        with suppress(FileNotFoundError):
            os.rename(path, replaced)
        os.rename(draft, path)
    finally:
        if os.path.lexists(replaced) and not os.path.lexists(path):
            os.rename(replaced, path)


def _upload(draft: str, path: str) -> None:
    """Stores cannot swap folders. Until the new files are all there, the manifest says so."""
    if paths.exists(path) and not paths.is_folder(path):
        stores.remove_file(path)
    names = sorted(n for n in stores.names_below(draft) if n != manifests.NAME and n[-1] != "/")
    old = (n for n in stores.names_below(path) if n != manifests.NAME)
    stale = sorted({n for n in old if not manifests.is_litter(n)} - {*names, _BARRIER})
    write_manifest(path, Manifest(dict.fromkeys([*names, *stale, _BARRIER])))
    barrier = paths.join(path, _BARRIER) if paths.suffix(path) == ".parquet" else None
    if barrier:
        write_bytes(barrier, b"This table is unfinished. Run the same command again.\n")

    def copy(name: str) -> None:
        stores.transfer(paths.join(draft, name), paths.join(path, name))

    stores.for_each(path, copy, names)
    stores.for_each(path, lambda name: stores.remove_file(paths.join(path, name)), stale)
    if barrier:
        stores.remove_file(barrier)
    copy(manifests.NAME)
