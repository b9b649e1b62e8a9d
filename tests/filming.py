"""Small videos whose frames tell their own numbers."""

from fractions import Fraction

import av
import numpy as np

from tests.tiny import blob_image

_ENCODING = {
    "libx264": {"x264-params": "keyint=12:bframes=3:b-adapt=0:scenecut=0"},
    "libx265": {"x265-params": "keyint=12:bframes=3:open-gop=1:log-level=none"},
    "mpeg4": {"g": "12", "bf": "2", "qmax": "3"},
    "mpeg2video": {"g": "12", "bf": "2", "qmax": "3"},
}


def picture(number):
    """Frame n has a blob whose left edge is at 2 × (n % 20), and a second one if n is odd."""
    squares = [(2 * (number % 20), 4 + 2 * (number // 20 % 8), 12, 250)]
    squares += [(40, 34, 10, 200)] * (number % 2)
    return np.dstack([blob_image(squares, (48, 64))] * 3)


def film(path, count=100, codec="libx264", *, options=None, times=None, muxing=None, prepare=None):
    """Write a video. ``times`` are in 25ths of a second, and ``prepare`` changes the stream."""
    with av.open(str(path), "w", options=muxing or {}) as container:
        encoding = {"g": "12"} | _ENCODING.get(codec, {}) | (options or {})
        stream = container.add_stream(codec, 25, options=encoding)
        stream.cctx.height, stream.cctx.width = 48, 64
        stream.cctx.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if prepare:
            prepare(stream)
        for number in range(count):
            frame = av.VideoFrame.from_ndarray(picture(number), "rgb24")
            frame.pts, frame.time_base = number if times is None else times[number], Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return str(path)


def played(path):
    """Decode from the start to the end, as a player does."""
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
