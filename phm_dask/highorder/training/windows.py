"""A class's windows and probabilities, from its SVM and a sample of images. No box is used."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from phm_dask.detection.calibration import Calibration
from phm_dask.features.hog import Grid, hog_pyramid
from phm_dask.geometry.boxes import Boxes, sizes
from phm_dask.highorder.encoding import EncodedImage, SizeRange
from phm_dask.highorder.localisation.exemplars import Exemplars
from phm_dask.highorder.localisation.locators import SubwindowLocator, VotingLocator, best_log_odds
from phm_dask.highorder.localisation.window_template import (
    CELLS,
    WindowTemplate,
    hog_rows,
    jittered,
)
from phm_dask.highorder.model import WeakClass
from phm_dask.highorder.patches import WEIGHT
from phm_dask.highorder.support_vectors import SupportVectors
from phm_dask.highorder.training.backdrop import is_static, static_patches
from phm_dask.highorder.training.colocalisation import colocalise
from phm_dask.highorder.training.kernel_svm import KernelSvm, stratified_folds
from phm_dask.highorder.training.platt import fit_platt
from phm_dask.highorder.training.subwindow_search import tune_search
from phm_dask.metrics.roc import accuracy_at_equal_error
from phm_dask.seeds import generator

_POSITIVES, _NEGATIVES = 150, 300  # images from which a class's windows are learned
_MIN_BURST = 0.5  # whatever the SVM's kernel, repeated words must not decide the alignment
_ALIKE = 90  # percentile of the objects' distances from their mean, within which HOG looks alike
_USUAL = (10, 90)  # percentiles of the learned windows' sizes, which leave out the wrong ones
_SMALLEST, _LARGEST = 0.4, 3.0  # times the learned windows
_COPIES, _HARD_NEGATIVES = 6, 12  # that each image gives the template


@dataclass(frozen=True, eq=False)
class ClassSample:
    """Training images with a label, followed by some without it."""

    label: str
    has_label: np.ndarray  # for every training image
    svm: KernelSvm
    supports: SupportVectors
    support_images: np.ndarray  # numbers among the training images
    indices: np.ndarray  # the sampled ones
    images: Sequence[EncodedImage]

    @property
    def truth(self) -> np.ndarray:
        return self.has_label[self.indices]

    @property
    def decisions(self) -> np.ndarray:
        return self.svm.held_out[self.indices]

    def patch_scores(self, index: int) -> np.ndarray:
        """Score an image's patches without its own coefficient, which would match them all."""
        others = self.support_images != self.indices[index]
        coefficients = self.svm.coefficients[self.support_images] * others
        return self.supports.patch_scores(self.images[index].patches, coefficients[:, None])[0]


def window_sample(positive: np.ndarray, seed: int) -> np.ndarray:
    """Choose a `ClassSample`'s images. One order serves every class, so that they share most."""
    order = generator(seed, "windows").permutation(len(positive))
    return np.append(order[positive[order]][:_POSITIVES], order[~positive[order]][:_NEGATIVES])


def learn_windows(sample: ClassSample) -> Boxes:
    """Return a window in each of the sample's images that has the label."""
    count, kernel = sample.truth.sum(), sample.supports.kernel
    static = static_patches([image.patches for image in sample.images[count:]])
    images, scores = [], []
    for index, image in enumerate(sample.images[:count]):
        kept = ~is_static(image.patches, static)
        patches = image.patches[kept]
        burst = max(_MIN_BURST - kernel.settings.burst, 0)
        patches.rows[:, WEIGHT] *= np.bincount(patches.words)[patches.words] ** -burst
        images.append(replace(image, patches=patches))
        scores.append(sample.patch_scores(index)[kept])
    return colocalise(images, scores, kernel)


