"""Writing pictures as H.264 in MP4, which browsers and all common players open."""

from collections.abc import Iterable
from fractions import Fraction

import av
import numpy as np

from phm_dask.errors import PhmError
from phm_dask.files.containers import opened

_CLOCK = Fraction(1, 90_000)  # seconds; MPEG's own, which suits every usual frame rate
_ENCODING = {"preset": "veryfast", "crf": "20", "bf": "0", "colorspace": "smpte170m"}
_USUAL_RATE = 25  # pictures a second


def write_video(
    path: str, pictures: Iterable[tuple[float, np.ndarray]], step: float | None, comment: str
) -> None:
    """Write RGB pictures to a local file, each with its time. ``step`` is their mean distance."""
    rate = Fraction(1 / step if step else _USUAL_RATE).limit_denominator(1001) or _CLOCK
    start = None
    with av.open(path, "w", "mp4", options={"movflags": "+faststart"}) as container:
        container.metadata["comment"] = comment
        stream = container.add_stream("libx264", rate, options=dict(_ENCODING))
        stream.cctx.time_base, stream.cctx.thread_count = _CLOCK, 1
        for second, picture in pictures:
            height, width = picture.shape[:2]
            even = np.pad(picture, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
            if start is None:
                start = second
                stream.cctx.height, stream.cctx.width, stream.cctx.pix_fmt = (
                    *even.shape[:2],
                    "yuv420p",
                )
            frame = av.VideoFrame.from_ndarray(even, "rgb24")
            frame.pts, frame.time_base = round((second - start) / _CLOCK), _CLOCK
            container.mux(stream.encode(frame))
        if start is None:
            raise OSError("no frame could be decoded")
        container.mux(stream.encode())


def comment_of(path: str) -> str | None:
    """Return the comment that a video was written with, if there is such a video."""
    try:
        with opened(path) as stream:
            return stream.container.metadata.get("comment")
    except PhmError:
        return None
