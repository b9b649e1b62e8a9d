"""Which classes can be learned from a data set's image labels, and from which images."""

import logging
from dataclasses import dataclass
from typing import Self

import numpy as np

from phm_dask.data.dataset import Dataset
from phm_dask.errors import PhmError

MAX_IMAGES = 20_000  # the SVM needs the whole Gram matrix on one worker
_MIN_IMAGES = 2  # with a label, and without it: cross-validation holds one out
_NEED = f"learning from image labels needs {_MIN_IMAGES} images with a class and as many without"

log = logging.getLogger("phm_dask")


@dataclass(frozen=True, eq=False)
class ImageLabels:
    positives: dict[str, np.ndarray]  # for each class, which images have it
    background: np.ndarray  # which images have no label at all

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        """Keep the labels that enough images have and lack."""
        if len(dataset) > MAX_IMAGES:
            raise PhmError(
                f"weak training takes at most {MAX_IMAGES:,} images, not {len(dataset):,}: "
                "train on a sample"
            )
        present, positives, faults = [set(item.objects.labels) for item in dataset], {}, []
        for label in dataset.labels:
            row = np.array([label in own for own in present])
            if min(row.sum(), (~row).sum()) >= _MIN_IMAGES:
                positives[label] = row
            else:
                faults.append(f"{label!r} is in {row.sum()} of {len(row)} images")
        if not positives:
            raise PhmError(f"{_NEED} (such as a folder named background), but {', '.join(faults)}")
        if faults:
            log.warning("Some classes are left out, because %s: %s", _NEED, ", ".join(faults))
        return cls(positives, np.array([not own for own in present]))

    def select(self, images: np.ndarray) -> Self:
        positives = {label: row[images] for label, row in self.positives.items()}
        return type(self)(positives, self.background[images])
