"""A first look at a collection, without its pixels, that cuts it into batches of work."""

import hashlib
import json
import math
import uuid
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

from dask.tokenize import tokenize

from phm_dask.data.image import NamedArray, Source
from phm_dask.errors import PhmError
from phm_dask.files import frames, images, paths
from phm_dask.graphs.cluster import bag_of, compute, partition_size
from phm_dask.graphs.presence import require_visible, suspect_workers
lazy from phm_dask.files.video_index import index_video
lazy from phm_dask.files.videos import Clip, clips_of

type _Clip = Clip  # a dataclass would resolve the name itself, and so import PyAV at once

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


class PackedSources:
    """Paths in a few bytes each, since the client, the scheduler and the workers all hold them."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._names = zlib.compress(json.dumps(list(map(str, sources))).encode())
        self._arrays = {i: one for i, one in enumerate(sources) if isinstance(one, NamedArray)}

    def __iter__(self) -> Iterator[Source]:
        return (self._arrays.get(i, name) for i, name in enumerate(self.names()))

    def names(self) -> Iterator[str]:
        yield from json.loads(zlib.decompress(self._names))


@dataclass(frozen=True)
class Batch:
    """Consecutive images or frames that make one task, and one part of the output."""

    start: int  # the first one's place in the collection
    images: PackedSources
    keys: str  # for each image, a digest that changes when its file does; with spaces between
    shape: tuple[int, int] | None = None  # known only for a batch of one image
    done: frozenset[int] = frozenset()  # the places of images that have results already
    clip: _Clip | None = None  # how to decode the images, if they are frames
    problem: str | None = None  # why frames are lacking from a video, which is then the one image


@dataclass(frozen=True)
class _File:
    path: str
    version: str | None = None  # None for a missing file
    size: int = 0
    shape: tuple[int, int] | None = None

    @property
    def is_alone(self) -> bool:
        return self.shape is not None or frames.is_video(self.path)


@dataclass(frozen=True)
class _Run:
    """A batch without its paths, which the client has already."""

    count: int
    keys: str
    shape: tuple[int, int] | None
    missing: str | None


def survey(sources: Sequence[Source], every: int = 1) -> list[Batch]:
    """Have the workers look at the files. The batches never depend on the cluster."""
    if not sources:
        raise PhmError("no images were given")
    _refuse_namesakes(sources)
    require_visible(*(source for source in sources[:1] if isinstance(source, str)))
    # A larger job gets both more batches, to keep more workers busy to its end, and larger ones.
    size = partition_size(len(sources), min(math.isqrt(len(sources)) // 2, _BATCH_IMAGES))
    step, all_shapes = size * _BATCHES_A_LOOK, len(sources) <= _FEW_IMAGES
    packs = [_Pack.of(sources[i : i + step], all_shapes) for i in range(0, len(sources), step)]
    looks = bag_of(packs, 1).map(_look, size, all_shapes)
    groups, start = [], 0
    for run in chain(*compute(looks, title="Listing images")[0]):
        if run.missing:
            suspect_workers(run.missing)
        groups.append(
            Batch(start, PackedSources(sources[start : start + run.count]), run.keys, run.shape)
        )
        start += run.count
    videos = [group for group in groups if frames.is_video(sources[group.start])]
    return _with_clips(groups, videos, every) if videos else groups


def _with_clips(groups: list[Batch], videos: list[Batch], every: int) -> list[Batch]:
    """Replace each video's batch by those of its frames, and number the images anew."""
    (split,) = compute(bag_of(videos, 1).map(_split, every), title="Reading videos")
    clips = {video.start: own for video, own in zip(videos, split, strict=True)}
    batches, start = [], 0
    for batch in (one for group in groups for one in clips.get(group.start, [group])):
        batches.append(replace(batch, start=start))
        start += len(batch.keys.split())
    return batches


def _split(video: Batch, every: int) -> list[Batch]:
    (path,) = video.images.names()
    try:
        index = index_video(path)
    except PhmError as error:
        return [replace(video, problem=str(error))]
    batches = []
    for clip in clips_of(index, every):
        names = PackedSources([frames.frame_name(path, number) for number in clip.numbers])
        keys = " ".join(f"{video.keys}-{number}" for number in clip.numbers)
        batches.append(Batch(video.start, names, keys, clip=clip))
    return [*batches, replace(video, problem=index.problem)] if index.problem else batches


def _refuse_namesakes(sources: Sequence[Source]) -> None:
    """Results name images without credentials, so they would merge those that differ in no more."""
    names = Counter(paths.redact(s) for s in sources if isinstance(s, str) and paths.is_web(s))
    for name, count in names.most_common(1):
        if count > 1:
            raise PhmError(
                f"{count:,} images differ only in credentials, so results would call them all "
                f"{name}; give each address a parameter of its own, such as &id=1"
            )


@dataclass(frozen=True)
class _Pack:
    """What one task looks at. Arrays are described here, so that their pixels travel only once."""

    paths: PackedSources
    arrays: dict[int, _File]

    @classmethod
    def of(cls, sources: Sequence[Source], all_shapes: bool) -> Self:
        arrays = {i: _array(s, all_shapes) for i, s in enumerate(sources) if not isinstance(s, str)}
        return cls(PackedSources(list(map(str, sources))), arrays)


def _look(pack: _Pack, size: int, all_shapes: bool) -> list[_Run]:
    names = list(pack.paths.names())
    with suppress(PhmError):
        paths.filesystem(names[0])[0].invalidate_cache()  # a worker may remember an old listing
    files = (pack.arrays.get(i) or _file(name, all_shapes) for i, name in enumerate(names))
    return [_describe(group) for group in _grouped(files, size)]


def _array(source: NamedArray, wants_shape: bool) -> _File:
    size = source.pixels.nbytes
    has_shape = (wants_shape or size >= _LARGE_BYTES) and source.pixels.ndim in (2, 3)
    shape = images.image_shape(source) if has_shape else None
    return _File(source.name, tokenize(source.pixels), size, shape)


def _describe(files: list[_File]) -> _Run:
    versions = (ascii((paths.redact(file.path), file.version)) for file in files)
    keys = " ".join(hashlib.sha256(version.encode()).hexdigest()[:20] for version in versions)
    missing = next((file.path for file in files if file.version is None), None)
    return _Run(len(files), keys, files[0].shape, missing)


def _file(source: str, read_header: bool) -> _File:
    """Look at a file. One that cannot be read will fail, and be named, in its turn."""
    try:
        info = paths.info(frames.file_of(source))
    except PhmError:
        return _File(source)
    size, shape = info.get("size") or 0, None
    if (read_header or size >= _LARGE_BYTES) and not frames.is_frame(source):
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
        if group and (is_full or file.is_alone or group[-1].is_alone):
            yield group
            group, size = [], 0
        group.append(file)
        size += file.size
    yield group
