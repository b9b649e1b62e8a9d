"""Cross-fitting: every learned stage can be asked to answer without one fold of the objects.

Training then sees each object as held out, for mining, calibration and its own estimate of
quality, and the finished model still uses them all.
"""

import numpy as np

FOLDS = 3
ALL_FOLDS = -1  # leave nothing out
NEVER_HELD_OUT = FOLDS  # the fold of objects whose class is too small to spare any


def members(fold: int, count: int) -> slice:
    """Select the members of an ensemble that may answer. Member k never saw fold k.

    A stage that is not cross-fitted has one member, which saw all folds.
    """
    return slice(None) if fold == ALL_FOLDS or count == 1 else slice(fold, fold + 1)


def deal_folds(images: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return each object's fold: by whole images if every class can then spare any one fold."""
    _, image_of = np.unique(images, return_inverse=True)
    counts = np.zeros((image_of.max() + 1, classes.max() + 1))
    np.add.at(counts, (image_of, classes), 1)
    totals = counts.sum(axis=0)
    shares = counts / np.maximum(totals, 1)
    load, image_folds = np.zeros((FOLDS, len(totals))), np.zeros(len(counts), np.int64)
    shuffled = rng.permutation(len(counts))
    for image in shuffled[np.argsort(-shares[shuffled].max(axis=1), kind="stable")]:
        image_folds[image] = np.argmin(load @ shares[image] + 1e-6 * load.sum(axis=1))
        load[image_folds[image]] += shares[image]
    folds = image_folds[image_of]
    for index, total in enumerate(totals):
        if total < FOLDS:
            folds[classes == index] = NEVER_HELD_OUT
        elif load[:, index].max() > 0.5:
            folds[classes == index] = rng.permutation(int(total)) % FOLDS
    return folds
