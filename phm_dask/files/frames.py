"""The names of videos and of their frames.

A frame is named like a file in a folder, as ``clip.mp4/frame_000012``, so it can go wherever an
image's path does. Tables split that name into the columns ``image`` and ``frame``.
"""

import re

from phm_dask.files import paths

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv"}
    | {".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".mxf", ".h264", ".h265", ".hevc", ".mjpeg"}
)
_FRAME = "frame_"  # as CVAT calls the frames of a video, so that exports match its tasks


def is_video(source: object) -> bool:
    return isinstance(source, str) and paths.suffix(source) in VIDEO_SUFFIXES


def frame_name(video: str, number: int) -> str:
    return paths.join(video, f"{_FRAME}{number:06}")


def split_frame(image: str) -> tuple[str, int | None]:
    """Return the file that holds an image, and the image's number if that file is a video."""
    match = re.fullmatch(rf"{_FRAME}(\d+)", paths.name(image)) if _FRAME in image else None
    if match and is_video(video := paths.parent(image)):
        return video, int(match[1])
    return image, None


def file_of(image: str) -> str:
    return split_frame(image)[0]


def is_frame(source: object) -> bool:
    return isinstance(source, str) and split_frame(source)[1] is not None
