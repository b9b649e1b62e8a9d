"""A finished model's out-of-fold candidates, and how they fare with a network and without."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from phm_dask.features.network import Network
from phm_dask.pairhough.model import PairHoughModel
from phm_dask.pairhough.pretrained.class_map import ClassMap
from phm_dask.pairhough.pretrained.rescorer import Rescorer, Room
from phm_dask.pairhough.pretrained.segmenter import CELL, Segmenter
from phm_dask.pairhough.ranking.candidates import Candidates
from phm_dask.pairhough.training.scenes.changes import under_other_conditions
from phm_dask.pairhough.training.scenes.copy_paste import Cutout, with_pasted
from phm_dask.pairhough.training.scenes.scene import Scene
from phm_dask.pairhough.training.validation import out_of_fold
from phm_dask.pairhough.training.validation.out_of_fold import Outcomes, OutOfFold
from phm_dask.seeds import generator
from phm_dask.settings.features import SearchSettings


@dataclass(frozen=True, eq=False)
class Shortlist:
    """One scene, with the candidates that a network would be given."""

    scene: Scene
    repeat: int  # all but the first are under changed conditions, and half of those collages
    originals: int  # examples, before any were pasted
    candidates: Candidates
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
                with_pasted(scene, cutouts, rng) if repeat % 2 else scene, rng
            )
        proposals, candidates = out_of_fold.ranked(scene, model)
        candidates = model.in_range(candidates, SearchSettings())
        distinct = model.as_one_column(model.suppress_duplicates(candidates))
        coverage = out_of_fold.coverage_of(scene, proposals, model.categories)
        seen = out_of_fold.outcomes_of(scene, distinct, model.categories)
        return cls(
            scene, repeat, originals, model.shortlist(candidates), OutOfFold(None, coverage, *seen)
        )

    def segmented(self, segmenter: Segmenter, network: Network) -> Self:
        """Add the scene's class map, out of fold."""
        features = segmenter.features(network, self.scene.working)
        rows, columns = CELL * segmenter.step * (np.indices(features.shape[:2]) + 0.5)
        folds = self.scene.folds_near((columns + 1j * rows).ravel())
        return replace(self, class_map=segmenter.class_map(features, folds))

    def in_room(self, room: Room) -> tuple[Candidates, int]:
        return room.filled(self.candidates, self.class_map, math.prod(self.scene.image.shape))

    def outcomes(self, outputs: np.ndarray, model: PairHoughModel, rescorer: Rescorer) -> Outcomes:
        """Finish as detection does, from the heads' out-of-fold ``outputs``."""
        model = replace(model, rescorer=rescorer)
        revised = rescorer.revised(self.in_room(rescorer.room)[0], outputs, self.class_map)
        moved = model.inside(revised, self.scene.image.shape)
        distinct = model.suppress_duplicates(model.in_range(moved, SearchSettings()))
        return out_of_fold.outcomes_of(self.scene, distinct, model.categories)[1]
