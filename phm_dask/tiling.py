"""Large images as overlapping tiles, and the tiles' detections as one result.

Nothing here needs Dask: `find_tiled` takes the tiles one by one, and a graph runs the same steps as
tasks. Each tile answers for its core, the part that is nearer to its middle than to a neighbour's.
"""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from phm_dask.data.detections import Detections
from phm_dask.data.image import Image, NamedArray
from phm_dask.detection.model import Model
from phm_dask.detection.nms import OverlapLimits
from phm_dask.errors import PhmError
from phm_dask.files import images, paths
from phm_dask.settings import Settings

MAX_TILE_PIXELS = 2**28
_SIDE = 2560  # about 400 MB of working memory, and more for a model that zooms in
_GRAIN = 32  # tiles start at multiples of this, so their pyramids sample the image's own pixels
_LATER_NEIGHBOURS = ((0, 1), (1, -1), (1, 0), (1, 1))

Pixels = Image | images.Scene  # a decoded image, or one on disk that is cheap to read by window


@dataclass(frozen=True)
class Span:
    """A tile's place along one axis."""

    index: int
    pixels: slice
    low: float  # it reports the objects centred from here
    high: float  # to here

    def holds(self, centres: np.ndarray) -> np.ndarray:
        return (self.low <= centres) & (centres < self.high)


@dataclass(frozen=True)
class Tile:
    rows: Span
    columns: Span

    def holds(self, found: Detections) -> np.ndarray:
        return self.columns.holds(found.boxes[:, 0]) & self.rows.holds(found.boxes[:, 1])


def tiles_for(shape: tuple[int, ...], model: Model, settings: Settings) -> list[Tile]:
    """Cut an image so that every object that the model can find is whole in some tile."""
    overlap = settings.tiles.overlap
    if overlap is None:  # the diagonal of the largest object, and a little of its surroundings
        overlap = math.ceil(1.5 * min(model.largest_object(settings.search), max(shape))) + _GRAIN
    side = settings.tiles.size or max(_SIDE, 3 * overlap)
    if side < max(shape) and side < 1.5 * overlap + _GRAIN:
        raise PhmError(
            f"tiles.size={side} leaves no room for the {overlap} px overlap that the largest "
            f"objects need: use at least {2 * overlap + _GRAIN}, or lower search.max_size"
        )
    if min(side, shape[0]) * min(side, shape[1]) > MAX_TILE_PIXELS:
        raise PhmError(
            f"tiles of {side:,} px would pass the limit of {MAX_TILE_PIXELS:,} pixels: "
            "lower tiles.size or search.max_size"
        )
    down, across = (_spans(length, side, overlap) for length in shape[:2])
    return [Tile(rows, columns) for rows, columns in product(down, across)]


