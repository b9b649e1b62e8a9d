"""Paths are strings: absolute local paths, or fsspec URLs.

A URL keeps its credentials while it is in use, because workers need them. Pass it through `redact`
before it goes into a message, a model or a result.
"""

import io
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import IO, Any
from urllib.parse import unquote

import fsspec
from fsspec.implementations.memory import MemoryFile

from phm_dask.errors import PhmError
from phm_dask.files.redaction import logins, redact
lazy from phm_dask.files.zips import archive_system

PathLike = str | os.PathLike[str]

MAX_WEB_DOWNLOAD = 2**26  # a larger TIFF or video needs a server that offers parts of files
_READ_AHEAD = 2**20  # s3fs would fetch 50 MB for a header or one tile
_URL = re.compile(r"([a-z][\w+.-]+::)*[a-z][\w+.-]+://", re.IGNORECASE)
# "::" chains a URL to the next one, or an archive to its file. Elsewhere it is part of a name.
_ARCHIVES = ("zip://", "tar://", "libarchive://", "dir://")
_COLONS = "\ue000"  # stands for such a "::" while fsspec parses the URL


def is_url(path: str) -> bool:
    return _URL.match(path) is not None


def is_web(path: str) -> bool:
    """Tell whether a path is a web address, whose folders cannot be relied on to list."""
    return path.startswith(("http://", "https://"))


def absolute(path: PathLike) -> str:
    """Return a URL as it is, and a local path as it would be named from anywhere."""
    if not isinstance(path, str | os.PathLike):
        raise PhmError(f"a file is named by a path or a URL, not by {type(path).__name__}")
    text = os.fspath(path)
    if text.startswith("file://"):
        text = re.sub(r"^file://(localhost(?=/))?", "", text)
        if text.startswith("/") and os.path.splitdrive(text[1:])[0]:  # file:///C:/ on Windows
            text = text[1:]
        text = text if os.path.exists(text) else unquote(text)
    return text if is_url(text) else os.path.abspath(os.path.expanduser(text))


def _split(path: str) -> tuple[str, str, str]:
    """Cut a URL into what comes before its folders, its folders and name, and what follows."""
    head, slashes, body = path.partition("://")
    scheme = head + slashes
    link = re.search("::" if scheme.endswith(_ARCHIVES) else r"::(\w+::)*\w+://", body)
    body, tail = (body[: link.start()], body[link.start() :]) if link else (body, "")
    if scheme.endswith(("http://", "https://")) and "?" in body:
        body, query = body.split("?", 1)
        tail = f"?{query}{tail}"
    return (scheme, body, tail) if slashes else ("", path, "")


def join(folder: str, *parts: str) -> str:
    """Append relative parts to a folder, and resolve their dots. In a URL, "//" is kept."""
    if not is_url(folder):
        return os.path.normpath(os.path.join(folder, *parts))
    scheme, body, tail = _split(folder)
    # No number of ".." leads to another host or bucket. Archives and memory:// have neither.
    rootless = scheme == "memory://" or tail.startswith("::")
    names = body.removesuffix("/").split("/")
    for step in (step for part in parts if part for step in part.removesuffix("/").split("/")):
        if step == "..":
            names = names[:-1] if rootless else names[: max(1, len(names) - 1)]
        elif step != ".":
            names.append(step)
    body = "/".join(names) + ("" if names and names[-1] else "/")
    return scheme + (body.lstrip("/") if rootless else body) + tail


def resolve(folder: str, recorded: str) -> str:
    """Return the path that a file in ``folder`` means by an absolute or relative path, or a URL."""
    if is_url(recorded) or os.path.isabs(recorded) or recorded.startswith("~/"):
        return absolute(recorded)
    path = join(folder, recorded)
    is_slip = "//" in recorded and is_url(path) and not exists(path)
    return join(folder, re.sub("/+", "/", recorded)) if is_slip else path


def parent(path: str) -> str:
    return join(path, "..")


def name(path: str) -> str:
    if not is_url(path):
        return os.path.basename(path)
    return posixpath.basename(_split(path)[1].rstrip("/"))


def stem(path: str) -> str:
    return posixpath.splitext(name(path))[0]


def suffix(path: str) -> str:
    """Return the extension in lower case, with its dot."""
    return posixpath.splitext(name(path))[1].lower()


def relative(path: str, folder: str) -> str:
    """Return the way from a folder to a path on the same file system, with forward slashes."""
    if is_url(path):
        return posixpath.relpath("/" + _split(path)[1], "/" + _split(folder)[1])
    return os.path.relpath(path, folder).replace(os.sep, "/")


@contextmanager
def naming(path: str, action: str = "read") -> Iterator[None]:
    """Turn whatever a decoder or a file system raises into one line that names the file.

    The cause is dropped, because its text can hold the URL's credentials.
    """
    try:
        yield
    except PhmError, MemoryError:
        raise
    except Exception as error:
        if isinstance(error, FileNotFoundError) and not error.__cause__:
            reason = "no such file or folder"
        else:
            cause = error.__cause__ or error
            reason = getattr(cause, "strerror", None) or str(cause) or type(cause).__name__
        for login in logins(path):
            reason = reason.replace(login, "").replace(login.partition(":")[2][:-1] or login, "")
        raise PhmError(redact(f"cannot {action} {path}: {' '.join(reason.split())}")) from None


