"""A first look at a class whose boxes may be axis-aligned: do its objects lie at many angles?"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phm_dask.features.hog import Grid
from phm_dask.geometry.boxes import Boxes, angle_error
from phm_dask.pairhough.training.classes.crops import Crops, centred
from phm_dask.pairhough.training.classes.matching import (
    MOST_STUDIED,
    agree,
    commonest,
    match_to_others,
    peak_angles,
    rotation_dependent,
)
from phm_dask.pairhough.training.classes.outline import MOST_SHAPES, Outline, fit_outline
from phm_dask.pairhough.training.classes.symmetry import mirror_match, self_matches, self_similarity

_STEP = 15.0  # degrees between the rotations that are tried: half a bin of HOG
_LONG = 1.6  # width / height of boxes whose objects may lie along the diagonal
_COMPACT = 1.35  # width / height that loosely drawn boxes of round objects reach
_RIGID = 0.4  # a match that people, animals and bicycles seldom reach at a wrong angle
_VAGUE = 0.47  # mean match that slight ovals and off-centre spots stay below
_NEARLY_ROUND = 0.35  # self-similarity; angular shapes fall below 0.2 at some rotation
_TILTED = 10  # degrees that an upright object may seem to lean
_CLEAR_GAIN = 0.27  # in an object's match, which leaves no doubt that it is rotated
_DECISIVE = 0.15  # share of such objects that makes a class rotated
_SLIGHT_GAIN = 0.1  # what a rigid object gains from about 15°
_LEANING = 0.22  # share of those; upright screens and cars have under 0.1
_FEW = 7  # objects; among more, a single one that lies askew proves nothing
_UNEXPLAINED = 0.5  # share of the variety in the boxes' shapes that the angles may leave
_LEAST_SHAPES = 6  # boxes; an outline can be made to fit fewer
_MOST_MIRRORED = 24
_SYMMETRIC = 0.6  # a mirror match
_OBLIQUE = 0.12  # a gain in that; upright classes gain under 0.05


@dataclass(frozen=True, eq=False)
class Survey:
    """Each object matched to the others at every rotation, in round windows."""

    crops: Crops
    diameters: np.ndarray
    angles: np.ndarray  # at which they agree, up to an offset that all share
    aligned: np.ndarray  # each one's match at those angles
    labelled: np.ndarray  # and at the angles of their boxes

    @classmethod
    def of(cls, crops: Crops, boxes: Boxes) -> Self:
        is_long = _elongation(crops) > _LONG
        diameters = 1.05 * np.hypot(*crops.sides.T) if is_long else 1.1 * crops.sides.max(axis=1)
        windows = centred(diameters[:, None, None], np.arange(0, 90, _STEP))
        descriptors = crops.hog(windows, Grid(7, 7), turns=4)
        in_circle = np.hypot(*np.mgrid[-3:4, -3:4]).ravel() < 3.7
        descriptors *= np.repeat(in_circle, descriptors.shape[2] // len(in_circle))
        descriptors = rotation_dependent(descriptors)
        choice = agree(descriptors, np.zeros(descriptors.shape[:2]), crops.sample(MOST_STUDIED))
        match, given = match_to_others(descriptors, choice), (boxes[:, 4] / _STEP).astype(int)
        labelled = match_to_others(descriptors, given)[np.arange(len(given)), given]
        return cls(crops, diameters, peak_angles(match), match.max(axis=1), labelled)

    @property
    def decisive(self) -> np.ndarray:
        """Which objects, each on its own evidence, do not lie as their boxes do."""
        return (self.aligned > _RIGID) & (self.aligned - self.labelled > _CLEAR_GAIN)

    @property
    def finds_no_heading(self) -> bool:
        """Whether the objects are so nearly round that only their flaws would be aligned."""
        some = self.crops.sample(MOST_STUDIED)
        crops, aligned = self.crops[some], self.aligned[some].mean()
        if _elongation(crops) > _COMPACT or not 2 * self.labelled[some].mean() < aligned < _VAGUE:
            return False
        squares = centred(crops.sides.mean(axis=1, keepdims=True), self.angles[some])
        return bool(self_similarity(self_matches(crops, squares)).min() > _NEARLY_ROUND)

    def finds_rotated(self) -> bool:
        """Whether they look rotated, against each other or all alike, or their boxes show it."""
        some = self.crops.sample(len(self.crops))
        upright = commonest(self.angles[some], 180)
        return (
            self.look_rotated(some, upright)
            or self._angles_explain_boxes(some[:MOST_SHAPES])
            or self._share_a_tilt(some[:_MOST_MIRRORED])
        )

    def look_rotated(self, rows: np.ndarray, upright: float) -> bool:
        """Free rotation always fits a little better, so it must fit clearly better, for many.

        Half turns prove nothing: an upright object that faces the other way seems to have made one.
        Quarter turns prove little, since any frame matches itself at them.
        """
        tilted, oblique = np.abs(angle_error(self.angles[rows], upright, [[180], [90]])) > _TILTED
        gains, count = tilted * (self.aligned - self.labelled)[rows], len(rows)
        by_chance = 0.07 + 0.55 / np.sqrt(max(count, _FEW))  # upright classes gain less
        decisive = np.sum(tilted & self.decisive[rows]) - (count >= _FEW)
        leaning = np.sum(oblique & (gains > _SLIGHT_GAIN)) - 1 if self._rigid(rows) else 0
        return bool(
            gains.mean() > by_chance or decisive > _DECISIVE * count or leaning > _LEANING * count
        )

    def outline(self, angles: np.ndarray) -> tuple[Outline, np.ndarray]:
        """Return the class's outline, and the angles of its long axis or its axis of symmetry."""
        some, offsets = self.crops.sample(MOST_SHAPES), np.arange(0, 180, 2.0)
        few = some[:_MOST_MIRRORED]
        windows = centred(self.diameters[few, None], angles[few])
        symmetry = 2 * mirror_match(self.crops[few], windows, offsets)
        outline, offset = fit_outline(self.crops.bounds[some], angles[some], offsets, symmetry)
        if outline.aspect < 0.75:
            outline, offset = Outline(1 / outline.aspect, outline.roundness), offset + 90
        return outline, angles + offset

    def _share_a_tilt(self, rows: np.ndarray) -> bool:
        """Objects in parallel rows agree as labelled, but their mean has oblique axes of symmetry.

        It needs two, since an upright L has one.
        """
        offsets, windows = np.arange(0, 180, 3.0), centred(self.diameters[rows, None], np.zeros(1))
        match = mirror_match(self.crops[rows], windows, offsets)
        upright = match[np.abs(angle_error(offsets, 0, 90)) <= _TILTED / 1.5].max()
        best = match.argmax()
        return bool(match[best] > _SYMMETRIC and match[best - len(match) // 2] > upright + _OBLIQUE)

    def _rigid(self, rows: np.ndarray) -> bool:
        return bool(self.aligned[rows].mean() > _RIGID)

    def _angles_explain_boxes(self, rows: np.ndarray) -> bool:
        """Boxes around a rotated object vary as its angle does, whatever its appearance."""
        if len(rows) < _LEAST_SHAPES or not self._rigid(rows):
            return False
        outline, angles = self.outline(self.angles)
        sides = self.crops.sides[rows]
        shapes, misfit = np.log(sides[:, 0] / sides[:, 1]), outline.solve(sides, angles[rows])[1]
        # Three objects' worth of misfit goes into choosing the outline and its axis.
        left = np.abs(misfit).sum() / (len(rows) - 3) + 0.01
        return bool(left < _UNEXPLAINED * np.abs(shapes - shapes.mean()).mean())


def _elongation(crops: Crops) -> float:
    """Return how long the longer boxes are: those of a long object show it only near an axis."""
    sides = crops.sides[crops.sample(len(crops))]
    return float(np.percentile(sides.max(axis=1) / sides.min(axis=1), 75))
