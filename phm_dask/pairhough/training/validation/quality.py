"""What out-of-fold predictions say of the labels, and of the model's quality."""

import numpy as np

from phm_dask.metrics.precision import average_precision, precision_recall_f1
from phm_dask.pairhough.ranking.candidates import likeliest
from phm_dask.pairhough.summary import Quality
from phm_dask.pairhough.training.scenes.scene import Scene
from phm_dask.pairhough.training.validation.out_of_fold import Coverage, Outcomes, OutOfFold
from phm_dask.pairhough.training.validation.probabilities import PartialLabels
from phm_dask.pairhough.training.validation.weighing import Weighing

_LIKELY_UNLABELLED = 0.3  # probability


def unlabelled(outcomes: Outcomes, calibration: PartialLabels) -> np.ndarray:
    """Tell which false positives are likely to be objects that nobody labelled."""
    real = calibration.probability(outcomes.evidence)
    share = (1 - calibration.labelled) * real / (1 - calibration.labelled * real + 1e-12)
    return outcomes.apart & (share > _LIKELY_UNLABELLED)


def without_suspects(scene: Scene, seen: OutOfFold, weighing: Weighing) -> Scene:
    """Keep the false positives that may be unlabelled objects from becoming negatives."""
    outcomes, calibration = seen.outcomes, weighing.calibration
    if not (seen.candidates and outcomes):
        return scene
    strong = calibration.log_odds(outcomes.evidence) > weighing.doubt
    doubtful = unlabelled(outcomes, calibration) | (
        outcomes.apart & outcomes.among_objects & strong
    )
    return scene.ignoring(seen.candidates.boxes[doubtful])


def measure(outcomes: Outcomes, coverage: Coverage, weighing: Weighing, scenes: int) -> Quality:
    """The objects lie in so many different ``scenes``."""
    calibration = weighing.calibration
    spared = unlabelled(outcomes, calibration)
    outcomes, coverage = outcomes[outcomes.held_out & ~spared], coverage[coverage.held_out]
    classes = outcomes.class_evidence.shape[1]
    named, certainty = likeliest(outcomes.class_evidence @ weighing.class_weights)
    scores = calibration.probability(outcomes.evidence) * certainty
    hit = named == outcomes.true_classes
    objects = np.bincount(coverage.classes, minlength=classes)
    precisions = [
        average_precision(scores[named == c], hit[named == c], count)
        for c, count in enumerate(objects.tolist())
    ]
    proposed = np.bincount(coverage.classes, coverage.proposed, classes) / np.maximum(objects, 1)
    precision, recall, _ = precision_recall_f1(scores, hit, len(coverage))
    return Quality(
        objects,
        np.array(precisions),
        proposed,
        precision,
        recall,
        int(spared.sum()),
        scenes,
    )
