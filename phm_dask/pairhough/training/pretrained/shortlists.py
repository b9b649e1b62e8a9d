"""A finished model's out-of-fold candidates, and how they fare with a network and without."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from phm_dask.features.network import Network
from phm_dask.geometry.overlap import iou
from phm_dask.pairhough.model import PairHoughModel
from phm_dask.pairhough.pretrained.class_map import ClassMap
from phm_dask.pairhough.pretrained.crowding import SizeErrors, crowding
from phm_dask.pairhough.pretrained.masks import Masks
from phm_dask.pairhough.pretrained.mlps import FoldMlps
from phm_dask.pairhough.pretrained.rescorer import Rescorer
from phm_dask.pairhough.pretrained.segmenter import CELL, Segmenter
from phm_dask.pairhough.pretrained.selection import Room, Selection
from phm_dask.pairhough.training.scenes.changes import under_other_conditions
from phm_dask.pairhough.training.scenes.copy_paste import Cutout, with_pasted
from phm_dask.pairhough.training.scenes.scene import Scene
from phm_dask.pairhough.training.validation import out_of_fold
from phm_dask.pairhough.training.validation.out_of_fold import Outcomes, OutOfFold
from phm_dask.seeds import generator
from phm_dask.settings.features import SearchSettings

_NEAR_IOU = 0.4  # a box that misses its label by a little still shows how that was drawn


@dataclass(frozen=True, eq=False)
class Shortlist:
    """One scene, with the candidates that a network would be given."""

    scene: Scene
    repeat: int  # all but the first are under changed conditions, and half of those collages
    originals: int  # examples, before any were pasted
    selection: Selection  # at first all of the ranker's shortlist, with none to describe
    plain: OutOfFold  # what the model makes of the scene without a network
    class_map: ClassMap | None = None

    @classmethod
    def of(
        cls, scene: Scene, repeat: int, model: PairHoughModel, cutouts: Sequence[Cutout], seed: int
    ) -> Self:
        rng = generator(seed, "shortlist", scene.index, repeat)
        originals = len(scene.examples)
        if repeat:
            scene = under_other_conditions(
                with_pasted(scene, cutouts, rng) if _is_collage(repeat) else scene, rng
            )
        proposals, candidates = out_of_fold.ranked(scene, model)
        candidates = model.in_range(candidates, SearchSettings())
        distinct = model.as_one_column(model.suppress_duplicates(candidates))
        coverage = out_of_fold.coverage_of(scene, proposals, model.categories)
        seen = out_of_fold.outcomes_of(scene, distinct, model.categories)
        selection = Selection(model.shortlist(candidates), 0)
        return cls(scene, repeat, originals, selection, OutOfFold(None, coverage, *seen))

    def segmented(self, segmenter: Segmenter, network: Network) -> Self:
        """Add the scene's class map, out of fold."""
        features = segmenter.features(network, self.scene.working)
        folds = self._folds(features.shape, CELL * segmenter.step)
        return replace(self, class_map=segmenter.class_map(features, folds.ravel()))

    def selected(self, room: Room, mask_head: FoldMlps | None) -> Self:
        """Choose the candidates that the network is to describe."""
        shortlist, pixels = self.selection.candidates, math.prod(self.scene.image.shape)
        return replace(self, selection=room.select(shortlist, self._masks(mask_head), pixels))

    def outcomes(
        self, outputs: np.ndarray, model: PairHoughModel, rescorer: Rescorer
    ) -> tuple[Outcomes, SizeErrors]:
        """Finish as detection does, from the heads' out-of-fold ``outputs``."""
        model = replace(model, rescorer=rescorer)
        revised = rescorer.revised(self.selection, outputs, self._masks(rescorer.mask_head))
        moved = model.inside(revised, self.scene.image.shape)
        distinct = model.suppress_duplicates(model.in_range(moved, SearchSettings()))
        outcomes = out_of_fold.outcomes_of(self.scene, distinct, model.categories)[1]
        return outcomes, self._size_errors(distinct.boxes, distinct.scores(rescorer.calibration))

    def _size_errors(self, boxes: np.ndarray, scores: np.ndarray) -> SizeErrors:
        """Compare each example with the best box on it. Nobody drew the boxes in a collage."""
        labelled = self.scene.examples.boxes[: 0 if _is_collage(self.repeat) else None]
        near = (iou(labelled, boxes) > _NEAR_IOU) * scores
        labelled, near = labelled[near.any(axis=1)], near[near.any(axis=1)]
        best = np.array([row.argmax() for row in near], np.int64)
        errors = np.log(boxes[best, 2:4] / labelled[:, 2:4]).mean(axis=1)
        return SizeErrors(crowding(boxes, scores)[best], errors)

    def _masks(self, head: FoldMlps | None) -> Masks | None:
        if not (self.class_map and head):
            return None
        folds = self._folds(self.class_map.probabilities.shape, self.class_map.cell)
        return Masks(self.class_map, head, folds)

    def _folds(self, shape: tuple[int, ...], cell: float) -> np.ndarray:
        rows, columns = cell * (np.indices(shape[:2]) + 0.5)
        return self.scene.folds_near((columns + 1j * rows).ravel()).reshape(shape[:2])


def _is_collage(repeat: int) -> bool:
    return repeat % 2 == 1
