"""A first look at a collection, without its pixels, that cuts it into batches of work."""

import hashlib
import json
import math
import uuid
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

from phm_dask.errors import PhmError
from phm_dask.files import images, paths
from phm_dask.graphs.cluster import bag_of, compute, partition_size
from phm_dask.graphs.presence import require_visible, suspect_workers

_BATCH_IMAGES = 256
_BATCH_BYTES = 32 << 20
_BATCHES_A_LOOK = 8
# Only an image whose header is read can have its tiles spread over workers. Among many images,
# that is worth an extra read for the large files alone; the others are tiled within their batch.
_FEW_IMAGES = 64
_LARGE_BYTES = 8 << 20
# What the various file systems change when a file is rewritten, the most telling first.
_STAMPS = (
    ("ETag", "etag", "generation", "CRC"),
    ("mtime", "created", "LastModified", "Last-Modified", "last_modified", "updated"),
)


class PackedPaths:
    """Paths in a few bytes each, since the client, the scheduler and the workers all hold them."""

    def __init__(self, sources: Sequence[str]) -> None:
        self._packed = zlib.compress(json.dumps(sources).encode())

    def __iter__(self) -> Iterator[str]:
        return iter(json.loads(zlib.decompress(self._packed)))


@dataclass(frozen=True)
class Batch:
    """Consecutive images that make one task, and one part of the output."""

    start: int  # the first one's place in the collection
    images: PackedPaths
    version: str  # changes when any of the files does
    shape: tuple[int, int] | None = None  # known only for a batch of one image


@dataclass(frozen=True)
class _File:
    path: str
    version: str | None = None  # None for a missing file
    size: int = 0
    shape: tuple[int, int] | None = None


@dataclass(frozen=True)
class _Run:
    """A batch without its paths, which the client has already."""

    count: int
    version: str
    shape: tuple[int, int] | None
    missing: str | None


def survey(sources: Sequence[str]) -> list[Batch]:
    """Have the workers look at the files. The batches never depend on the cluster."""
    if not sources:
        raise PhmError("no images were given")
    require_visible(sources[0])
    # A larger job gets both more batches, to keep more workers busy to its end, and larger ones.
    size = partition_size(len(sources), min(math.isqrt(len(sources)) // 2, _BATCH_IMAGES))
    step = size * _BATCHES_A_LOOK
    packs = [PackedPaths(sources[start : start + step]) for start in range(0, len(sources), step)]
    looks = bag_of(packs, 1).map(_look, size, len(sources) <= _FEW_IMAGES)
    batches, start = [], 0
    for run in chain(*compute(looks, title="Listing images")[0]):
        if run.missing:
            suspect_workers(run.missing)
        members = PackedPaths(sources[start : start + run.count])
        batches.append(Batch(start, members, run.version, run.shape))
        start += run.count
    return batches


def _look(packed: PackedPaths, size: int, all_headers: bool) -> list[_Run]:
    sources = list(packed)
    with suppress(PhmError):
        paths.filesystem(sources[0])[0].invalidate_cache()  # a worker may remember an old listing
    files = (_file(source, all_headers) for source in sources)
    return [_describe(group) for group in _grouped(files, size)]


def _describe(files: list[_File]) -> _Run:
    versions = repr([(paths.redact(file.path), file.version) for file in files])
    missing = next((file.path for file in files if file.version is None), None)
    return _Run(len(files), hashlib.sha256(versions.encode()).hexdigest(), files[0].shape, missing)


def _file(source: str, read_header: bool) -> _File:
    """Look at a file. One that cannot be read will fail, and be named, in its turn."""
    try:
        info = paths.info(source)
    except PhmError:
        return _File(source)
    size, shape = info.get("size") or 0, None
    if read_header or size >= _LARGE_BYTES:
        with suppress(PhmError):
            shape = images.image_shape(source)
    stamps = ([info[key] for key in keys if info.get(key)] for keys in _STAMPS)
    stamp = next(filter(None, stamps), uuid.uuid4())  # with none, earlier work is never trusted
    return _File(source, f"{size} {stamp}", size, shape)


def _grouped(files: Iterable[_File], most: int) -> Iterator[list[_File]]:
    group: list[_File] = []
    size = 0
    for file in files:
        is_full = len(group) == most or size > _BATCH_BYTES
        if group and (is_full or file.shape or group[-1].shape):
            yield group
            group, size = [], 0
        group.append(file)
        size += file.size
    yield group
