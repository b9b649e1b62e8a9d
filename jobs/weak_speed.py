"""Time the high-order kernel and localisation on one core, and store a large Gram matrix.

    python jobs/weak_speed.py                 use a quiet machine
    python jobs/weak_speed.py --gram 0        leave out the 10,000 × 10,000 matrix

The data is the caltech folder under PHM_DATA; the large matrix repeats its images.
"""

import argparse
import itertools
import os
import tempfile
import time
import timeit
from pathlib import Path
from typing import Any

import dask
import numpy as np
import zarr
from benchmarks.measuring import peak_mib, print_table
from distributed import Client, LocalCluster

from phm_dask import HighOrderClassifier, gram_matrix
from phm_dask.data.image import Image
from phm_dask.files.formats import list_images
from phm_dask.files.images import read_grey
from phm_dask.graphs.cluster import compute
from phm_dask.graphs.remote import LOOPBACK
from phm_dask.graphs.threads import one_thread
from phm_dask.highorder.patches import PatchSets
from phm_dask.settings.features import SearchSettings

PATCHES = 400


def time_one_core(data: Path) -> list[dict[str, Any]]:
    greys = [read_grey(image) for image in list_images(data / "test")]
    with dask.config.set(scheduler="synchronous"):
        HighOrderClassifier().fit(data / "train")  # compiles, if need be
        start = time.perf_counter()
        model = HighOrderClassifier().fit(data / "train").model_
        rows = [{"step": "training", "time": time.perf_counter() - start, "unit": "s"}]
    encoded, search = [model.encoder.encode(Image(grey)) for grey in greys], SearchSettings()
    rng, large = (
        np.random.default_rng(0),
        (v.patches for v in encoded if len(v.patches) >= PATCHES),
    )
    sets = PatchSets.of([p[np.sort(rng.permutation(len(p))[:PATCHES])] for p in large])
    seconds = min(timeit.repeat(lambda: model.supports.kernel.counts(sets, sets), number=1))
    step = f"orders 1 to 3 at {PATCHES} patches"
    rows.append({"step": step, "time": 1e6 * seconds / len(sets) ** 2, "unit": "µs a pair"})
    for step, work in {
        "patches and words": lambda: [model.encoder.encode(Image(grey)) for grey in greys],
        "localising all classes, after that": lambda: [model.localise(v, search) for v in encoded],
        "classifying, all included": lambda: [model.classify(Image(grey)) for grey in greys],
    }.items():
        seconds = min(timeit.repeat(work, number=1, repeat=2))
        rows.append({"step": step, "time": 1e3 * seconds / len(greys), "unit": "ms an image"})
    return rows


def store_gram(data: Path, side: int, workers: int) -> dict[str, Any]:
    images = list(itertools.islice(itertools.cycle(list_images(data)), side))
    local = {"host": LOOPBACK, "dashboard_address": f"{LOOPBACK}:0", "threads_per_worker": 1}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=workers, memory_limit="2GiB", **local) as machines,
        Client(machines) as client,
    ):
        start, path = time.perf_counter(), f"{folder}/gram.zarr"
        compute(gram_matrix(images).to_zarr(path, compute=False), title="Comparing images")
        seconds, stored = time.perf_counter() - start, zarr.open_array(path)
        if not np.array_equal(stored[-1], stored[:, -1]) or not stored[-1].any():
            raise RuntimeError("the stored matrix is incomplete")
        peak = max(client.run(peak_mib).values())
    return {"images": side, "workers": workers, "seconds": seconds, "worker's peak, MiB": peak}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default=Path(os.getenv("PHM_DATA", "."), "caltech"))
    parser.add_argument("--gram", type=int, default=10_000, help="images in the large matrix")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    if options.gram:  # first, because a child's peak memory starts at its parent's
        print_table("Gram matrix", [store_gram(options.data, options.gram, options.workers)])
    with one_thread():
        print_table("One core", time_one_core(options.data))


if __name__ == "__main__":
    main()
