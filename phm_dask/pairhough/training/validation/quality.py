"""What out-of-fold predictions say of the labels, and of the model's quality."""

import numpy as np

from phm_dask.metrics.precision import average_precision, precision_recall_f1
from phm_dask.pairhough.summary import Quality
from phm_dask.pairhough.training.scenes.scene import Scene
from phm_dask.pairhough.training.validation.out_of_fold import Coverage, Outcomes, OutOfFold
from phm_dask.pairhough.training.validation.probabilities import PartialLabels

_LIKELY_UNLABELLED = 0.3  # probability


def unlabelled(outcomes: Outcomes, calibration: PartialLabels) -> np.ndarray:
    """Tell which false positives are likely to be objects that nobody labelled."""
    real = calibration.probability(outcomes.evidence)
    share = (1 - calibration.labelled) * real / (1 - calibration.labelled * real + 1e-12)
    return outcomes.apart & (share > _LIKELY_UNLABELLED)


def level_of_doubt(outcomes: Outcomes, calibration: PartialLabels) -> float:
    """Return the log-odds above which a false positive near labelled objects is not mined.

    It is that of a weak true object, but never spares more false positives than there are hits.
    """
    odds = calibration.log_odds(outcomes.evidence)
    hits, alarms = odds[outcomes.found], -np.sort(-odds[outcomes.apart & outcomes.among_objects])
    if not len(hits):
        return np.inf
    return max([np.percentile(hits, 15), *alarms[int(0.7 * len(hits)) :][:1]])


def without_suspects(
    scene: Scene, seen: OutOfFold, calibration: PartialLabels, doubt: float
) -> Scene:
    """Keep the false positives that may be unlabelled objects from becoming negatives."""
    outcomes = seen.outcomes
    if not (seen.candidates and outcomes):
        return scene
    strong = calibration.log_odds(outcomes.evidence) > doubt
    doubtful = unlabelled(outcomes, calibration) | (
        outcomes.apart & outcomes.among_objects & strong
    )
    return scene.ignoring(seen.candidates.boxes[doubtful])


def measure(
    outcomes: Outcomes, coverage: Coverage, calibration: PartialLabels, classes: int
) -> Quality:
    spared = unlabelled(outcomes, calibration)
    outcomes, coverage = outcomes[outcomes.held_out & ~spared], coverage[coverage.held_out]
    scores = calibration.probability(outcomes.evidence) * outcomes.certainty
    objects = np.bincount(coverage.classes, minlength=classes)
    precisions = [
        average_precision(scores[outcomes.classes == c], outcomes.hit[outcomes.classes == c], count)
        for c, count in enumerate(objects)
    ]
    proposed = np.bincount(coverage.classes, coverage.proposed, classes) / np.maximum(objects, 1)
    precision, recall, _ = precision_recall_f1(scores, outcomes.hit, len(coverage))
    return Quality(objects, np.array(precisions), proposed, precision, recall, int(spared.sum()))
