"""Paths are strings: absolute local paths, or fsspec URLs.

A URL keeps its credentials while it is in use, because workers need them. Pass it through `redact`
before it goes into a message, a model or a result.
"""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import IO, Any, TypeVar
from urllib.parse import unquote

import fsspec

from phm_dask.errors import PhmError

PathLike = str | os.PathLike[str]
Result = TypeVar("Result")

_READ_AHEAD = 2**20  # s3fs would fetch 50 MB for a header or one tile
_URL = re.compile(r"[a-z][\w+.-]+(::|://)", re.IGNORECASE)
# A password may hold slashes, as cloud keys do, but "host:80/a@2x.png" is a port and a file name.
_USER = re.compile(r"(?<=://)(?:[^/\s]*@|[^/\s:@]+:(?!\d+/|:)(?:(?!://)[^\s@])*@)")
_SECRET_PARAMETER = re.compile(
    r"(?<=[?&])([\w.-]*(?:sig|token|key|secret|pass|pwd|credential|auth|policy|session|jwt|hmac|code)"
    r"[\w.-]*=)[^&\s'\"]*?(?=[&\s'\"]|[:,] |$)",
    re.IGNORECASE,
)


def is_url(path: str) -> bool:
    return _URL.match(path) is not None


def is_web(path: str) -> bool:
    """Tell whether a path is a web address, whose folders cannot be relied on to list."""
    return path.startswith(("http://", "https://"))


def absolute(path: PathLike) -> str:
    """Return a URL as it is, and a local path as it would be named from anywhere."""
    text = os.fspath(path)
    if text.startswith("file://"):
        text = text.removeprefix("file://")
        text = text if os.path.exists(text) else unquote(text)
    return text if is_url(text) else os.path.abspath(os.path.expanduser(text))


def redact(text: str) -> str:
    """Remove the user, the password and the values of signatures and tokens from every URL."""
    return _SECRET_PARAMETER.sub(r"\1***", _USER.sub("", text)) if "://" in text else text


def _split(path: str) -> tuple[str, str, str]:
    """Cut a URL into what comes before its folders, its folders and name, and what follows."""
    match = re.match(r"(.*?://)(.*?)(::.*)?$", path, re.DOTALL)
    scheme, body, tail = match.groups("") if match else ("", path, "")
    if scheme.endswith(("http://", "https://")) and "?" in body:
        body, query = body.split("?", 1)
        tail = f"?{query}{tail}"
    return scheme, body, tail


def join(folder: str, *parts: str) -> str:
    """Append relative parts to a folder, and resolve their dots."""
    if not is_url(folder):
        return os.path.normpath(os.path.join(folder, *parts))
    scheme, body, tail = _split(folder)
    # No number of ".." leads to another host or bucket. Archives and memory:// have neither.
    rootless = scheme == "memory://" or tail.startswith("::")
    host, _, below = ("", "", body) if rootless else body.partition("/")
    below = posixpath.normpath("/" + posixpath.join(below, *parts).lstrip("/"))
    return scheme + ((host + below).strip("/") if host or rootless else below) + tail


def resolve(folder: str, recorded: str) -> str:
    """Return the path that a file in ``folder`` means by an absolute or relative path, or a URL."""
    if is_url(recorded) or os.path.isabs(recorded) or recorded.startswith("~/"):
        return absolute(recorded)
    return join(folder, recorded)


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
    except (PhmError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, FileNotFoundError) and not error.__cause__:
            reason = "no such file or folder"
        else:
            cause = error.__cause__ or error
            reason = getattr(cause, "strerror", None) or str(cause) or type(cause).__name__
        for login in _USER.findall(path):
            reason = reason.replace(login, "").replace(login.partition(":")[2][:-1] or login, "")
        raise PhmError(redact(f"cannot {action} {path}: {' '.join(reason.split())}")) from None


def filesystem(path: str) -> tuple[Any, str]:
    """Return the fsspec file system of a path, and the path as that file system names it."""
    if not is_url(path):
        return fsspec.filesystem("file"), path
    with naming(path, "reach"):
        if _USER.search(path) and re.search(r"\b(s3a?|gs|gcs)://", path):
            # The client would take the keys for a bucket's name, and quote them in its error.
            raise OSError("give this store's keys in its environment variables, not in the URL")
        return fsspec.core.url_to_fs(path)


def open_binary(path: str) -> IO[bytes]:
    """Open a file for reading at random places."""
    system, inner = filesystem(path)
    with naming(path):
        return system.open(inner, "rb", block_size=_READ_AHEAD)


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
        system.invalidate_cache(inner)
        found = system.find(inner, maxdepth=None if recursive else 1)
    below = (file.removeprefix(inner.rstrip("/")).lstrip("/") for file in found)
    return sorted(
        join(folder, file) for file in below if file and not any(map(_is_hidden, file.split("/")))
    )


def files_if_any(folder: str, recursive: bool = False) -> list[str]:
    """List a folder that is only a guess. One that cannot be listed holds nothing."""
    try:
        return [] if is_web(folder) else files_in(folder, recursive)
    except PhmError:
        return []


def map_files(function: Callable[[str], Result], files: Sequence[str]) -> list[Result]:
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
        below = [match.removeprefix(fixed).lstrip("/") for match in system.glob(inner)]
    return sorted(join(folder, p) for p in below if not any(map(_is_hidden, p.split("/"))))