def filesystem(path: str) -> tuple[fsspec.AbstractFileSystem, str]:
    """Return the fsspec file system of a path, and the path as that file system names it."""
    if not is_url(path):
        return fsspec.filesystem("file"), path
    with naming(path, "reach"):
        if logins(path) and re.search(r"\b(s3a?|gs|gcs)://", path):
            # The client would take the keys for a bucket's name, and quote them in its error.
            raise OSError("give this store's keys in its environment variables, not in the URL")
        scheme, body, tail = _split(path)
        if scheme == "zip://" and tail:
            return archive_system(*filesystem(tail.removeprefix("::"))), body
        system, inner = fsspec.core.url_to_fs(scheme + body.replace("::", _COLONS) + tail)
        if system.async_impl:  # cloud stores would remember a listing for the life of the process
            system.invalidate_cache()
        return system, inner.replace(_COLONS, "::")


def open_binary(path: str) -> IO[bytes]:
    """Open a file for reading at random places, with a position that no other reader moves."""
    system, inner = filesystem(path)
    with naming(path):
        file = system.open(inner, "rb", block_size=_READ_AHEAD)
    # memory:// gives all its readers the same object. The new one shares its bytes.
    return io.BytesIO(file.getvalue()) if isinstance(file, MemoryFile) else file


def open_text(path: str) -> IO[str]:
    """Open a table that phm_dask wrote, for the csv module."""
    return io.TextIOWrapper(open_binary(path), "utf-8", "surrogateescape", newline="")


def read_bytes(path: str) -> bytes:
    system, inner = filesystem(path)
    with naming(path):
        return system.cat_file(inner)


def info(path: str) -> dict[str, Any]:
    """Return fsspec's record of a file, such as its size and time."""
    system, inner = filesystem(path)
    with naming(path):
        return system.info(inner)


def exists(path: str) -> bool:
    system, inner = filesystem(path)
    with naming(path):
        return system.exists(inner)


def is_folder(path: str) -> bool:
    """Tell whether a path can be listed. A web address can when it ends in a slash."""
    if is_web(path):
        return _split(path)[1].endswith("/")
    system, inner = filesystem(path)
    with naming(path):
        return system.isdir(inner)


def files_in(folder: str, recursive: bool = True) -> list[str]:
    """List a folder's files in a fixed order, without hidden ones. A missing folder has none."""
    with naming(folder, "list"):
        if not is_url(folder):
            return sorted(_local_files(folder, recursive, set()))
        system, inner = filesystem(folder)
        system.invalidate_cache()
        found = system.find(inner, maxdepth=None if recursive else 1)
    return _visible(folder, inner, (file for file in found if not file.endswith("/")))


def _visible(folder: str, inner: str, found: Iterable[str]) -> list[str]:
    """Give the paths of what a file system found below the folder that it calls ``inner``."""
    below = (file.removeprefix(inner.rstrip("/")).removeprefix("/") for file in found)
    root = re.sub(r"(?<=[^:/])/+$", "", folder)  # as ``inner``, without its closing slashes
    return sorted(join(root, n) for n in below if n and not any(map(_is_hidden, n.split("/"))))


def files_if_any(folder: str, recursive: bool = False) -> list[str]:
    """List a folder that is only a guess. One that cannot be listed holds nothing."""
    try:
        return [] if is_web(folder) else files_in(folder, recursive)
    except PhmError:
        return []


def map_files[Result](function: Callable[[str], Result], files: Sequence[str]) -> list[Result]:
    """Apply a function to files in order; to many at once where each waits for a server."""
    if not any(map(is_url, files)):
        return list(map(function, files))
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(function, files))


def _is_hidden(part: str) -> bool:
    return part.startswith(".") or part in ("__MACOSX", "@eaDir")


def _local_files(folder: str, recursive: bool, above: set[str]) -> Iterator[str]:
    """Unlike fsspec, follow links to folders, as data sets use them; but never in a circle."""
    real = os.path.realpath(folder)
    if real in above or not os.path.isdir(folder):
        return
    for entry in list(os.scandir(folder)):
        if _is_hidden(entry.name):
            continue
        if not entry.is_dir():
            yield entry.path
        elif recursive:
            yield from _local_files(entry.path, recursive, above | {real})


def is_pattern(path: str) -> bool:
    """Tell a glob from a file whose name holds brackets, and from a web address with a query."""
    return not is_web(path) and re.search(r"[*?\[]", path) is not None and not exists(path)


def glob(pattern: str) -> list[str]:
    """List what matches a pattern, in which ``**`` stands for any number of folders."""
    system, inner = filesystem(pattern)
    fixed = re.split(r"[*?\[]", inner)[0].rpartition("/")[0]
    folder = join(pattern, *[".."] * len(inner.removeprefix(fixed).strip("/").split("/")))
    with naming(pattern, "list"):
        system.invalidate_cache()
        return _visible(folder, fixed, system.glob(inner))
