"""Opening a video file with PyAV, and taking its packets from any key frame on."""

import io
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import chain
from typing import IO, NamedTuple

import av
from av.video.stream import VideoStream

from phm_dask.files import paths

# FFmpeg would also follow a playlist to other files and hosts, whatever its extension.
_FORMATS = "mov,matroska,avi,asf,flv,ogg,mpeg,mpegts,mpegvideo,mxf,h264,hevc,mjpeg,jpeg_pipe"


class KeyFrame(NamedTuple):
    """A packet at which decoding can start."""

    packet: int  # its place among the video's packets, in the order of decoding
    position: int | None  # in the file, in bytes
    time: int | None  # in the stream's units


@contextmanager
def opened(path: str) -> Iterator[VideoStream]:
    """Yield a file's video stream. Errors in the block name the file as well."""
    options = {"format_whitelist": _FORMATS}
    with paths.naming(path), _file(path) as file:
        try:
            container = av.open(file, "r", container_options=options)
        except (av.FFmpegError, OSError) as error:
            reason = error.strerror or error
            raise OSError(f"it is not a video, or is damaged or cut short ({reason})") from None
        with container:
            stream = container.streams.best("video")
            if not isinstance(stream, VideoStream):
                raise OSError("it holds no video")
            if stream.cctx is None:
                raise OSError("there is no decoder for its video")
            stream.cctx.thread_count = 1  # Dask supplies the threads
            yield stream


def packets_from(path: str, key: KeyFrame) -> Generator[av.Packet]:
    """Yield the packets from a key frame on, with their places as their times.

    Decoded frames inherit those times, which therefore identify them in any container. A seek is
    trusted only if it leads to the very packet; otherwise the packets before it are counted.
    """
    if key.packet and key.position is not None and key.time is not None:
        with opened(path) as stream:
            packets = _sought(stream, key)
            if (first := next(packets, None)) is not None:
                yield from _numbered(first, packets, key.packet)
                return
    with opened(path) as stream:
        packets = _packets(stream)
        if (first := next((p for i, p in enumerate(packets) if i == key.packet), None)) is not None:
            yield from _numbered(first, packets, key.packet)


def _packets(stream: VideoStream) -> Iterator[av.Packet]:
    assert isinstance(stream.container, av.container.InputContainer)
    return (packet for packet in stream.container.demux(stream) if packet.size)


def _sought(stream: VideoStream, key: KeyFrame) -> Iterator[av.Packet]:
    assert isinstance(stream.container, av.container.InputContainer)
    packets = _packets(stream)
    with suppress(av.FFmpegError):
        stream.container.seek(key.time or 0, stream=stream)
        for packet in packets:
            if packet.pos == key.position and packet.is_keyframe and packet.pts == key.time:
                break
            if (packet.pos or 0) > (key.position or 0):
                return
        else:
            return
        yield packet
        yield from packets


def _numbered(first: av.Packet, rest: Iterator[av.Packet], start: int) -> Iterator[av.Packet]:
    """End with the empty packet that makes the decoder give up its last frames."""
    for place, packet in enumerate(chain([first], rest), start):
        packet.pts = packet.dts = place
        yield packet
    end = av.Packet()
    end.stream = first.stream
    yield end


def _file(path: str) -> IO[bytes]:
    """Web servers may not offer parts of files, so a small video is fetched whole, and once."""
    if paths.is_web(path) and ((info := paths.info(path))["size"] or 0) <= paths.MAX_WEB_DOWNLOAD:
        return io.BytesIO(_downloaded(path, repr(info)))
    return paths.open_binary(path)


@lru_cache(maxsize=1)
def _downloaded(path: str, version: str) -> bytes:
    return paths.read_bytes(path)
