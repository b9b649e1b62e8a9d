"""SIFT matching with RANSAC: the classic way to find a textured object from one photo.

It follows Lowe's recognition by the ratio test and clusters of poses, with RootSIFT descriptors
and a homography for each cluster.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from benchmarks.generated import fitted_boxes
from phm_dask import Dataset, Detections
from phm_dask.columns import Columns
from phm_dask.files.images import read_rgb
from phm_dask.geometry.boxes import centres, corners, sizes
from phm_dask.geometry.overlap import nms
from phm_dask.pairhough.training.scenes.scene import covered

_CONTRAST = 0.02  # half of OpenCV's default, which loses blurred and dim objects
_RATIO = 0.8  # on the sweets, 0.7 and 0.86 both lose AP
_SAME_PLACE, _SAME_POSE = 0.3, 0.6  # in object sizes, and of log(scale) + i · angle
_INLIER = 0.03  # reprojection error, in object sizes
_LEAST_INLIERS, _LEAST_FOR_HOMOGRAPHY = 3, 10
_MOST_WARP = 0.3  # object sizes between a corner by the homography and by the similarity
_EVEN_ODDS = 10  # inliers that score 0.5
_MAX_IOU, _MOST_INSIDE = 0.3, 0.8


@dataclass(frozen=True, eq=False)
class _Points(Columns):
    xy: np.ndarray
    frames: np.ndarray  # complex: size and direction
    descriptors: np.ndarray


class SiftMatcher:
    """Every training box is a template, and each can be found several times in an image."""

    def __init__(self, dataset: Dataset) -> None:
        self._sift = cv2.SIFT_create(contrastThreshold=_CONTRAST, enable_precise_upscale=True)
        self._templates = []
        for item in dataset:
            points = self._points(read_rgb(item.image))
            for box, label in zip(item.objects.boxes[:, None], item.objects.labels, strict=True):
                self._templates.append((label, box, points[covered(box, points.xy, 0)]))

    def predict(self, rgb: np.ndarray) -> Detections:
        """Return every instance, scored by its inliers."""
        points, parts = self._points(rgb), [Detections.of()]
        for label, box, template in self._templates:
            for outline, inliers in _instances(box, *_matches(template, points)):
                score = inliers / (inliers + _EVEN_ODDS)
                parts.append(Detections.of(fitted_boxes(outline[None]), [label], [score]))
        found = Detections.concatenate(parts)
        return found[nms(found.boxes, found.scores, _MAX_IOU, _MOST_INSIDE)]

    def _points(self, rgb: np.ndarray) -> _Points:
        found, rows = self._sift.detectAndCompute(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), None)
        rows = rows if found else np.empty((0, 128), np.float32)
        return _Points(
            np.reshape([point.pt for point in found], (-1, 2)) + 0.5,
            np.array([point.size * np.exp(1j * np.radians(point.angle)) for point in found]),
            np.sqrt(rows / rows.sum(axis=1, keepdims=True)),
        )


def _matches(template: _Points, scene: _Points) -> tuple[_Points, _Points]:
    """Match from the scene to the template, so that two instances do not fail the ratio test."""
    if len(template) < 2:
        return template[:0], scene[:0]
    nearest = cv2.BFMatcher().knnMatch(scene.descriptors, template.descriptors, 2)
    rows = [(a.trainIdx, a.queryIdx) for a, b in nearest if a.distance < _RATIO * b.distance]
    source, target = np.array(rows, np.int64).reshape(-1, 2).T
    return template[source], scene[target]


def _instances(
    box: np.ndarray, source: _Points, target: _Points
) -> Iterator[tuple[np.ndarray, int]]:
    """Yield the corners and the inliers of each cluster of matches that agree on a pose."""
    poses = target.frames / source.frames
    middles = target.xy @ [1, 1j] + poses * (centres(box) - source.xy @ [1, 1j])
    size = sizes(box) * np.abs(poses)
    agree = np.abs(middles[:, None] - middles) < _SAME_PLACE * size[:, None]
    agree &= np.abs(np.log(poses[:, None] / poses)) < _SAME_POSE
    while agree.sum(axis=1).max(initial=0) >= _LEAST_INLIERS:
        seed = agree.sum(axis=1).argmax()
        own = agree[seed].copy()
        agree[:, own] = False
        if fit := _verified(corners(box), source.xy[own], target.xy[own], size[seed]):
            yield fit


def _verified(
    outline: np.ndarray, source: np.ndarray, target: np.ndarray, size: float
) -> tuple[np.ndarray, int] | None:
    """Fit a homography, or a similarity where the matches are too few or close to fix one."""
    matrix, inliers = cv2.estimateAffinePartial2D(source, target, None, cv2.RANSAC, _INLIER * size)
    if matrix is None or not np.linalg.det(matrix[:, :2]) > 0:
        return None
    placed = cv2.transform(outline, matrix)[0]
    if len(source) >= _LEAST_FOR_HOMOGRAPHY:
        matrix, more = cv2.findHomography(source, target, cv2.USAC_MAGSAC, _INLIER * size)
        if matrix is not None:
            warped = cv2.perspectiveTransform(outline, matrix)[0]
            if np.linalg.norm(warped - placed, axis=1).max() < _MOST_WARP * size:
                placed, inliers = warped, more
    # A key point with two orientations matches twice, but is one piece of evidence.
    count = len(np.unique(source[inliers.ravel() > 0], axis=0))
    return (placed, count) if count >= _LEAST_INLIERS else None
