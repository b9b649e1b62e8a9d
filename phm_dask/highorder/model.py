"""A fitted high-order model, and its paths from an image to class scores and to windows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from phm_dask.data.detections import Detections
from phm_dask.data.explanation import Explanation
from phm_dask.data.image import Image
from phm_dask.detection.calibration import Calibration
from phm_dask.detection.network_gain import NetworkGain
from phm_dask.detection.nms import OverlapLimits
from phm_dask.detection.search import in_search_range
from phm_dask.features.hog import hog_pyramid
from phm_dask.geometry.boxes import Boxes, clipped
from phm_dask.geometry.overlap import nms
from phm_dask.highorder.colour import has_colour
from phm_dask.highorder.encoding import EncodedImage, Encoder, SizeRange
from phm_dask.highorder.localisation.locators import SubwindowLocator, VotingLocator, best_log_odds
from phm_dask.highorder.patches import OCTAVE
from phm_dask.highorder.pretrained import NetworkSvms
from phm_dask.highorder.support_vectors import SupportVectors
from phm_dask.settings.features import SearchSettings

_LIMITS = OverlapLimits(iou=0.3, inside=0.6)  # each class is found without regard to the others
_INVARIANCES: dict[str | None, str] = {
    "translation": "translation",
    "scale": "translation and scale",
    "rotation": "translation, scale and rotation",
}


@dataclass(frozen=True, eq=False)
class WeakClass:
    """How one class is found and scored. Sizes are in the image's pixels."""

    label: str
    locator: VotingLocator | SubwindowLocator
    window_calibration: Calibration  # of the locator's scores
    image_calibration: Calibration  # of the SVM's score and, if wanted, the best window's log-odds
    size_range: SizeRange
    mirrors: bool  # the SVM scores the mean over an image and its mirror image
    sides: tuple[float, float]  # of the usual window
    images: int  # that had the label in training
    cost: float
    accuracy: float  # on held-out images against all others, at equal error

    def sizes(self, search: SearchSettings) -> SizeRange:
        """Return the learned range, however narrow, unless the search sets a limit."""
        limited = search.min_size or search.max_size
        return search.size_range(*self.size_range) if limited else self.size_range


