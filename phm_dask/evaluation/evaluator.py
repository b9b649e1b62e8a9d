"""Matching one image's predictions with its ground truth."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from phm_dask.data.dataset import Objects
from phm_dask.data.detections import Detections
from phm_dask.evaluation import outlines
from phm_dask.evaluation.ground_truth import GEOMETRIES, Geometry, has_angle
from phm_dask.evaluation.hard_examples import hard_examples_in
from phm_dask.evaluation.match_results import (
    HIT,
    IGNORED,
    DetectionResults,
    ImageResults,
    MatchResults,
)
from phm_dask.evaluation.options import Options
from phm_dask.geometry.boxes import Boxes, angle_error, axis_aligned, transformed
from phm_dask.geometry.rotation import rotation_matrix
from phm_dask.metrics.matching import Matches, Overlaps, match_overlaps


@dataclass(frozen=True, eq=False)
class Prediction:
    """What was found in an image at one rotation, moved back onto the unrotated image."""

    found: Detections
    rotation: float = 0.0
    class_scores: Mapping[str, float] | None = None  # without them, the best detections' count


@dataclass(frozen=True, eq=False)
class PredictedImage:
    number: int  # its place in the data set
    objects: Objects
    predictions: tuple[Prediction, ...]


@dataclass(frozen=True)
class Evaluator:
    labels: tuple[str, ...]  # the classes that are scored
    geometry: Geometry | None  # the comparison that suits the labels, if they have boxes
    options: Options

    def outline_fit(self, image: PredictedImage) -> np.ndarray:
        """Return the image's evidence on each class's outline."""
        fits = [
            outlines.outline_fit(p.found, image.objects, self.labels) for p in image.predictions
        ]
        return np.sum(fits, axis=0)

    def match(self, image: PredictedImage, total_fit: np.ndarray | None = None) -> MatchResults:
        """Match every prediction. Tight boxes need the `outline_fit` summed over all images."""
        roundness = None
        if total_fit is not None:
            roundness = outlines.best_roundness(total_fit - self.outline_fit(image))
        return MatchResults.merge([self._match(image, p, roundness) for p in image.predictions])

    def _match(
        self, image: PredictedImage, prediction: Prediction, roundness: np.ndarray | None
    ) -> MatchResults:
        labels, rotation = np.array(self.labels), prediction.rotation
        found = prediction.found[np.isin(prediction.found.labels, labels)]
        objects = image.objects[np.isin(image.objects.labels, labels)]
        classes = (found.labels[:, None] == labels).argmax(axis=1)

        # `compared` and `matches["tight"]` are the oriented ones where the labels are oriented.
        compared, matches = found, {"oriented": self._at_each_threshold(found, objects)}
        matches["tight"] = matches["oriented"]
        if roundness is not None:
            compared = outlines.as_labelled(found, objects, roundness[classes])
            matches["tight"] = self._at_each_threshold(compared, objects)
        matches["upright"] = self._at_each_threshold(
            replace(found, boxes=_axis_aligned_after(found.boxes, rotation)),
            replace(objects, boxes=_axis_aligned_after(objects.boxes, rotation)),
        )
        outcome = [[HIT * m.hit + IGNORED * m.ignored for m in matches[g]] for g in GEOMETRIES]

        leading = matches["tight"][0]
        hit, true_boxes = leading.hit, objects.boxes[leading.target[leading.hit]]
        errors, oriented = np.full(len(found), np.nan, np.float32), hit.copy()
        errors[hit] = angle_error(found.boxes[hit, 4], true_boxes[:, 4])
        oriented[hit] = has_angle(true_boxes) | (self.geometry == "oriented")
        detections = DetectionResults(
            classes.astype(np.int16),
            np.full(len(found), rotation, np.float32),
            found.scores,
            np.array(outcome, np.int8).transpose(2, 0, 1),
            errors,
            oriented,
        )
        hard = hard_examples_in(
            image.number, rotation, compared, objects, leading, self.options.min_score
        )
        images = self._image_results(image.objects, prediction)
        return MatchResults(detections, images, tuple(hard) if self.geometry else ())

    def _image_results(self, objects: Objects, prediction: Prediction) -> ImageResults:
        found, given = prediction.found, prediction.class_scores
        scores = [
            given[label] if given else found.scores[found.labels == label].max(initial=0.0)
            for label in self.labels
        ]
        is_class = objects.labels[:, None] == np.array(self.labels)
        return ImageResults(
            np.array([prediction.rotation], np.float32),
            is_class[None, ~objects.difficult].sum(axis=1, dtype=np.int32),
            is_class[None, objects.difficult].sum(axis=1, dtype=np.int32),
            np.array([len(objects) == 0]),
            np.array([scores]),
            np.array([np.isin(found.labels, self.labels).sum()]),
        )

    def _at_each_threshold(self, found: Detections, objects: Objects) -> list[Matches]:
        overlaps, coco = Overlaps.between(found, objects), self.options.protocol == "coco"
        return [
            match_overlaps(overlaps, found.scores, objects.difficult, threshold, coco)
            for threshold in self.options.thresholds
        ]


def _axis_aligned_after(boxes: Boxes, rotation: float) -> Boxes:
    """Return the axis-aligned boxes as the rotated image has them, up to a shift."""
    return axis_aligned(transformed(boxes, rotation_matrix((0, 0), rotation)[0]))
