"""A picture of each image's detections, written by the worker that found them."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Self

import numpy as np

from phm_dask.data.detections import Detections
from phm_dask.data.image import Source
from phm_dask.errors import PhmError
from phm_dask.files import frames, images, job_signatures, output, paths, signatures
from phm_dask.files.formats.unread import OVERLAY_SUFFIX, VIDEO_OVERLAY_SUFFIX
from phm_dask.files.levels import Bands
lazy from phm_dask.pictures.drawing import overlay

_LONGEST_SIDE = 8192  # a larger scene is drawn smaller
_BLOCK = 512  # pixels of the smaller picture that are read at a time


@dataclass(frozen=True)
class Overlays:
    """Pictures in ``folder``, laid out like the images."""

    folder: str
    depth: int  # how many folders at the start of their paths all the images share

    @classmethod
    def of(cls, folder: str, sources: Sequence[Source]) -> Self:
        files = (source for source in sources if isinstance(source, str))
        parents = {paths.redact(paths.parent(file)).replace(os.sep, "/") for file in files}
        common = takewhile(
            lambda names: len(set(names)) == 1, zip(*(p.split("/") for p in parents), strict=False)
        )
        return cls(folder, len(list(common)))

    def path_for(self, image: Source) -> str:
        """Keep the image's own extension, so that neither a twin nor the image is overwritten."""
        depth = self.depth if isinstance(image, str) else 0
        below = paths.redact(str(image)).replace(os.sep, "/").split("/")[depth:]
        parts = [part for part in below if part not in ("", ".", "..")]
        suffix = VIDEO_OVERLAY_SUFFIX if frames.is_video(image) else OVERLAY_SUFFIX
        return paths.join(self.folder, *parts[:-1], parts[-1] + suffix)

    @contextmanager
    def new_file(self, image: Source) -> Iterator[str]:
        """Yield a local path at which to make the overlay of an image or a video."""
        path = self.path_for(image)
        if paths.exists(path) and not job_signatures.is_own_output(path):
            raise PhmError(f"{path} is not replaced, because it is not phm_dask's own output")
        with output.draft_of(path) as draft:
            yield draft
            output.move(draft, path)

    def draw(self, image: Source, found: Detections, labels: Sequence[str], bands: Bands) -> None:
        picture, step = _picture(image, bands)
        found = replace(found, boxes=found.boxes / [step, step, step, step, 1])
        with self.new_file(image) as draft:
            images.write_picture(draft, overlay(picture, found, labels))
            signatures.seal(draft)


def _picture(image: Source, bands: Bands) -> tuple[np.ndarray, int]:
    """Return every n-th pixel, and n. A large scene is never in memory as a whole."""
    height, width = images.image_shape(image)
    step = math.ceil(max(height, width) / _LONGEST_SIDE)
    if step == 1 or not images.reads_by_window(image):
        return images.read_rgb(image, bands)[::step, ::step], step
    side = _BLOCK * step

    def block(y: int, x: int) -> np.ndarray:
        window = (slice(y, y + side), slice(x, x + side))
        return (
            images.read_image(image, bands, colour=False, window=window).grey[::step, ::step].copy()
        )

    blocks = [[block(y, x) for x in range(0, width, side)] for y in range(0, height, side)]
    return np.block(blocks), step
