"""Our whole `predict` beside YOLO's network alone, in one process on one core."""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from statistics import fmean, geometric_mean, median
from typing import Any

from export_yolo import SIDES, network_file

import phm_dask
from benchmarks.inputs import SETS, Inputs
from benchmarks.measuring import Row, in_fresh_process
from benchmarks.training import trained

_RATIO = "our speed ÷ YOLO's"
_LARGE = 1280  # pixels; where the median image is longer, YOLO needs its larger input
# The two take turns, so that drift hits both. Turns of one image would leave both caches cold.
_TURN = 8  # images


def beside_yolo(
    inputs: Inputs, names: Sequence[str], networks: Path, repeats: int
) -> Iterator[Row]:
    """Yield a row for each experiment, and then a summary of those that are among `SETS`."""
    ratios = {}
    for name in names:
        trained(inputs, name)
        yield (row := in_fresh_process(_measure, inputs, name, networks, repeats))
        if name in SETS:
            ratios[name] = row[_RATIO]
    if len(ratios) > 1:
        for title, choose in (("worst", min), ("best", max)):
            name = choose(ratios, key=ratios.__getitem__)
            yield {"set": f"{title}: {name}", _RATIO: ratios[name]}
        yield {"set": f"geometric mean of {len(ratios)}", _RATIO: geometric_mean(ratios.values())}


def _measure(inputs: Inputs, name: str, networks: Path, repeats: int) -> Row:
    from benchmarks.yolo_peer import Yolo
    from phm_dask.files.images import read_rgb

    images = [read_rgb(item.image) for item in inputs.experiment(name)[1]]
    side = max(SIDES) if median(max(rgb.shape) for rgb in images) > _LARGE else min(SIDES)
    detector, yolo = phm_dask.load_model(inputs.model(name)), Yolo(network_file(networks, side))
    batches = [yolo.letterboxed(rgb) for rgb in images]
    ours, theirs = _interleaved([(detector.predict, images), (yolo, batches)], repeats)
    return {
        "set": name,
        "megapixels": fmean(rgb.size for rgb in images) / 3e6,
        "our ms": ours,
        "YOLO's ms": theirs,
        "YOLO's input and precision": f"{side} px, {yolo.precision}",
        _RATIO: theirs / ours,
    }


def _interleaved(
    contenders: Sequence[tuple[Callable[[Any], object], Sequence[Any]]], repeats: int
) -> list[float]:
    """Return each one's milliseconds, as the mean of its images' medians."""
    count = len(contenders[0][1])
    times: list[list[list[float]]] = [[[] for _ in range(count)] for _ in contenders]
    for run, images in contenders:
        for image in images[:_TURN]:  # loads the kernels, and fills the buffers
            run(image)
    for _, first in product(range(repeats), range(0, count, _TURN)):
        for (run, images), own in zip(contenders, times, strict=True):
            for index in range(count)[first : first + _TURN]:
                start = time.perf_counter()
                run(images[index])
                own[index].append(time.perf_counter() - start)
    return [1000 * fmean(map(median, own)) for own in times]
