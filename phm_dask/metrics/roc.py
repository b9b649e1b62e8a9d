"""How well scores tell the images that hold a class from those that do not."""

import numpy as np
lazy from sklearn import metrics


def accuracy_at_equal_error(scores: np.ndarray, positive: np.ndarray) -> float:
    """Return the share that is right where both kinds of error are equally likely."""
    false_rate, true_rate = roc_curve(scores, positive)
    return float(np.interp(1.0, false_rate + true_rate, true_rate))


def roc_auc(scores: np.ndarray, positive: np.ndarray) -> float:
    """Return the chance that a positive image outscores a negative one. A tie counts half."""
    false_rate, true_rate = roc_curve(scores, positive)
    return float(np.trapezoid(true_rate, false_rate))


def roc_curve(scores: np.ndarray, positive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the false and true positive rates, which are NaN without images of both kinds."""
    if positive.all() or not positive.any():
        return np.full(2, np.nan), np.full(2, np.nan)
    return metrics.roc_curve(positive, scores)[:2]
