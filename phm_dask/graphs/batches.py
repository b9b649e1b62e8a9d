"""The graph that runs a task over a collection: one partition a batch, and one outcome an image."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import dask.bag as db
from dask.delayed import Delayed, delayed
lazy import dask.dataframe as dd
lazy import pandas as pd
lazy from distributed import warn  # unlike the standard one, it reaches a remote client

from phm_dask.data.image import NamedArray, Source
from phm_dask.errors import PhmError
from phm_dask.files import frames, paths
from phm_dask.files.parts import Record, recorded
from phm_dask.files.schemas import Schema
from phm_dask.graphs.cluster import shared
from phm_dask.graphs.survey import Batch, survey
from phm_dask.graphs.tasks import Count, Detect, Localise, Task
from phm_dask.graphs.threads import one_thread
from phm_dask.tiling import Tile, find_in_tile, merge_tiles, open_pixels, tiles_for
lazy from phm_dask.files.videos import Clip


@dataclass(frozen=True, slots=True)
class Outcome:
    """What became of one image: a result, the reason for none, or neither if done before."""

    image: str  # without credentials
    result: Any = None
    error: str | None = None
    overlay_error: str | None = None  # the result stands all the same


Finished = tuple[Batch, list[Outcome]]


def finished(task: Task, batches: Sequence[Batch]) -> db.Bag:
    """Return each batch with its outcomes, in order. The model is one node of the graph."""
    node = shared(task)
    bags = []
    for is_scene, group in groupby(batches, lambda batch: len(_tiles(task, batch)) > 1):
        if is_scene:
            scenes = [_scene(node, batch, _tiles(task, batch)) for batch in group]
            bags.append(db.from_delayed(scenes))
        else:
            bags.append(db.from_sequence(group, partition_size=1).map_partitions(_run, node))
    return db.concat(bags) if len(bags) > 1 else bags[0]


def outcomes(task: Task, sources: Sequence[Source]) -> db.Bag:
    """Return each image's outcome, in order."""
    return finished(task, survey(sources, task.every)).pluck(1).flatten()


def table(task: Task, sources: Sequence[Source]) -> dd.DataFrame:
    """Return the native table, lazily. An image that fails is named in a warning, and skipped."""
    schema = schema_of(task, sources)
    types = schema.types | ({"frame": "Int64"} if schema.has_frames else {})  # images have none
    meta = pd.DataFrame({name: pd.Series(dtype=kind) for name, kind in types.items()})
    found = outcomes(task, sources).map_partitions(_warn_of_failures)
    return found.map_partitions(rows, type(task), schema).to_dataframe(meta)


def schema_of(task: Task, sources: Sequence[Source]) -> Schema:
    return Schema(task.numbers, any(frames.is_video(s) or frames.is_frame(s) for s in sources))


def rows(results: Iterable[Outcome], kind: type[Task], schema: Schema) -> list[tuple]:
    """Return the rows of the native table."""
    done = (outcome for outcome in results if outcome.error is None)
    return [row for one in done for row in schema.rows(one.image, kind.rows(one.result))]


def record_of(results: Sequence[Outcome], keys: str) -> Record:
    counts = [0 if one.result is None else len(one.result) for one in results]
    errors = [(i, one.error) for i, one in enumerate(results) if one.error]
    overlays = [(i, one.overlay_error) for i, one in enumerate(results) if one.overlay_error]
    return Record(counts, errors, overlays, keys)


def _run(batches: Iterable[Batch], task: Task) -> list[Finished]:
    with one_thread():
        return [(batch, list(_outcomes(task, batch))) for batch in batches]


def _outcomes(task: Task, batch: Batch) -> Iterator[Outcome]:
    if batch.clip and len(batch.done) < len(batch.clip.numbers):
        yield from _frame_outcomes(task, batch, batch.clip)
        return
    for place, image in enumerate(batch.images):
        if place in batch.done or batch.problem:
            yield Outcome(recorded(str(image)), error=batch.problem)
        else:
            yield _with_overlay(task, image, attempt(image, partial(task.run, image)))


def _frame_outcomes(task: Task, batch: Batch, clip: Clip) -> Iterator[Outcome]:
    """Hold one frame at a time. Those that follow damage share its error."""
    error = None
    with closing(clip.frames()) as decoded:
        for place, name in enumerate(map(recorded, batch.images.names())):
            try:
                frame = None if error else NamedArray(name, next(decoded))
            except PhmError as damage:
                frame, error = None, str(damage)
            if frame is None or place in batch.done:
                yield Outcome(name, error=None if place in batch.done else error)
            else:
                yield attempt(frame, partial(task.run, frame))


def _with_overlay(task: Task, image: Source, found: Outcome) -> Outcome:
    if found.error or not isinstance(task, Detect) or not task.overlays:
        return found
    draw = partial(task.overlays.draw, image, found.result, task.model.labels, task.settings.bands)
    return replace(found, overlay_error=attempt(image, draw).error)


def attempt(image: Source, work: Callable[[], Any]) -> Outcome:
    """One bad image must not cost a million others their results."""
    name = recorded(str(image))
    try:
        return Outcome(name, work())
    except Exception as error:
        message = paths.redact(" ".join(str(error).split()))
        if not isinstance(error, PhmError):
            message = f"{type(error).__name__}: {message}"
        return Outcome(name, error=message if name in message else f"{name}: {message}")


def _warn_of_failures(results: Iterable[Outcome]) -> Iterator[Outcome]:
    last = None  # the frames of a damaged clip have one error
    for outcome in results:
        if outcome.error and outcome.error != last:
            warn(f"skipped: {outcome.error}")
        last = outcome.error
        yield outcome


def _tiles(task: Task, batch: Batch) -> list[Tile]:
    if isinstance(task, Localise) and batch.shape and not batch.done:
        return tiles_for(batch.shape, task.model, task.settings)
    return []


def _scene(task: Delayed, batch: Batch, tiles: list[Tile]) -> Delayed:
    """Run the steps of `tiles.find_tiled` as tasks."""
    node = shared(batch)  # it may hold an array
    opened = delayed(_open_scene)(task, node)
    parts = [delayed(_run_tile)(task, opened, tile) for tile in tiles]
    return delayed(_join_tiles)(task, node, tiles, parts)


def _open_scene(task: Localise, batch: Batch) -> Outcome:
    (image,) = batch.images
    return attempt(image, lambda: open_pixels(task.model, image, task.settings)[0])


def _run_tile(task: Localise, opened: Outcome, tile: Tile) -> Outcome:
    if opened.error:
        return opened
    lowest = task.min_score.lowest
    find = partial(find_in_tile, task.model, opened.result, tile, task.settings, lowest)
    with one_thread():
        return attempt(opened.image, find)


def _join_tiles(
    task: Detect | Count, batch: Batch, tiles: list[Tile], parts: list[Outcome]
) -> list[Finished]:
    if failed := [part for part in parts if part.error]:
        return [(batch, failed[:1])]
    (image,) = batch.images
    found = merge_tiles(tiles, [part.result for part in parts], task.model.overlap_limits)
    return [(batch, [_with_overlay(task, image, replace(parts[0], result=task.finish(found)))])]
