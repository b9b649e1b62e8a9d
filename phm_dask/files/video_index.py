"""One pass over a video that numbers its frames, as a player that starts at the first one would."""

from array import array
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import av
import numpy as np
from av.video.stream import VideoStream

from phm_dask.errors import PhmError
from phm_dask.files import paths
from phm_dask.files.bands import check_size
from phm_dask.files.containers import KeyFrame, opened, packets_from

_TIMED = {"mov", "matroska", "flv"}  # containers that store when each frame is shown
_MEASURED = {*_TIMED, "avi", "asf"}  # and those that state their length
_USUAL_RATE = 25  # frames a second, where a file gives none
_MAX_FRAMING = 256  # bytes between two packets of a whole Matroska file; about 30 are usual
_NO_TIME = -(2**63)


class Orientation(NamedTuple):
    """How players show the stored pixels: transposed or not, and then flipped along these axes."""

    transposed: bool = False
    flipped: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class VideoIndex:
    """Where each frame lies. Frames are counted from 0, in the order in which they are shown."""

    path: str
    packets: np.ndarray  # each frame's place among the packets
    seconds: np.ndarray  # when it is shown
    keys: list[KeyFrame]
    key_numbers: np.ndarray  # the first frame that each key gives
    shape: tuple[int, int]  # as shown
    orientation: Orientation
    problem: str | None  # why frames are lacking


@dataclass
class _Scan:
    """What the packets tell, without decoding."""

    times: array = field(default_factory=lambda: array("q"))
    hidden: list[int] = field(default_factory=list)  # packets that an edit list leaves out
    keys: list[KeyFrame] = field(default_factory=list)
    end: float = 0.0  # of all streams, in seconds
    is_broken: bool = False


def index_video(path: str) -> VideoIndex:
    """Read the packets, and decode them only where their times may not tell the frames' order."""
    with opened(path) as stream:
        check_size((stream.cctx.height, stream.cctx.width), paths.redact(path))
        scan = _scan(stream)
        if not scan.keys:
            raise OSError("it holds no whole frame")
        times, unit = np.array(scan.times), float(stream.time_base or 0)
        is_timed = _NO_TIME not in times and len(np.unique(times)) == len(times)
        rate = float(stream.guessed_rate or _USUAL_RATE)
        is_cut = _is_cut_short(stream, scan, np.sort(times) * unit if is_timed else None, rate)
        is_ordered = is_timed and _times_give_order(stream, scan)
        delay = stream.cctx.reorder_depth
    if is_ordered:
        packets = np.argsort(times)
        packets, is_whole = packets[~np.isin(packets, scan.hidden)], True
    else:
        packets, is_whole = _decoded_order(path, scan.keys[0])
    if is_cut:  # lost frames may belong before the last few, whose numbers are then unknown
        packets = packets[: max(0, len(packets) - delay)]
    seconds = np.sort(times[packets]) * unit if is_timed else np.arange(len(packets)) / rate
    problem = None
    if is_cut or scan.is_broken or not is_whole:
        fault = "is cut short" if is_cut else "is damaged"
        problem = f"{paths.redact(path)} {fault}: only {len(packets):,} frames can be read"
    numbers = np.full(len(times), -1)
    numbers[packets] = np.arange(len(packets))
    keys = [scan.keys[0], *(key for key in scan.keys[1:] if numbers[key.packet] >= 0)]
    key_numbers = np.array([0, *(numbers[key.packet] for key in keys[1:])])
    shape, orientation = _appearance(path, keys[0])
    return VideoIndex(path, packets, seconds, keys, key_numbers, shape, orientation, problem)


