"""A fitted high-order model, and its paths from an image to class scores and to windows."""

import math
from dataclasses import dataclass

import numpy as np

from phm_dask.geometry.boxes import Boxes, angle_error, sizes
from phm_dask.geometry.detections import Detections
from phm_dask.geometry.explanation import Explanation
from phm_dask.geometry.overlap import suppress
from phm_dask.highorder.calibration import Calibration
from phm_dask.highorder.locators import SizeRange, SubwindowLocator, VotingLocator
from phm_dask.highorder.patches import OCTAVE
from phm_dask.highorder.supports import Supports
from phm_dask.highorder.views import Encoder, View
from phm_dask.pairhough.hog import hog_pyramid
from phm_dask.settings.features import SearchSettings

_MAX_IOU, _MOST_INSIDE = 0.3, 0.6


@dataclass(frozen=True, eq=False)
class Localiser:
    """How one class is found."""

    locator: VotingLocator | SubwindowLocator
    calibration: Calibration
    size_range: SizeRange  # in the image's pixels
    sides: tuple[float, float]  # of the usual window, in the image's pixels
    accuracy: float  # with which a held-out image's best window tells its label, at equal error

    def sizes_for(self, search: SearchSettings) -> SizeRange:
        """A limit that is set pushes the learned other one out of its way."""
        low, high = self.size_range
        low = search.min_size or min(low, (search.max_size or math.inf) / 2)
        return low, search.max_size or max(high, 2 * low)


@dataclass(frozen=True, eq=False)
class WeakClass:
    label: str
    images: int  # that had the label in training
    cost: float
    calibration: Calibration  # of the SVM's score
    accuracy: float  # on held-out images against all others, at equal error
    localiser: Localiser


@dataclass(frozen=True, eq=False)
class HighOrderModel:
    encoder: Encoder
    supports: Supports
    classes: tuple[WeakClass, ...]

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(each.label for each in self.classes)

    def classify(self, grey: np.ndarray) -> np.ndarray:
        """Return the probability that a grey image holds each class."""
        decisions = self.supports.decisions(self.encoder.view(grey).patches)
        pairs = zip(self.classes, decisions[:, None], strict=True)
        return np.array([each.calibration.probability(decision) for each, decision in pairs])

    def find(self, grey: np.ndarray, search: SearchSettings) -> Detections:
        """Return every candidate in a grey image, best first."""
        return self.localise(self.encoder.view(grey, math.inf), search)

    def localise(self, view: View, search: SearchSettings) -> Detections:
        """The part of `find` that comes after the features."""
        kernel, pyramid, parts = self.supports.kernel, hog_pyramid(view.grey), []
        if any(isinstance(each.localiser.locator, SubwindowLocator) for each in self.classes):
            decisions = self.supports.decisions(view.patches)
            patch_scores = self.supports.patch_scores(view.patches, self.supports.coefficients)
        for index, each in enumerate(self.classes):
            locator, (low, high) = each.localiser.locator, each.localiser.sizes_for(search)
            size_range = (low * view.zoom, high * view.zoom)
            if isinstance(locator, VotingLocator):
                windows, scores = locator.locate(view, pyramid, kernel, size_range)
            else:
                evidence = (patch_scores[index], decisions[index])
                windows, scores = locator.locate(view, *evidence, kernel.settings, size_range)
            chances = each.localiser.calibration.probability(scores)
            if kernel.settings.invariance != "rotation":
                windows = _cut_to(windows, view.grey.shape)
            found = Detections.of(view.in_image(windows), [each.label] * len(windows), chances)
            found = found[_wanted(found.boxes, search)]
            parts.append(found[suppress(found.boxes, found.scores, _MAX_IOU, _MOST_INSIDE)])
        found = Detections.concatenate(parts)
        return found[np.argsort(-found.scores, kind="stable")]

    def largest_object(self, search: SearchSettings) -> float:
        return max(each.localiser.sizes_for(search)[1] for each in self.classes)

    def explain(self, grey: np.ndarray, search: SearchSettings) -> Explanation:
        """Give the patch scores of the best detection's class."""
        view = self.encoder.view(grey, math.inf)
        found, rows = self.localise(view, search), view.patches.rows
        shown = self.labels.index(found.labels[0]) if len(found) else 0
        scores = self.supports.patch_scores(view.patches, self.supports.coefficients[:, [shown]])
        points, scales = rows[:, :2] / view.zoom + view.corner, np.exp2(rows[:, OCTAVE]) / view.zoom
        return Explanation(found, points, scales, patch_scores=scores[0])

    def summary(self) -> dict[str, str]:
        settings = self.supports.kernel.settings
        orders = "orders 1 to" if settings.combined and settings.order > 1 else "order"
        invariance = {
            "scale": "translation and scale",
            "rotation": "translation, scale and rotation",
        }
        facts = {
            "model": "high-order features, from image labels alone",
            "kernel": f"{orders} {settings.order}, invariant to "
            + invariance.get(settings.invariance, settings.invariance),
            "patches": f"{settings.patches}, {self.encoder.codebook.size} words, "
            f"zoom {self.encoder.describer.zoom:.2g}",
            "support images": str(len(self.supports.patches)),
        }
        for each in self.classes:
            localiser = each.localiser
            (width, height), (low, high) = localiser.sides, localiser.size_range
            way = "votes" if isinstance(localiser.locator, VotingLocator) else "subwindow search"
            facts[f"class {each.label}"] = (
                f"{each.images} images; C {each.cost:.3g}; windows of about {width:.0f}×"
                f"{height:.0f} px, sought from {low:.0f} to {high:.0f} px by {way}"
            )
            facts[f"held-out {each.label}"] = (
                f"accuracy at equal error {each.accuracy:.1%} from the whole image, "
                f"{localiser.accuracy:.1%} from its best window"
            )
        return facts


def _cut_to(windows: Boxes, shape: tuple[int, ...]) -> Boxes:
    """Cut upright windows off at the image's edges."""
    half, limit = windows[:, 2:4] / 2, shape[::-1]
    low, high = np.clip(windows[:, :2] - half, 0, limit), np.clip(windows[:, :2] + half, 0, limit)
    return np.column_stack([(low + high) / 2, high - low, windows[:, 4]])


def _wanted(boxes: Boxes, search: SearchSettings) -> np.ndarray:
    span = (search.max_angle - search.min_angle) % 360 or search.max_angle - search.min_angle
    facing = np.abs(angle_error(boxes[:, 4], search.min_angle + span / 2)) <= span / 2
    size = sizes(boxes)
    sized = ((search.min_size or 0) <= size) & (size <= (search.max_size or math.inf))
    return facing & sized & (boxes[:, 2:4].min(axis=1) >= 1)
