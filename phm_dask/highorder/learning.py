"""From a class's SVM and a sample of images to its localiser. No true box is used."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phm_dask.evaluation.categorisation import accuracy_at_equal_error
from phm_dask.geometry.boxes import Boxes, sizes
from phm_dask.highorder.alignment import learn_windows
from phm_dask.highorder.calibration import Calibration
from phm_dask.highorder.exemplars import Exemplars
from phm_dask.highorder.locators import SizeRange, SubwindowLocator, VotingLocator
from phm_dask.highorder.model import Localiser
from phm_dask.highorder.supports import Supports
from phm_dask.highorder.svm import deal_folds
from phm_dask.highorder.template import CELLS, Template, hog_rows, jittered
from phm_dask.highorder.views import View
from phm_dask.pairhough.hog import Grid, hog_pyramid

_SMALLEST, _LARGEST = 0.4, 3.0  # times the learned windows
_COPIES, _FALSE_WINDOWS = 6, 12  # that each image gives the template


@dataclass(frozen=True, eq=False)
class Sample:
    """Training images with a label, followed by some without it."""

    views: Sequence[View]
    positives: int
    supports: Supports
    column: int  # the label's, among the supports' coefficients
    own_rows: np.ndarray  # each image's place among the supports, or -1
    decisions: np.ndarray  # each image's held-out SVM score

    @property
    def truth(self) -> np.ndarray:
        return np.arange(len(self.views)) < self.positives

    def patch_scores(self, image: int) -> np.ndarray:
        """Score an image's patches without its own coefficient, which would match them all."""
        others = np.arange(len(self.supports.patches)) != self.own_rows[image]
        coefficients = self.supports.coefficients[:, [self.column]] * others[:, None]
        return self.supports.patch_scores(self.views[image].patches, coefficients)[0]

    def size_range(self, image: int, in_image: SizeRange) -> SizeRange:
        return in_image[0] * self.views[image].zoom, in_image[1] * self.views[image].zoom


def learn_localiser(sample: Sample, zoom: float, rng: np.random.Generator) -> Localiser:
    kernel, positives = sample.supports.kernel, sample.views[: sample.positives]
    windows = learn_windows(positives, [*map(sample.patch_scores, range(len(positives)))], kernel)
    in_images = windows / [[view.zoom] for view in positives]
    low, high = np.percentile(sizes(in_images), [10, 90])
    size_range = (_SMALLEST * float(low), _LARGEST * float(high))
    width, height = np.median(in_images[:, 2:4], axis=0).tolist()
    locator: VotingLocator | SubwindowLocator
    if kernel.settings.windows == "votes":
        locator, scores = _learn_voting(sample, windows, size_range, rng)
    else:
        locator = SubwindowLocator(width * zoom, height * zoom)
        scores = _held_out_subwindows(sample, locator, size_range)
    calibration, accuracy = _calibrate(scores, sample.truth)
    return Localiser(locator, calibration, size_range, (width, height), accuracy)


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
            proposals, _ = exemplars.propose(view, kernel, sample.size_range(image, size_range))
            shown = np.vstack([proposals[:_FALSE_WINDOWS], windows[image % len(windows)]])
        rows.append(hog_rows(hog_pyramid(view.grey), shown, grid))
    features, sources = np.vstack(rows), np.repeat(np.arange(len(rows)), [*map(len, rows)])

    def locator_from(images: np.ndarray) -> VotingLocator:
        objects, others = features[(images & truth)[sources]], features[(images & ~truth)[sources]]
        return VotingLocator(exemplars, Template.fit(objects, others, grid))

    folds, scores = deal_folds(truth, rng), []
    locators = {fold: locator_from(folds != fold) for fold in np.unique(folds)}
    for image, view in enumerate(sample.views):
        arguments = (hog_pyramid(view.grey), kernel, sample.size_range(image, size_range))
        scores.append(locators[folds[image]].locate(view, *arguments, without=image)[1])
    return locator_from(np.ones_like(truth)), scores


def _held_out_subwindows(
    sample: Sample, locator: SubwindowLocator, size_range: SizeRange
) -> list[np.ndarray]:
    settings, scores = sample.supports.kernel.settings, []
    for image, view in enumerate(sample.views):
        evidence = (sample.patch_scores(image), sample.decisions[image])
        scores.append(
            locator.locate(view, *evidence, settings, sample.size_range(image, size_range))[1]
        )
    return scores


def _calibrate(scores: list[np.ndarray], truth: np.ndarray) -> tuple[Calibration, float]:
    """Take the best window of an image with the label as right, and all in other images as wrong.

    Which is best depends on the calibration, so start from equal weights and fit twice.
    """
    calibration = Calibration(1 / (np.vstack([*scores, [0, 0]]).std(axis=0) + 1e-300), 0.0)
    for _ in range(2):
        ranked = [own[np.argsort(-own @ calibration.weights, kind="stable")] for own in scores]
        kept = [own[:1] if true else own for own, true in zip(ranked, truth, strict=True)]
        calibration = Calibration.fit(np.vstack(kept), np.repeat(truth, [*map(len, kept)]))
    best = np.array([calibration.probability(own).max(initial=0) for own in scores])
    return calibration, accuracy_at_equal_error(best, truth)