def _scan(stream: VideoStream) -> _Scan:
    assert isinstance(stream.container, av.container.InputContainer)
    scan = _Scan()
    ends: dict[av.stream.Stream, int] = {}
    delays: dict[av.stream.Stream, int] = {}
    is_matroska, reached = _container_of(stream) == "matroska", None
    try:
        for packet in stream.container.demux():
            if is_matroska and packet.size and packet.pos is not None:  # damage is passed over
                scan.is_broken |= packet.pos - (reached or packet.pos) > _MAX_FRAMING
                has_more = packet.has_sidedata("matroska_block_additional")  # such as opacity
                reached = None if has_more else max(reached or 0, packet.pos) + packet.size
            if packet.size and packet.pts is not None and packet.stream:
                # Matroska's stated length includes a codec's delay, which lies before time 0.
                delay = delays.setdefault(packet.stream, is_matroska * max(-packet.pts, 0))
                end = packet.pts + (packet.duration or 0) + delay
                ends[packet.stream] = max(end, ends.get(packet.stream, end))
            if packet.size and packet.stream_index == stream.index:
                place = len(scan.times)
                scan.times.append(_NO_TIME if packet.pts is None else packet.pts)
                scan.is_broken |= packet.is_corrupt
                scan.hidden += [place] if packet.is_discard else []
                scan.keys += [KeyFrame(place, packet.pos, packet.pts)] if packet.is_keyframe else []
    except av.FFmpegError:
        scan.is_broken = True
    scan.end = max((float(end * (one.time_base or 0)) for one, end in ends.items()), default=0.0)
    return scan


def _container_of(stream: VideoStream) -> str:
    return stream.container.format.name.partition(",")[0]


def _is_cut_short(
    stream: VideoStream, scan: _Scan, seconds: np.ndarray | None, rate: float
) -> bool:
    """Compare with the stated length. Edit lists and dropped frames lower the count alone."""
    assert isinstance(stream.container, av.container.InputContainer)
    if _container_of(stream) not in _MEASURED or 0 < stream.frames <= len(scan.times):
        return False
    stated = (stream.container.duration or 0) / av.time_base
    if _container_of(stream) == "avi":  # whose duration FFmpeg fits to the size of the file
        stated = float(stream.frames * (stream.time_base or 0))
    steps = np.diff([] if seconds is None else seconds[: -stream.cctx.reorder_depth or None])
    longest = steps.max(initial=1 / rate)
    return bool(scan.end + 1.5 * longest < stated)  # the last frame's own length may be unknown


def _times_give_order(stream: VideoStream, scan: _Scan) -> bool:
    """Tell whether each packet is one frame, with its true time. VP8 has frames that never show."""
    if len(scan.keys) == len(scan.times):
        return True
    shown = np.delete(scan.times, scan.hidden)
    starts_whole = scan.keys[0].packet == 0 and scan.times[0] <= shown.min(initial=scan.times[0])
    return starts_whole and _container_of(stream) in _TIMED and stream.cctx.name != "vp8"


def _decoded_order(path: str, first: KeyFrame) -> tuple[np.ndarray, bool]:
    """Return the packet of each frame, and whether all of them could be decoded."""
    order, is_whole = array("q"), True
    with suppress(PhmError):  # the scan has met the same error
        for packet in packets_from(path, first):
            try:
                order.extend(frame.pts for frame in packet.decode() if frame.pts is not None)
            except av.FFmpegError:
                is_whole = False
    return np.array(order), is_whole


def _appearance(path: str, first: KeyFrame) -> tuple[tuple[int, int], Orientation]:
    """Return the shape as shown, and the orientation. Only a decoded frame tells them."""
    with paths.naming(path), closing(packets_from(path, first)) as packets:
        frame = next((frame for packet in packets for frame in packet.decode()), None)
        if not isinstance(frame, av.VideoFrame):
            raise OSError("it holds no whole frame")
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5] if matrix else (1, 0, 0, 0, 1)
    transposed = bool(abs(b) > abs(a))
    signs = (b, c) if transposed else (d, a)
    shape = (frame.width, frame.height) if transposed else (frame.height, frame.width)
    return shape, Orientation(transposed, tuple(axis for axis in (0, 1) if signs[axis] < 0))
