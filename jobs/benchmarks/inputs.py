"""What the jobs run on, and the options that choose it. Importing this loads no library."""

import argparse
import os
import shutil
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Self

import phm_dask

SETS = ("aircraft", "ships", "courts", "drone-cars", "blood-cells", "sweets")
TIMED = (*SETS, "thirteen")
_PATHS = {
    "train": "aircraft/train.csv",
    "test": "aircraft/test.csv",
    "weak_train": "graz/train",
    "weak_test": "graz/test",
}


def job_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the options that `Inputs.of` reads."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--models",
        type=Path,
        metavar="FOLDER",
        help="keep trained models here, and reuse them; empty it when training changes",
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", type=float, help="ranking.effort, for a quick trial")
    parser.add_argument("--limit", type=int, help="use at most this many images of each data set")
    return parser


@dataclass(frozen=True)
class Inputs:
    data: Path
    scratch: Path
    models: Path
    seed: int
    effort: float | None
    limit: int | None

    @classmethod
    def of(cls, options: argparse.Namespace, scratch: Path) -> Self:
        data, models = Path(os.environ.get("PHM_DATA", ".")), options.models or scratch / "models"
        return cls(data, scratch, models, options.seed, options.effort, options.limit)

    def model(self, name: str) -> Path:
        """Return where an experiment's model is kept. Other options give another name."""
        options = {"seed": self.seed, "effort": self.effort, "limit": self.limit}
        suffix = "".join(f"-{key}-{value}" for key, value in options.items() if value)
        return self.models / f"{name}{suffix}.zarr"

    def detector(self) -> phm_dask.PairHoughDetector:
        ranking = {"effort": self.effort} if self.effort else None
        return phm_dask.PairHoughDetector(random_state=self.seed, ranking=ranking)

    def experiment(self, name: str) -> tuple[phm_dask.Dataset, phm_dask.Dataset]:
        """Return a training and a test set."""
        from benchmarks.experiments import experiments

        train, test = experiments(self.data, self.scratch)[name]()
        return self._thinned(train), self._thinned(test)

    def dataset(self, name: str, most: int | None = None) -> phm_dask.Dataset:
        """Load the aircraft, or the Graz images where the name begins with ``weak``."""
        split = "train" if "train" in name else "test"
        return self._thinned(phm_dask.load_dataset(self.data / _PATHS[name], split), most)

    def _thinned(self, whole: phm_dask.Dataset, most: int | None = None) -> phm_dask.Dataset:
        """Thin evenly, so that every class stays where images are sorted by class."""
        count = min(len(whole), most or len(whole), self.limit or len(whole))
        return whole[[i * len(whole) // count for i in range(count)]]

    def copies(self, name: str, count: int) -> Path:
        """Fill a folder with a data set's images, over and over."""
        folder = self.scratch / f"{name}-{count}"
        folder.mkdir(exist_ok=True)
        for number, item in enumerate(islice(cycle(self.dataset(name, count)), count)):
            shutil.copyfile(item.image, folder / f"{number}{Path(item.image).suffix}")
        return folder
