"""What the benchmarks run on, and the models and files that are made from it."""

import shutil
import time
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import phm_dask
from benchmarks.measuring import Cost, peak_mib


@dataclass(frozen=True)
class Inputs:
    train: str
    test: str
    weak_train: str
    weak_test: str
    scratch: Path
    limit: int | None  # the most images of each data set; for a quick trial
    batch: int  # the images in a large job

    @property
    def model(self) -> str:
        return str(self.scratch / "detector.zarr")

    def dataset(self, name: str, most: int | None = None) -> "phm_dask.Dataset":
        """Load ``train``, ``test`` and so on, thinned evenly so that every class stays."""
        whole = phm_dask.load_dataset(getattr(self, name), "train" if "train" in name else "test")
        count = min(len(whole), most or len(whole), self.limit or len(whole))
        return phm_dask.Dataset(tuple(whole.images[i * len(whole) // count] for i in range(count)))

    def copies(self, name: str, count: int) -> Path:
        """Fill a folder with a data set's images, over and over."""
        folder = self.scratch / f"{name}-{count}"
        folder.mkdir(exist_ok=True)
        for number, item in enumerate(islice(cycle(self.dataset(name, count)), count)):
            shutil.copyfile(item.image, folder / f"{number}{Path(item.image).suffix}")
        return folder


def train_detector(inputs: Inputs) -> Cost:
    """Train, and save the model for the other benchmarks. An earlier fit compiled the kernels."""
    dataset = inputs.dataset("train")
    start = time.perf_counter()
    detector = phm_dask.PairHoughDetector().fit(dataset)
    cost = Cost(time.perf_counter() - start, peak_mib())
    detector.save(inputs.model, overwrite=True)
    return cost


def megabytes(path: Any) -> float:
    files = [Path(path)] if Path(path).is_file() else Path(path).rglob("*")
    return sum(file.stat().st_size for file in files if file.is_file()) / 1e6