def learn_class(sample: ClassSample, windows: Boxes, seed: int) -> tuple[WeakClass, np.ndarray]:
    """Learn a locator of such windows, and the calibrations. Also return the sample's log-odds."""
    kernel, truth, positives = sample.supports.kernel, sample.truth, sample.images[: len(windows)]
    in_images = windows / [[image.zoom] for image in positives]
    low, high = np.percentile(sizes(in_images), _USUAL).tolist()
    size_range = (_SMALLEST * low, _LARGEST * high)
    width, height = np.median(in_images[:, 2:4], axis=0).tolist()
    locator: VotingLocator | SubwindowLocator
    if kernel.settings.windows == "votes":
        rng = generator(seed, "class", sample.label)
        locator, scores = _learn_voting(sample, windows, size_range, rng)
    else:
        locator, size_range, scores = _learn_search(sample, windows, size_range)
    of_windows, evidence = _calibrate_windows(scores, truth), sample.decisions[:, None]
    if kernel.settings.classify_by_windows:
        evidence = np.column_stack([evidence, [best_log_odds(of_windows, own) for own in scores]])
    of_images = fit_platt(evidence, truth, sample.has_label.mean())
    log_odds = of_images.log_odds(evidence)
    learned = WeakClass(
        sample.label,
        locator,
        of_windows,
        of_images,
        size_range,
        mirrors=sample.svm.mirrors,
        sides=(width, height),
        images=int(sample.has_label.sum()),
        cost=sample.svm.cost,
        accuracy=accuracy_at_equal_error(log_odds, truth),
    )
    return learned, log_odds


def _learn_voting(
    sample: ClassSample, windows: Boxes, size_range: SizeRange, rng: np.random.Generator
) -> tuple[VotingLocator, list[np.ndarray]]:
    """Also return the scores of each image's windows, from a template and exemplars without it."""
    kernel, truth = sample.supports.kernel, sample.truth
    exemplars = Exemplars.of([image.patches for image in sample.images[: len(windows)]], windows)
    grid = Grid.fitting(float(np.median(windows[:, 2] / windows[:, 3])), CELLS)
    rows = []
    for index, image in enumerate(sample.images):
        if truth[index]:
            shown = jittered(windows[index], _COPIES, rng)
        else:  # the false positives of voting, and one window in case it has none
            proposals, _ = exemplars.propose(image, kernel, image.sizes(size_range))
            shown = np.vstack([proposals[:_HARD_NEGATIVES], windows[index % len(windows)]])
        rows.append(hog_rows(hog_pyramid(image.grey), shown, grid))
    features, sources = np.vstack(rows), np.repeat(np.arange(len(rows)), [*map(len, rows)])

    def locator_from(images: np.ndarray) -> VotingLocator:
        objects, others = features[(images & truth)[sources]], features[(images & ~truth)[sources]]
        if kernel.settings.colour:
            others = _without_lookalikes(others, objects)
        return VotingLocator(exemplars, WindowTemplate.fit(objects, others, grid))

    folds, scores = stratified_folds(truth, rng), []
    locators = {fold: locator_from(folds != fold) for fold in np.unique(folds)}
    for index, image in enumerate(sample.images):
        arguments = (hog_pyramid(image.grey), kernel, image.sizes(size_range))
        scores.append(locators[folds[index]].locate(image, *arguments, without=index)[1])
    return locator_from(np.ones_like(truth)), scores


def _without_lookalikes(others: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """The object in another colour would teach a grey template nothing but to miss the object."""
    mean = objects.mean(axis=0)
    own, theirs = (np.linalg.norm(rows - mean, axis=1) for rows in (objects, others))
    return others[theirs >= min(np.percentile(own, _ALIKE), np.median(theirs))]


def _learn_search(
    sample: ClassSample, windows: Boxes, widest: SizeRange
) -> tuple[SubwindowLocator, SizeRange, list[np.ndarray]]:
    """Also return the sizes to search, and the scores of each image's windows."""
    settings, count = sample.supports.kernel.settings, len(windows)
    patch_scores = [sample.patch_scores(index) for index in range(len(sample.images))]
    locator, size_range = tune_search(
        sample.images[:count], patch_scores[:count], windows, widest, settings
    )
    locator = replace(locator, baseline=float(np.median(sample.decisions[count:])))
    scores = [
        locator.locate(image, own, decision, settings, image.sizes(size_range))[1]
        for image, own, decision in zip(sample.images, patch_scores, sample.decisions, strict=True)
    ]
    return locator, size_range, scores


def _calibrate_windows(scores: list[np.ndarray], truth: np.ndarray) -> Calibration:
    """Take the best window of an image with the label as right, and all in other images as wrong.

    Which is best depends on the calibration, so start from equal weights and fit twice.
    """
    calibration = Calibration(1 / (np.vstack([*scores, [0, 0]]).std(axis=0) + 1e-300), 0.0)
    for _ in range(2):
        ranked = [own[np.argsort(-own @ calibration.weights, kind="stable")] for own in scores]
        kept = [own[:1] if true else own for own, true in zip(ranked, truth, strict=True)]
        calibration = fit_platt(np.vstack(kept), np.repeat(truth, [*map(len, kept)]))
    return calibration
