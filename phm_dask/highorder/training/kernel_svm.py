"""One SVM a class on a precomputed kernel, with its cost chosen by cross-validation."""

from dataclasses import dataclass, replace

import numpy as np

from phm_dask.highorder.training.labels import ImageLabels
from phm_dask.metrics.roc import roc_auc
from phm_dask.seeds import generator
from phm_dask.settings import Settings
from phm_dask.settings.weak import WeakSettings

FOLDS = 5
_COSTS = (3.0, 1.0, 30.0)  # for a kernel whose diagonal is 1; the first wins a tie
_ENOUGH_BACKGROUND = 10  # images, for an SVM against them alone
_MAX_MIRRORED = 4000  # mirror images triple the work, and larger sets gain little
_HANDED = 1.5  # times as many misordered pairs


@dataclass(frozen=True, eq=False)
class KernelSvm:
    """The score is Σ_t coefficients[t] · K(image, t). Its bias is left to the calibration."""

    coefficients: np.ndarray  # one for each training image
    cost: float
    held_out: np.ndarray  # each training image's score, from the fold that lacked it
    auc: float  # of those scores
    mirrors: bool = False  # K is the mean over the image and its mirror image


def tries_mirroring(images: int, settings: WeakSettings) -> bool:
    return settings.mirror and images <= _MAX_MIRRORED


def fit_svm(
    gram: np.ndarray,
    mirrored: np.ndarray | None,
    labels: ImageLabels,
    label: str,
    settings: Settings,
) -> KernelSvm:
    """Separate the images with a label from the rest.

    ``mirrored`` has the mirror images as its rows. They are as good as more examples, unless the
    class is handed, which shows in many more held-out errors.
    """
    positive, background, cost = labels.positives[label], labels.background, settings.weak.cost
    folds = stratified_folds(positive, generator(settings.random_state, "svm", label))
    # Under the L1 norm, the diagonal spans five powers of ten, and the SVM's bias alone would
    # classify the images with many patches. So each image's margin is scaled to its length.
    lengths = np.ones(len(gram), gram.dtype)
    if settings.weak.normalisation == "l1":
        np.sqrt(gram.diagonal(), lengths, where=gram.diagonal() > 0)
    plain = _cross_validated(gram, lengths, positive, background, cost, folds)
    if mirrored is None:
        return plain
    both = (2 * gram + mirrored + mirrored.T) / 4
    either = _cross_validated(both, lengths, positive, background, cost, folds)
    handed = 1 - either.auc > _HANDED * (1 - plain.auc)
    return plain if handed else replace(either, mirrors=True)


def _cross_validated(
    gram: np.ndarray,
    lengths: np.ndarray,
    positive: np.ndarray,
    background: np.ndarray,
    cost: float | None,
    folds: np.ndarray,
) -> KernelSvm:
    if (lengths != 1).any():
        gram = gram / lengths / lengths[:, None]
    costs = [cost] if cost else [c / (float(gram.diagonal().mean()) or 1.0) for c in _COSTS]
    trials = [lengths * held_out_scores(gram, positive, background, folds, c) for c in costs]
    aucs = [roc_auc(scores, positive) for scores in trials]
    best = int(np.argmax(aucs))
    coefficients = _coefficients(gram, positive, background, np.ones_like(positive), costs[best])
    return KernelSvm(coefficients / lengths, costs[best], trials[best], aucs[best])


def held_out_scores(
    gram: np.ndarray,
    positive: np.ndarray,
    background: np.ndarray,
    folds: np.ndarray,
    cost: float = _COSTS[0],
) -> np.ndarray:
    """Score each image by an SVM of the other folds."""
    scores = np.zeros(len(gram))
    for fold in np.unique(folds):
        coefficients = _coefficients(gram, positive, background, folds != fold, cost)
        scores[folds == fold] = gram[folds == fold] @ coefficients
    return scores


def stratified_folds(positive: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Spread both kinds of image evenly over the folds."""
    shuffled = rng.permutation(len(positive))
    folds = np.empty(len(positive), np.int64)
    folds[shuffled[np.argsort(positive[shuffled], kind="stable")]] = np.arange(len(folds)) % FOLDS
    return folds


def _coefficients(
    gram: np.ndarray, positive: np.ndarray, background: np.ndarray, used: np.ndarray, cost: float
) -> np.ndarray:
    """Average an SVM against all other images with one against the background alone.

    Other classes often share a class's surroundings, and then take up the whole margin.
    """
    from sklearn.svm import SVC

    problems = [used]
    if background.sum() >= _ENOUGH_BACKGROUND and not (positive | background).all():
        problems.append(used & (positive | background))
    coefficients = np.zeros(len(gram))
    for chosen in map(np.flatnonzero, problems):
        svm = SVC(kernel="precomputed", C=cost, class_weight="balanced")
        svm.fit(gram[np.ix_(chosen, chosen)], positive[chosen])
        coefficients[chosen[svm.support_]] += svm.dual_coef_[0] / len(problems)
    return coefficients
