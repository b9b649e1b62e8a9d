"""Judging one image, in records small enough to gather for a whole data set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from phm_dask.columns import Columns
from phm_dask.data.dataset import LabelledImage, Objects
from phm_dask.data.detections import Detections
from phm_dask.evaluation.mistakes import Mistake, mistakes_in, worst
from phm_dask.evaluation.rules import Rules
from phm_dask.geometry.boxes import Boxes, angle_error, axis_aligned, transformed
from phm_dask.metrics.matching import Matches, Overlaps, match_overlaps

FALSE_ALARM, HIT, IGNORED = 0, 1, 2
_UNTURNED = np.eye(2, 3)


@dataclass(frozen=True, eq=False)
class Verdicts(Columns):
    """One row per detection."""

    label: np.ndarray  # its place in the rules' labels
    turn: np.ndarray
    score: np.ndarray
    outcome: np.ndarray  # (n, geometries, thresholds) of FALSE_ALARM, HIT or IGNORED
    angle_error: np.ndarray  # signed degrees; NaN unless it is an oriented hit at IoU 0.5


@dataclass(frozen=True, eq=False)
class Showings(Columns):
    """One row for each time that an image was shown, at some turn."""

    turn: np.ndarray
    objects: np.ndarray  # (n, labels) counts, without difficult ones
    difficult: np.ndarray  # (n, labels) counts
    background: np.ndarray  # it has no object of any class
    scores: np.ndarray  # (n, labels) how likely the image is to hold each class


@dataclass(frozen=True, eq=False)
class Tally:
    """All that is kept of one or more images."""

    verdicts: Verdicts
    showings: Showings
    mistakes: tuple[Mistake, ...]


def merge(tallies: Sequence[Tally]) -> Tally:
    """Join one or more tallies. However they are grouped, the result is the same."""
    return Tally(
        Verdicts.concatenate([tally.verdicts for tally in tallies]),
        Showings.concatenate([tally.showings for tally in tallies]),
        worst([mistake for tally in tallies for mistake in tally.mistakes]),
    )


def judge(
    item: LabelledImage,
    found: Detections,
    rules: Rules,
    turn: float = 0.0,
    matrix: np.ndarray = _UNTURNED,
    class_scores: np.ndarray | None = None,
) -> Tally:
    """Judge what was found in an image that ``matrix`` had turned by ``turn`` degrees.

    Without ``class_scores``, the image scores as its best detection of each class does.
    """
    labels = np.array(rules.labels)
    found = found[np.isin(found.labels, labels)]
    objects = item.objects[np.isin(item.objects.labels, labels)]
    objects = replace(objects, boxes=transformed(objects.boxes, matrix))
    found_is, object_is = found.labels[:, None] == labels, objects.labels[:, None] == labels

    upright_truth = replace(objects, boxes=axis_aligned(objects.boxes))
    matches = [  # in the order of GEOMETRIES
        _at_each_threshold(found, found.boxes, objects, rules),
        _at_each_threshold(found, axis_aligned(found.boxes), upright_truth, rules),
        _at_each_threshold(found, found.axis_aligned_boxes, upright_truth, rules),
    ]
    outcome = [[HIT * m.hit + IGNORED * m.ignored for m in geometry] for geometry in matches]
    loose = matches[0][0]
    errors = np.full(len(found), np.nan, np.float32)
    errors[loose.hit] = angle_error(
        found.boxes[loose.hit, 4], objects.boxes[loose.target[loose.hit], 4]
    )
    verdicts = Verdicts(
        found_is.argmax(axis=1).astype(np.int16),
        np.full(len(found), turn, np.float32),
        found.scores,
        np.array(outcome, np.int8).transpose(2, 0, 1),
        errors,
    )

    if class_scores is None:
        class_scores = (found.scores[:, None] * found_is).max(axis=0, initial=0.0)
    showing = Showings(
        np.array([turn], np.float32),
        object_is[None, ~objects.difficult].sum(axis=1, dtype=np.int32),
        object_is[None, objects.difficult].sum(axis=1, dtype=np.int32),
        np.array([len(item.objects) == 0]),
        class_scores[None],
    )
    mistakes = mistakes_in(item.image, turn, found, objects, loose, rules.min_score)
    return Tally(verdicts, showing, tuple(mistake.before(matrix) for mistake in mistakes))


def _at_each_threshold(
    found: Detections, boxes: Boxes, objects: Objects, rules: Rules
) -> list[Matches]:
    overlaps = Overlaps.between(replace(found, boxes=boxes), objects)
    coco = rules.protocol == "coco"
    return [
        match_overlaps(overlaps, found.scores, objects.difficult, threshold, coco)
        for threshold in rules.thresholds
    ]
