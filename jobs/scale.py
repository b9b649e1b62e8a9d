"""Measure how jobs scale, and print the tables as Markdown. Use a quiet Linux machine.

    python jobs/scale.py stream      time and memory for 10,000 and 100,000 small images
    python jobs/scale.py training    memory for training on ten times the training set
    python jobs/scale.py mosaic      memory and AP on one 14,400 px TIFF of the test images

The data defaults to the aircraft folder under PHM_DATA. For a quick trial, add
--counts 200 2000 --times 1 --side 3600.
"""

import argparse
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from benchmarks.measuring import in_fresh_process, peak_mib, print_table

import phm_dask

Row = dict[str, Any]
_SMALL, _DISTINCT = 96, 500  # the small images' side, and how many differ; the rest are links
_TIFF_TILE = 512


def train(data: str, model: str) -> None:
    phm_dask.PairHoughDetector().fit(data).save(model)


def write_small_images(data: str, folder: Path, count: int) -> None:
    """Cut squares around the labelled objects, so that every stage has work to do."""
    from phm_dask.files.images import read_rgb, write_picture

    distinct: list[Path] = []
    for item in phm_dask.load_dataset(data, "test"):
        rgb = read_rgb(item.image)
        for centre in item.objects.boxes[: _DISTINCT - len(distinct), 1::-1]:
            y, x = np.clip(centre - _SMALL / 2, 0, np.subtract(rgb.shape[:2], _SMALL)).astype(int)
            distinct.append(folder / ".distinct" / f"{len(distinct)}.jpg")
            write_picture(distinct[-1], rgb[y : y + _SMALL, x : x + _SMALL])
    for number, source in zip(range(count), cycle(distinct), strict=False):
        (folder / f"{number // 1000:04}").mkdir(exist_ok=True)
        os.link(source, folder / f"{number // 1000:04}" / f"{number:07}.jpg")


def stream(model: str, folder: Path, workers: int) -> Row:
    """Time the whole job, listing included, once each worker has loaded its kernels."""
    detector = phm_dask.load_model(model)
    with phm_dask.cluster(workers), tempfile.TemporaryDirectory(dir=folder.parent) as out:
        detector.detect_to(sorted(folder.glob(".distinct/*")), f"{out}/warm.parquet")
        start = time.perf_counter()
        report = detector.detect_to(folder, f"{out}/found.parquet")
        seconds = time.perf_counter() - start
        counts = {"images": report.images, "workers": workers, "rows": report.rows}
        return {**counts, "seconds": seconds, "images/s": report.images / seconds, **_peaks()}


def train_on_copies(data: str, folder: Path, times: int) -> Row:
    from phm_dask.data.dataset import LabelledImage

    folder.mkdir()
    images = tuple(
        LabelledImage(
            shutil.copy(item.image, f"{folder}/{i}-{Path(item.image).name}"), item.objects
        )
        for i, item in enumerate(phm_dask.load_dataset(data).images * times)
    )
    with phm_dask.cluster(workers=2):
        start = time.perf_counter()
        phm_dask.PairHoughDetector().fit(phm_dask.Dataset(images))
        seconds = time.perf_counter() - start
        objects = sum(len(item.objects) for item in images)
        return {"images": len(images), "objects": objects, "seconds": seconds, **_peaks()}


def _peaks() -> Row:
    from distributed import get_client

    workers = get_client().run(peak_mib).values()
    return {"client and scheduler, MiB": peak_mib(), "largest worker, MiB": max(workers)}


def write_mosaic(data: str, folder: Path, side: int) -> tuple[str, str]:
    """Lay the images out in a grid, over and over. Return its labels, and those of its pieces."""
    import tifffile

    from phm_dask.data.dataset import LabelledImage, Objects
    from phm_dask.files.formats import write_annotations
    from phm_dask.files.images import image_shape, read_rgb

    dataset = phm_dask.load_dataset(data, "test")
    across = side // max(max(image_shape(item.image)) for item in dataset)
    cell = side // across
    mosaic, parts = np.full((side, side, 3), 128, np.uint8), []
    for number, item in zip(range(across**2), cycle(dataset), strict=False):
        y, x = np.multiply(divmod(number, across), cell)
        rgb = read_rgb(item.image)
        mosaic[y : y + rgb.shape[0], x : x + rgb.shape[1]] = rgb
        parts.append(replace(item.objects, boxes=item.objects.boxes + np.array([x, y, 0, 0, 0])))
    tifffile.imwrite(folder / "mosaic.tif", mosaic, tile=(_TIFF_TILE,) * 2, compression="zstd")
    whole = LabelledImage(str(folder / "mosaic.tif"), Objects.concatenate(parts))
    write_annotations(folder / "mosaic.csv", phm_dask.Dataset((whole,)))
    write_annotations(folder / "pieces.csv", phm_dask.Dataset(dataset.images[: across**2]))
    return str(folder / "pieces.csv"), str(folder / "mosaic.csv")


def detect_and_score(model: str, labels: str) -> Row:
    out = labels.replace(".csv", "-found.parquet")
    start = time.perf_counter()
    phm_dask.load_model(model).detect_to(labels, out, min_score=0)
    cost = {"seconds": time.perf_counter() - start, "peak, MiB": peak_mib()}
    result = phm_dask.evaluate(out, labels)
    return {"input": Path(labels).stem, "AP50": result.figures["oriented"]["mean"]["ap50"], **cost}


def _apart(function: Any, *arguments: Any) -> Any:
    return in_fresh_process(function, *arguments, one_core=False)


def _streams(options: argparse.Namespace, model: str, scratch: Path) -> Iterator[Row]:
    for count in options.counts:
        folder = scratch / f"small-{count}"
        _apart(write_small_images, options.test, folder, count)
        for workers in (1, 2) if count == options.counts[0] else (2,):
            yield _apart(stream, model, folder, workers)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="+", choices=["stream", "training", "mosaic"])
    data = Path(os.environ.get("PHM_DATA", "."), "aircraft")
    parser.add_argument("--train", default=str(data / "train.csv"), metavar="DATA")
    parser.add_argument("--test", default=str(data / "test.csv"), metavar="DATA")
    parser.add_argument("--model", help="use this model, rather than training one")
    parser.add_argument("--counts", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--times", type=int, default=10, help="copies of the training set")
    parser.add_argument("--side", type=int, default=14_400, help="of the mosaic, in pixels")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        model = options.model or str(scratch / "model.zarr")
        if not options.model:  # this also compiles the kernels, whose memory is not the jobs'
            _apart(train, options.train, model)
        if "stream" in options.parts:
            print_table(
                f"Images of {_SMALL} px to Parquet", list(_streams(options, model, scratch))
            )
        if "training" in options.parts:
            row = _apart(train_on_copies, options.train, scratch / "copies", options.times)
            print_table("Training on two workers", [row])
        if "mosaic" in options.parts:
            labels = _apart(write_mosaic, options.test, scratch, options.side)
            rows = [_apart(detect_and_score, model, file) for file in labels]
            print_table(f"A TIFF of {options.side:,} px square, with no cluster", rows)


if __name__ == "__main__":
    main()
