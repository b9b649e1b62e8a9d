"""A video of each video's detections, drawn once all of its clips have their results."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np

from phm_dask.data.detections import Detections
from phm_dask.errors import PhmError
from phm_dask.files import job_signatures, paths
from phm_dask.graphs.batches import attempt
from phm_dask.graphs.cluster import bag_of, compute
from phm_dask.graphs.overlays import Overlays
from phm_dask.graphs.survey import Batch
from phm_dask.graphs.tasks import Detect, Task
lazy from phm_dask.files.video_writing import comment_of, write_video
lazy from phm_dask.files.videos import Clip
lazy from phm_dask.pictures.drawing import overlay

Results = Callable[[], Sequence[Detections | None]]  # gives a worker those of a clip's frames


@dataclass(frozen=True)
class _Video:
    start: int  # of its first batch
    keys: list[str]  # of each batch
    clips: "list[Clip]"  # noqa: UP037  (unquoted, the type would import PyAV at once)
    results: list[Results]


def draw_videos(
    task: Task, batches: Sequence[Batch], results_of: Callable[[Batch], Results]
) -> dict[int, str]:
    """Draw the task's overlays. Return why any failed, by the place of the video's first frame."""
    if not isinstance(task, Detect) or not task.overlays:
        return {}
    videos = []
    for path, group in groupby(batches, lambda batch: batch.clip and batch.clip.path):
        if path and (own := list(group)):
            clips = [batch.clip for batch in own if batch.clip]
            keys = [batch.keys for batch in own]
            videos.append(_Video(own[0].start, keys, clips, list(map(results_of, own))))
    if not videos:
        return {}
    drawn = bag_of(videos, 1).map(_try_drawing, overlays=task.overlays, labels=task.model.labels)
    (errors,) = compute(drawn, title="Drawing videos")
    return {video.start: error for video, error in zip(videos, errors, strict=True) if error}


def _try_drawing(video: _Video, overlays: Overlays, labels: Sequence[str]) -> str | None:
    return attempt(video.clips[0].path, partial(_draw, video, overlays, labels)).error


def _draw(video: _Video, overlays: Overlays, labels: Sequence[str]) -> None:
    first, last = video.clips[0], video.clips[-1]
    count = sum(len(clip.numbers) for clip in video.clips)
    step = (last.seconds[-1] - first.seconds[0]) / (count - 1) if count > 1 else None
    path, digest = overlays.path_for(first.path), _digest(video, labels)
    if comment_of(path) == digest and job_signatures.is_own_output(path):
        return  # a run that retries other files need not encode this one again
    with overlays.new_file(first.path) as draft, paths.naming(draft, "write"):
        write_video(draft, _pictures(video, labels), step, comment=digest)
        job_signatures.seal_video(draft)


def _digest(video: _Video, labels: Sequence[str]) -> str:
    """Sum up all that the overlay shows."""
    digest = hashlib.sha256(ascii((video.keys, labels)).encode())
    for found in (found for results in video.results for found in results()):
        shown = (found.boxes, found.labels, found.scores) if found else ()
        digest.update(ascii([column.tolist() for column in shown]).encode())
    return digest.hexdigest()


def _pictures(video: _Video, labels: Sequence[str]) -> Iterator[tuple[float, np.ndarray]]:
    for clip, results in zip(video.clips, video.results, strict=True):
        with suppress(PhmError), closing(clip.frames()) as frames:  # the job has named any damage
            for second, frame, found in zip(clip.seconds, frames, results(), strict=False):
                yield second, overlay(frame, found, labels) if found else frame