def _spans(length: int, side: int, overlap: int) -> list[Span]:
    """Cover a length with as few spans as possible, of about equal size."""
    if length <= side:
        return [Span(0, slice(0, length), -math.inf, math.inf)]
    count = math.ceil((length - overlap) / ((side - overlap) // _GRAIN * _GRAIN))
    step = math.ceil((length - overlap) / count / _GRAIN) * _GRAIN
    # Two tiles can place one object on different sides of their seam, so both look past it.
    slack = overlap / 8
    seams = [-math.inf, *(i * step + overlap / 2 for i in range(1, count)), math.inf]
    windows = [slice(i * step, min((i + 1) * step + overlap, length)) for i in range(count)]
    return [Span(i, windows[i], seams[i] - slack, seams[i + 1] + slack) for i in range(count)]


def open_pixels(
    model: Model, source: images.ImageSource, settings: Settings
) -> tuple[Pixels, tuple[int, ...]]:
    """Return the pixels and their shape. A TIFF stays on disk until a tile needs its window."""
    if isinstance(source, str | os.PathLike):
        path = paths.absolute(source)
        if paths.suffix(path) in (".tif", ".tiff") and images.reads_by_window(path):
            return images.open_scene(path, settings.bands), images.image_shape(path)
    array = source.pixels if isinstance(source, NamedArray) else source
    is_grey = isinstance(array, np.ndarray) and array.ndim == 2
    image = images.read_image(source, None if is_grey else settings.bands, colour=model.uses_colour)
    return image, image.shape


def find_in_tile(
    model: Model, pixels: Pixels, tile: Tile, settings: Settings, min_score: float
) -> Detections:
    """Return the objects that a tile answers for, in the whole image's coordinates."""
    window = (tile.rows.pixels, tile.columns.pixels)
    if isinstance(pixels, images.Scene):
        image = pixels.read(window, model.uses_colour)
    else:
        image = pixels[window]
    found = model.detect(image, settings.search)
    shift = np.array([tile.columns.pixels.start, tile.rows.pixels.start, 0, 0, 0])
    found = replace(found, boxes=found.boxes + shift)
    return found[tile.holds(found) & (found.scores >= min_score)]


def merge_tiles(
    tiles: Sequence[Tile], parts: Sequence[Detections], limits: OverlapLimits
) -> Detections:
    """Join the tiles' detections, best first, under the model's own ``limits`` of NMS."""
    if len(parts) == 1:
        return parts[0]
    found = Detections.concatenate(parts)
    rivals: dict[int, list[int]] = {}
    for one, other in _found_twice(tiles, parts, limits):
        rivals.setdefault(one, []).append(other)
        rivals.setdefault(other, []).append(one)
    order = np.argsort(-found.scores, kind="stable")
    kept = np.ones(len(found), bool)
    for row in order[np.isin(order, list(rivals))]:
        if kept[row]:
            kept[rivals[row]] = False
    return found[order[kept[order]]]


def _found_twice(
    tiles: Sequence[Tile], parts: Sequence[Detections], limits: OverlapLimits
) -> list[tuple[int, int]]:
    """Pair up the joined rows in which neighbouring tiles report the same object."""
    starts = np.cumsum([0, *map(len, parts)])
    at = {(tile.rows.index, tile.columns.index): i for i, tile in enumerate(tiles)}
    pairs: list[tuple[int, int]] = []
    for ((row, column), a), (down, across) in product(at.items(), _LATER_NEIGHBOURS):
        b = at.get((row + down, column + across))
        if b is not None:
            ours, theirs = _centred_in(parts[a], tiles[b]), _centred_in(parts[b], tiles[a])
            i, j = np.nonzero(limits.exceeded(parts[a][ours], parts[b][theirs]))
            pairs += zip(starts[a] + ours[i], starts[b] + theirs[j], strict=True)
    return pairs


def _centred_in(found: Detections, tile: Tile) -> np.ndarray:
    rows, columns = tile.rows.pixels, tile.columns.pixels
    centres = found.boxes[:, :2]
    inside = (centres >= (columns.start, rows.start)) & (centres < (columns.stop, rows.stop))
    return np.flatnonzero(inside.all(axis=1))


def find_tiled(
    model: Model, source: images.ImageSource, settings: Settings, min_score: float
) -> Detections:
    """Detect in a path or an array of any size, with memory for one tile at a time."""
    pixels, shape = open_pixels(model, source, settings)
    return find_in_pixels(model, pixels, shape, settings, min_score)


def find_in_pixels(
    model: Model, pixels: Pixels, shape: tuple[int, ...], settings: Settings, min_score: float
) -> Detections:
    """Like `find_tiled`, for an image that is already open."""
    tiles = tiles_for(shape, model, settings)
    if len(tiles) == 1 and isinstance(pixels, Image):  # most calls: nothing to crop or shift
        found = model.detect(pixels, settings.search)
        return found[found.scores >= min_score]
    parts = [find_in_tile(model, pixels, tile, settings, min_score) for tile in tiles]
    return merge_tiles(tiles, parts, model.overlap_limits)
