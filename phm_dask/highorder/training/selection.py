"""Model selection: the invariance and the colour weight, by cross-validation on a small sample.

The plainer choice wins unless the other is clearly better. A kernel that ignores rotation mistakes
more clutter for objects, and one that trusts colour misses objects in colours that it never saw.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phm_dask.highorder.encoding import EncodedImage
from phm_dask.highorder.high_order_kernel import HighOrderKernel
from phm_dask.highorder.patches import Patches, PatchSets
from phm_dask.highorder.training.kernel_svm import held_out_scores, stratified_folds
from phm_dask.highorder.training.labels import ImageLabels
from phm_dask.seeds import generator
from phm_dask.settings import Settings
from phm_dask.settings.weak import WeakSettings

_IMAGES, _PER_CLASS, _MAX_IMAGES = 96, 12, 360  # in the sample: at least, for each class, at most
_MIN_EVIDENCE = 3  # images with a class, and without it, for the class to have a say
_WORDS = 300  # a sample needs fewer, and k-means is most of the time
_COLOUR_WEIGHTS = (0.0, 1.5, 4.0)  # for none, for different hues, and for shades of one hue
# Gains in the correlation of held-out scores with the labels. Two classes that look alike hold it
# to 0.7 or less, while a class that merely has a usual colour gains under 0.1.
_COLOUR_GAIN, _ROTATION_GAIN = 0.15, 0.05
# Images that best match another of their class within this many degrees: a fifth of them do if
# objects lie at any angle, and half or more in upright photos.
_SAME_ANGLE, _SCATTERED = 36, 0.4


def trial_settings(settings: Settings) -> list[Settings]:
    """Return the settings to encode the sample with, plainest first. With no choice, none."""
    weak = settings.weak
    if weak.invariance and weak.colour is not None:
        return []
    free = ["scale"] if settings.features.upright else ["scale", "rotation"]
    common = {
        "words": min(weak.words, _WORDS),
        "colour": 1.0 if weak.colour is None else weak.colour,
    }
    names: Sequence[str] = [weak.invariance] if weak.invariance else free
    return [with_weak(settings, invariance=name, **common) for name in names]


def with_weak(settings: Settings, **changes: object) -> Settings:
    return settings.model_copy(update={"weak": settings.weak.model_copy(update=changes)})


def selection_sample(labels: ImageLabels, seed: int) -> np.ndarray:
    """Take images from each class and the background in turn, so that rare classes are there."""
    order = generator(seed, "selection").permutation(len(labels.background))
    groups = np.array([*labels.positives.values(), labels.background])[:, order]
    ranks = np.where(groups, groups.cumsum(axis=1), len(order)).min(axis=0)
    count = np.clip(_PER_CLASS * len(groups), _IMAGES, _MAX_IMAGES)
    return np.sort(order[np.argsort(ranks, kind="stable")[:count]])


@dataclass(frozen=True, eq=False)
class Trial:
    """The sample, encoded for one invariance."""

    settings: WeakSettings
    patches: PatchSets
    coloured: np.ndarray  # which images are not grey

    @classmethod
    def of(cls, images: Sequence[EncodedImage], settings: WeakSettings) -> Trial:
        patches = PatchSets.of([image.patches for image in images])
        return cls(settings, patches, np.array([image.coloured for image in images]))

    def kernel(self, colour: float) -> HighOrderKernel:
        # Other norms than the root leave a small sample's SVM too little to learn from.
        changes = {"colour": colour, "normalisation": "root"}
        return HighOrderKernel(self.settings.model_copy(update=changes))

    def correlations(self, colour: float, labels: ImageLabels, used: np.ndarray) -> np.ndarray:
        """Return how well each class's held-out scores follow its label, on the ``used`` images.

        Unlike accuracy, this still tells two kernels apart when neither makes a mistake.
        """
        classes = [row[used] for row in labels.positives.values()]
        classes = [row for row in classes if min(row.sum(), (~row).sum()) >= _MIN_EVIDENCE]
        if not classes:
            return np.zeros(1)
        kernel, found = self.kernel(colour), []
        gram = kernel.by_order(self.patches.select(np.flatnonzero(used))) @ kernel.mix
        for positive in classes:
            folds = stratified_folds(positive, generator(0))
            scores = held_out_scores(gram, positive, labels.background[used], folds)
            found.append(max(np.corrcoef(scores, positive)[0, 1], 0) if scores.std() else 0.0)
        return np.array(found)

    def aligned_share(self, colour: float, labels: ImageLabels) -> float:
        """Return the share of images whose best match within their class is hardly rotated."""
        kernel, angles = self.kernel(colour), []
        for positive in labels.positives.values():
            if positive.sum() >= _MIN_EVIDENCE:
                images = self.patches.select(np.flatnonzero(positive))
                angles += [_best_angle(image, i, images, kernel) for i, image in enumerate(images)]
        return float(np.mean(np.abs(angles) < _SAME_ANGLE)) if angles else 1.0


def select(trials: Sequence[Trial], labels: ImageLabels, settings: Settings) -> Settings:
    """Fill in the invariance and the colour weight, where they are not set."""
    colour, best = settings.weak.colour, trials[0]
    if colour is None:
        colour = _colour_weight(trials, labels)
    if len(trials) > 1:
        everything = np.ones_like(labels.background)
        plain, rotating = (each.correlations(colour, labels, everything).mean() for each in trials)
        # Colour or texture may tell the classes apart at any angle, yet windows need the angle.
        scattered = trials[1].aligned_share(colour, labels) < _SCATTERED
        if rotating - plain > (-_ROTATION_GAIN if scattered else _ROTATION_GAIN):
            best = trials[1]
    return with_weak(settings, invariance=best.settings.invariance, colour=colour)


def _colour_weight(trials: Sequence[Trial], labels: ImageLabels) -> float:
    """Grey images have no say: a collection's grey class would make colour seem to help."""
    quality = {
        weight: np.max([t.correlations(weight, labels, t.coloured) for t in trials], axis=0)
        for weight in _COLOUR_WEIGHTS
    }
    best = _COLOUR_WEIGHTS[0]
    for weight in _COLOUR_WEIGHTS[1:]:
        gains = quality[weight] - quality[best]
        if gains.max() > _COLOUR_GAIN and gains.mean() > 0:
            best = weight
    return best


def _best_angle(image: Patches, index: int, images: PatchSets, kernel: HighOrderKernel) -> float:
    bins = kernel.hough_bins(image, images)
    bins = bins[bins.others != index]
    return float(np.angle(bins.poses[bins.features.argmax()], deg=True)) if len(bins) else 0.0
