"""A video's frames as RGB arrays: by clips that decode independently, or one at a time."""

import atexit
import threading
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, pairwise
from typing import Self

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from phm_dask.errors import PhmError
from phm_dask.files import paths
from phm_dask.files.containers import KeyFrame, packets_from
from phm_dask.files.video_index import Orientation, VideoIndex, index_video

Frames = Generator[np.ndarray]

_CLIP_FRAMES = (32, 256)  # enough to repay opening the file, and little to lose when interrupted
_FEWEST_CLIPS = 16  # so that a short video still spreads over the workers
_WORTH_SEEKING = 32  # frames that need no decoding then
_MAX_DELAY = 64  # packets by which a frame can follow its own; the standards allow 16
_FLIPS = {(0,): 0, (1,): 1, (0, 1): -1}  # cv2.flip's code for each set of axes


@dataclass(frozen=True, eq=False)
class Clip:
    """Some frames of a video, with all that a worker needs to decode just those."""

    path: str
    numbers: range
    packets: np.ndarray
    seconds: np.ndarray
    keys: list[KeyFrame]  # the last two before the first frame, the nearer one first
    orientation: Orientation

    @classmethod
    def of(cls, index: VideoIndex, numbers: range) -> Self:
        rows = slice(numbers.start, numbers.stop, numbers.step)
        after = int(np.searchsorted(index.key_numbers, numbers.start, "right"))
        keys = index.keys[max(0, after - 2) : after][::-1]
        packets, seconds = index.packets[rows], index.seconds[rows]
        return cls(index.path, numbers, packets, seconds, keys, index.orientation)

    def frames(self) -> Frames:
        """Yield each frame, or raise at the first one that is damaged or lacking."""
        done, converter = 0, VideoReformatter()
        for key in self.keys:  # some cameras refresh the picture gradually, from a key frame on
            with paths.naming(self.path), closing(self._decoded(key)) as frames:
                for frame in frames:
                    rgb = converter.reformat(frame, format="rgb24", threads=1).to_ndarray()
                    done += 1
                    yield _oriented(rgb, self.orientation)
            if done:
                break
        if done < len(self.numbers):
            first, last = self.numbers[done], self.numbers[-1]
            lost = f"frame {first}" if first == last else f"frames {first} to {last}"
            raise PhmError(f"{paths.redact(self.path)} is damaged: {lost} cannot be decoded")

    def _decoded(self, key: KeyFrame) -> Generator[av.VideoFrame]:
        """Stop at any damage, since the frames that follow are made from the damaged one."""
        done = 0
        with closing(packets_from(self.path, key)) as packets:
            for packet in packets:
                if (packet.pts or 0) > self.packets[done] + _MAX_DELAY:
                    return
                try:
                    frames = packet.decode()
                except av.FFmpegError:
                    return
                for frame in frames:
                    assert isinstance(frame, av.VideoFrame)
                    if frame.is_corrupt:
                        return
                    if frame.pts == self.packets[done]:
                        yield frame
                        done += 1
                        if done == len(self.packets):
                            return


def _oriented(rgb: np.ndarray, orientation: Orientation) -> np.ndarray:
    rgb = cv2.transpose(rgb) if orientation.transposed else rgb
    return cv2.flip(rgb, _FLIPS[orientation.flipped]) if orientation.flipped else rgb


def clips_of(index: VideoIndex, every: int = 1) -> list[Clip]:
    """Share out every n-th frame. Clips part at key frames, so that none is decoded twice."""
    numbers = range(0, len(index.packets), every)
    size = np.clip(len(numbers) // _FEWEST_CLIPS, *_CLIP_FRAMES)
    cuts = [0]
    for key in index.key_numbers.tolist():
        cut = -(-key // every)  # the first wanted frame from this key on
        is_far = key - (cut - 1) * every > _WORTH_SEEKING
        if cuts[-1] < cut < len(numbers) and (is_far or cut - cuts[-1] >= size):
            cuts.append(cut)
    return [Clip.of(index, numbers[a:b]) for a, b in pairwise([*cuts, len(numbers)]) if a < b]


def remembered_index(path: str) -> VideoIndex:
    return _index(path, repr(paths.info(path)))


@lru_cache(maxsize=32)
def _index(path: str, version: str) -> VideoIndex:
    return index_video(path)


class _Cursor:
    """Keeps the last video open, so that reading frames in order decodes each of them once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: tuple[VideoIndex, int, Frames] | None = None  # with the next frame's number

    def read(self, path: str, number: int) -> np.ndarray:
        index = remembered_index(path)
        if number >= (count := len(index.packets)):
            last = f"{paths.redact(path)} has no frame {number}; its last is {count - 1}"
            raise PhmError(index.problem or last)
        key = index.key_numbers[index.key_numbers <= number][-1]
        with self._lock:
            if self._open and self._open[0] is index and key <= self._open[1] <= number:
                (_, start, frames), self._open = self._open, None
            else:
                self.close()
                start, frames = number, Clip.of(index, range(number, count)).frames()
            rgb = next(islice(frames, number - start, None))
            self._open = index, number + 1, frames
            return rgb

    def close(self) -> None:
        if self._open:
            self._open[2].close()
        self._open = None


_cursor = _Cursor()
atexit.register(_cursor.close)
read_frame = _cursor.read
