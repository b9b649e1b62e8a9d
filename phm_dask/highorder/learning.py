"""A class's windows and probabilities, from its SVM and a sample of images. No box is used."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phm_dask.detection.calibration import Calibration
from phm_dask.evaluation.categorisation import accuracy_at_equal_error
from phm_dask.features.hog import Grid, hog_pyramid
from phm_dask.geometry.boxes import Boxes, sizes
from phm_dask.highorder.alignment import learn_windows
from phm_dask.highorder.calibration import best_log_odds, fit_calibration
from phm_dask.highorder.exemplars import Exemplars
from phm_dask.highorder.locators import SubwindowLocator, VotingLocator
from phm_dask.highorder.model import WeakClass
from phm_dask.highorder.supports import Supports
from phm_dask.highorder.svm import Svm, deal_folds
from phm_dask.highorder.template import CELLS, Template, hog_rows, jittered
from phm_dask.highorder.views import SizeRange, View

_SMALLEST, _LARGEST = 0.4, 3.0  # times the learned windows
_COPIES, _FALSE_WINDOWS = 6, 12  # that each image gives the template


@dataclass(frozen=True, eq=False)
class Sample:
    """Training images with a label, followed by some without it."""

    label: str
    has_label: np.ndarray  # for every training image
    svm: Svm
    supports: Supports
    support_images: np.ndarray  # numbers among the training images
    images: np.ndarray  # the sampled ones
    views: Sequence[View]

    @property
    def truth(self) -> np.ndarray:
        return self.has_label[self.images]

    @property
    def decisions(self) -> np.ndarray:
        return self.svm.held_out[self.images]

    def patch_scores(self, image: int) -> np.ndarray:
        """Score an image's patches without its own coefficient, which would match them all."""
        others = self.support_images != self.images[image]
        coefficients = self.svm.coefficients[self.support_images] * others
        return self.supports.patch_scores(self.views[image].patches, coefficients[:, None])[0]


def learn_class(sample: Sample, zoom: float, rng: np.random.Generator) -> WeakClass:
    """Learn the windows, a locator, and calibrations. ``zoom`` is that of an ordinary view."""
    kernel, truth = sample.supports.kernel, sample.truth
    positives = sample.views[: truth.sum()]
    windows = learn_windows(positives, [*map(sample.patch_scores, range(len(positives)))], kernel)
    in_images = windows / [[view.zoom] for view in positives]
    low, high = np.percentile(sizes(in_images), [10, 90]).tolist()
    size_range = (_SMALLEST * low, _LARGEST * high)
    width, height = np.median(in_images[:, 2:4], axis=0).tolist()
    locator: VotingLocator | SubwindowLocator
    if kernel.settings.windows == "votes":
        locator, scores = _learn_voting(sample, windows, size_range, rng)
    else:
        locator = SubwindowLocator(width * zoom, height * zoom)
        scores = _held_out_subwindows(sample, locator, size_range)
    of_windows, evidence = _calibrate_windows(scores, truth), sample.decisions[:, None]
    if kernel.settings.classify_by_windows:
        evidence = np.column_stack([evidence, [best_log_odds(of_windows, own) for own in scores]])
    of_images = fit_calibration(evidence, truth, sample.has_label.mean())
    accuracy = accuracy_at_equal_error(of_images.log_odds(evidence), truth)
    return WeakClass(
        sample.label,
        locator,
        of_windows,
        of_images,
        size_range,
        mirrors=sample.svm.mirrors,
        sides=(width, height),
        images=int(sample.has_label.sum()),
        cost=sample.svm.cost,
        accuracy=accuracy,
    )


def _learn_voting(
    sample: Sample, windows: Boxes, size_range: SizeRange, rng: np.random.Generator
) -> tuple[VotingLocator, list[np.ndarray]]:
    """Also return the scores of each image's windows, from a template and exemplars without it."""
    kernel, truth = sample.supports.kernel, sample.truth
    exemplars = Exemplars.of([view.patches for view in sample.views[: len(windows)]], windows)
    grid = Grid.fitting(float(np.median(windows[:, 2] / windows[:, 3])), CELLS)
    rows = []
    for image, view in enumerate(sample.views):
        if truth[image]:
            shown = jittered(windows[image], _COPIES, rng)
        else:  # the mistakes of voting, and one window in case it makes none
            proposals, _ = exemplars.propose(view, kernel, view.sizes(size_range))
            shown = np.vstack([proposals[:_FALSE_WINDOWS], windows[image % len(windows)]])
        rows.append(hog_rows(hog_pyramid(view.grey), shown, grid))
    features, sources = np.vstack(rows), np.repeat(np.arange(len(rows)), [*map(len, rows)])

    def locator_from(images: np.ndarray) -> VotingLocator:
        objects, others = features[(images & truth)[sources]], features[(images & ~truth)[sources]]
        return VotingLocator(exemplars, Template.fit(objects, others, grid))

    folds, scores = deal_folds(truth, rng), []
    locators = {fold: locator_from(folds != fold) for fold in np.unique(folds)}
    for image, view in enumerate(sample.views):
        arguments = (hog_pyramid(view.grey), kernel, view.sizes(size_range))
        scores.append(locators[folds[image]].locate(view, *arguments, without=image)[1])
    return locator_from(np.ones_like(truth)), scores


def _held_out_subwindows(
    sample: Sample, locator: SubwindowLocator, size_range: SizeRange
) -> list[np.ndarray]:
    settings, scores = sample.supports.kernel.settings, []
    for image, view in enumerate(sample.views):
        evidence = (sample.patch_scores(image), sample.decisions[image])
        scores.append(locator.locate(view, *evidence, settings, view.sizes(size_range))[1])
    return scores


def _calibrate_windows(scores: list[np.ndarray], truth: np.ndarray) -> Calibration:
    """Take the best window of an image with the label as right, and all in other images as wrong.

    Which is best depends on the calibration, so start from equal weights and fit twice.
    """
    calibration = Calibration(1 / (np.vstack([*scores, [0, 0]]).std(axis=0) + 1e-300), 0.0)
    for _ in range(2):
        ranked = [own[np.argsort(-own @ calibration.weights, kind="stable")] for own in scores]
        kept = [own[:1] if true else own for own, true in zip(ranked, truth, strict=True)]
        calibration = fit_calibration(np.vstack(kept), np.repeat(truth, [*map(len, kept)]))
    return calibration