@dataclass(frozen=True, eq=False)
class HighOrderModel:
    encoder: Encoder
    supports: SupportVectors
    classes: tuple[WeakClass, ...]
    for_grey: HighOrderModel | None = None  # takes the grey images, if this model uses colour
    pretrained: NetworkSvms | None = None
    network_gain: NetworkGain | None = None  # if training tried a network

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(each.label for each in self.classes)

    @property
    def uses_colour(self) -> bool:
        return self.for_grey is not None

    @property
    def overlap_limits(self) -> OverlapLimits:
        return _LIMITS

    def classify(self, image: Image) -> np.ndarray:
        """Return the probability that the image holds each class."""
        model = self.for_grey if self.for_grey and not has_colour(image) else self
        rows = list(zip(model.classes, model._evidence(image), strict=True))
        if self.pretrained:
            log_odds = np.array([each.image_calibration.log_odds(row) for each, row in rows])
            return self.pretrained.probabilities(image, log_odds)
        return np.array([each.image_calibration.probability(row) for each, row in rows])

    def _evidence(self, image: Image) -> np.ndarray:
        """Return a row for each class's calibration."""
        encoded = self.encoder.encode(image)
        decisions = self.supports.decisions(encoded.patches)
        if any(mirrors := [each.mirrors for each in self.classes]):
            mirrored = self.supports.decisions(self.encoder.encode(image[:, ::-1]).patches)
            decisions = np.where(mirrors, (decisions + mirrored) / 2, decisions)
        evidence = [decisions]
        if self.supports.kernel.settings.classify_by_windows:
            # A photo of any resolution may show the object as large as the training images did.
            usual = replace(encoded, zoom=self.encoder.extractor.zoom)
            located = self._locate(usual, SearchSettings())
            evidence.append(
                np.array([best_log_odds(c.window_calibration, s) for c, _, s in located])
            )
        return np.column_stack(evidence)

    def detect(self, image: Image, search: SearchSettings) -> Detections:
        """Return every candidate, best first."""
        if self.for_grey and not has_colour(image):
            return self.for_grey.detect(image, search)
        return self.localise(self.encoder.encode(image, math.inf), search)

    def localise(self, encoded: EncodedImage, search: SearchSettings) -> Detections:
        """The part of `detect` that comes after the features."""
        parts = []
        for each, windows, scores in self._locate(encoded, search):
            if not self.supports.kernel.rotates:
                windows = clipped(windows, encoded.grey.shape)
            chances = each.window_calibration.probability(scores)
            found = Detections.of(encoded.in_image(windows), [each.label] * len(windows), chances)
            found = found[_wanted(found.boxes, search)]
            parts.append(found[nms(found.boxes, found.scores, _LIMITS.iou, _LIMITS.inside)])
        found = Detections.concatenate(parts)
        return found[np.argsort(-found.scores, kind="stable")]

    def _locate(
        self, encoded: EncodedImage, search: SearchSettings
    ) -> Iterator[tuple[WeakClass, Boxes, np.ndarray]]:
        """Yield each class with its windows in the encoded image, and their scores."""
        kernel = self.supports.kernel
        if kernel.settings.windows == "votes":
            pyramid = hog_pyramid(encoded.grey)
        else:
            decisions = self.supports.decisions(encoded.patches)
            patch_scores = self.supports.patch_scores(encoded.patches, self.supports.coefficients)
        for index, each in enumerate(self.classes):
            size_range = encoded.sizes(each.sizes(search))
            if isinstance(each.locator, VotingLocator):
                yield each, *each.locator.locate(encoded, pyramid, kernel, size_range)
            else:
                evidence = (patch_scores[index], decisions[index])
                yield each, *each.locator.locate(encoded, *evidence, kernel.settings, size_range)

    def largest_object(self, search: SearchSettings) -> float:
        classes = self.classes + (self.for_grey.classes if self.for_grey else ())
        return max(each.sizes(search)[1] for each in classes)

    def explain(self, image: Image, search: SearchSettings, min_score: float) -> Explanation:
        """Give the patch scores of the best detection's class."""
        if self.for_grey and not has_colour(image):
            return self.for_grey.explain(image, search, min_score)
        encoded = self.encoder.encode(image, math.inf)
        found, rows = self.localise(encoded, search), encoded.patches.rows
        shown = self.labels.index(found.labels[0]) if len(found) else 0
        scores = self.supports.patch_scores(encoded.patches, self.supports.coefficients[:, [shown]])
        points = rows[:, :2] / encoded.zoom + encoded.corner
        scales = np.exp2(rows[:, OCTAVE]) / encoded.zoom
        return Explanation(found, points, scales, patch_scores=scores[0])

    def summary(self) -> dict[str, str]:
        settings = self.supports.kernel.settings
        orders = "orders 1 to" if settings.combined and settings.order > 1 else "order"
        invariance = _INVARIANCES[settings.invariance]
        facts = {
            "model": "high-order features, from image labels alone",
            "kernel": f"{orders} {settings.order}, invariant to {invariance}",
            "colour": f"used, with weight {settings.colour:g}" if settings.colour else "not used",
            "patches": f"{settings.patches}, {self.encoder.codebook.size} words, "
            f"zoom {self.encoder.extractor.zoom:.2g}",
            "windows": "by " + settings.windows.replace("_", " "),
            "support images": str(len(self.supports.patches)),
        }
        for each in self.classes:
            (width, height), (low, high) = each.sides, each.size_range
            facts[f"class {each.label}"] = (
                f"{each.images} images{' and their mirror images' * each.mirrors}, "
                f"C {each.cost:.3g}, windows of about {width:.0f}×"
                f"{height:.0f} px, sought from {low:.0f} to {high:.0f} px"
            )
        held_out = (f"{each.label} {100 * each.accuracy:.1f}" for each in self.classes)
        facts["held-out accuracy"] = f"{', '.join(held_out)} (at equal error, against all others)"
        return facts | (self.network_gain.facts("accuracy") if self.network_gain else {})


def _wanted(boxes: Boxes, search: SearchSettings) -> np.ndarray:
    wanted = in_search_range(boxes, search, search.min_size or 0, search.max_size or math.inf)
    return wanted & (boxes[:, 2:4].min(axis=1) >= 1)
