"""dlib's HOG detector: trained on objects set upright, and swept over rotations of the image."""

from pathlib import Path

import cv2
import dlib
import numpy as np

from phm_dask import Dataset, Detections
from phm_dask.files.images import read_grey
from phm_dask.geometry.boxes import as_boxes, transformed
from phm_dask.geometry.overlap import nms
from phm_dask.geometry.rotation import rotation_matrix

STEP = 10  # degrees
_CONTEXT = 2.5  # a training crop's side in object sizes; the margin supplies the negatives
_MAX_IOU = 0.3
_LEAST_ODDS = 0.6  # with less, nearly every window would be a candidate


def train(dataset: Dataset, folder: str) -> None:
    """Fit one detector a class. Its window suits the small objects, so nothing is enlarged."""
    for number, label in enumerate(dataset.labels):
        owned = [(item.image, item.objects.boxes[item.objects.labels == label]) for item in dataset]
        boxes = np.concatenate([own for _, own in owned])
        window = float(np.clip(np.percentile(np.sqrt(boxes[:, 2] * boxes[:, 3]), 5), 40, 80))
        stretch = np.sqrt(np.median(boxes[:, 2] / boxes[:, 3]))
        sides = 1.3 * window * np.array([stretch, 1 / stretch])
        side = int(_CONTEXT * sides.max())
        greys = ((read_grey(image), own) for image, own in owned if len(own))
        crops = [_upright(grey, box, sides, side) for grey, own in greys for box in own]
        target = dlib.rectangle(*np.rint(side / 2 + np.append(-sides, sides - 2) / 2).astype(int))
        options = dlib.simple_object_detector_training_options()
        options.C, options.num_threads, options.detection_window_size = 5, 1, int(window**2)
        detector = dlib.train_simple_object_detector(crops, [[target]] * len(crops), options)
        detector.save(str(Path(folder, f"dlib-{number}.svm")))


def _upright(grey: np.ndarray, box: np.ndarray, sides: np.ndarray, side: int) -> np.ndarray:
    scale = np.sqrt(sides.prod() / box[2:4].prod())
    matrix = cv2.getRotationMatrix2D(tuple(box[:2] - 0.5), box[4], scale)
    matrix[:, 2] += side / 2 - box[:2]
    return cv2.warpAffine(grey, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)


class DlibSweep:
    def __init__(self, folder: str, labels: tuple[str, ...]) -> None:
        self.labels = np.array(labels)
        files = (Path(folder, f"dlib-{number}.svm") for number in range(len(labels)))
        self.detectors = [dlib.simple_object_detector(str(file)) for file in files]

    def predict(self, rgb: np.ndarray, min_score: float = 0.5) -> Detections:
        grey, found = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), []
        least_margin = float(np.log(max(min_score / (1 - min_score), _LEAST_ODDS)))
        for angle in range(0, 360, STEP):
            matrix, (height, width) = rotation_matrix(grey.shape, angle)
            rotated = cv2.warpAffine(grey, matrix, (width, height), borderValue=grey[0, 0].item())
            # The classes share one pyramid.
            windows, scores, classes = dlib.simple_object_detector.run_multiple(
                self.detectors, rotated, 0, least_margin
            )
            boxes = as_boxes(
                [
                    (w.left() + w.width() / 2, w.top() + w.height() / 2, w.width(), w.height(), 0)
                    for w in windows
                ]
            )
            back = transformed(boxes, cv2.invertAffineTransform(matrix))
            chances = 1 / (1 + np.exp(-np.array(scores)))
            found.append(Detections.of(back, self.labels[np.array(classes, int)], chances))
        candidates = Detections.concatenate(found)
        return candidates[nms(candidates.boxes, candidates.scores, _MAX_IOU)]
