"""A model small enough to understand at a glance, for testing everything around a real one."""

import os
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from phm_dask.data.detections import Detections
from phm_dask.detection.nms import OverlapLimits
from phm_dask.estimators.base import Estimator
from phm_dask.geometry.boxes import sizes
from phm_dask.graphs.tasks import Classify
from phm_dask.graphs.writing import write_scores
from phm_dask.storage.schema import Record, records

MARK = 7


@dataclass(frozen=True, eq=False)
class BlobModel:
    """Finds bright blobs, also those that an edge cuts. A blob's brightness is its score."""

    labels: tuple[str, ...]
    size: float
    weights: np.ndarray
    watch: str | None = None  # a folder; see `_misbehave`

    uses_colour = False
    overlap_limits = OverlapLimits(0.4, 0.8)

    @cached_property
    def cache(self):
        return np.zeros(10**6)

    def _misbehave(self, grey):
        """Count the calls. At the marked image, do once what a file in the folder is named for."""
        folder = Path(self.watch)
        with open(folder / "calls", "a") as calls:
            calls.write(f"{os.getpid()} {cv2.getNumThreads()}\n")
        for fault in ("die", "hang", "raise"):
            if grey[0, 0] == MARK and (folder / fault).exists():
                (folder / fault).unlink()
                if fault == "die":
                    os._exit(1)
                if fault == "raise":
                    raise RuntimeError("a fault")
                time.sleep(3)

    def detect(self, image, search):
        grey = image.grey
        if self.watch:
            self._misbehave(grey)
        count, blobs, stats, _ = cv2.connectedComponentsWithStats((grey > 50).astype(np.uint8))
        boxes = [(x + w / 2, y + h / 2, w, h, 0) for x, y, w, h, _ in stats[1:]]
        scores = [
            grey[y : y + h, x : x + w][blobs[y : y + h, x : x + w] == i].max() / 255
            for i, (x, y, w, h, _) in enumerate(stats[1:], 1)
        ]
        found = Detections.of(boxes, [self.labels[0]] * (count - 1), scores)
        found = found[sizes(found.boxes) >= (search.min_size or 0)]
        return found[np.argsort(-found.scores, kind="stable")]

    def classify(self, image):
        return np.full(len(self.labels), image.grey.max() / 255)

    def largest_object(self, search):
        return search.max_size or self.size

    def summary(self):
        return {"classes": ", ".join(self.labels)}


records()["BlobModel"] = Record.of(
    "tests.tiny:BlobModel",
    {"labels": "list of str", "size": "float", "weights": "float64[n]", "watch": "str | none"},
)


class BlobDetector(Estimator):
    model_type = BlobModel

    def _train(self, dataset):
        largest = max(sizes(item.objects.boxes).max(initial=0) for item in dataset)
        return BlobModel(dataset.labels, float(largest), np.arange(5.0))

    def classify_to(self, sources, path, overwrite=False):
        task = Classify(self.model_, self.detection_settings)
        return write_scores(task, sources, str(path), overwrite)


def blob_detector(size=24.0, labels=("blob",), watch=None, **settings):
    detector = BlobDetector(**settings)
    detector.model_ = BlobModel(labels, size, np.arange(5.0), watch and str(watch))
    detector.trained_settings_ = detector.settings
    return detector


def blob_image(squares, shape=(64, 64)):
    """Draw (left, top, side, brightness) squares on black."""
    grey = np.zeros(shape, np.uint8)
    for left, top, side, brightness in squares:
        grey[top : top + side, left : left + side] = brightness
    return grey


def write_blob_images(folder, count):
    """Write images with 0, 1, 2, 0, ... blobs, and return their paths. A middle one is marked."""
    folder.mkdir(parents=True, exist_ok=True)
    files = [folder / f"{i:04}.png" for i in range(count)]
    for i, file in enumerate(files):
        squares = [(4 + 30 * k, 4 + i % 40, 12, 250 - 20 * k) for k in range(i % 3)]
        squares += [(0, 0, 1, MARK)] * (i == count // 2)
        Image.fromarray(blob_image(squares)).save(file)
    return [str(file) for file in files]
