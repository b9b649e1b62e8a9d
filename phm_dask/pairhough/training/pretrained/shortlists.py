"""A finished model's out-of-fold candidates, and how they fare with a network and without."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from phm_dask.pairhough.folds import NEVER_HELD_OUT
from phm_dask.pairhough.model import PairHoughModel
from phm_dask.pairhough.pretrained.rescorer import Rescorer
from phm_dask.pairhough.ranking.candidates import Candidates
from phm_dask.pairhough.training.scenes.changes import under_other_conditions
from phm_dask.pairhough.training.scenes.scene import Scene, held_out
from phm_dask.pairhough.training.validation import out_of_fold
from phm_dask.pairhough.training.validation.out_of_fold import Coverage, Outcomes, OutOfFold
from phm_dask.seeds import generator
from phm_dask.settings.features import SearchSettings


@dataclass(frozen=True, eq=False)
class Shortlist:
    """One scene, with the candidates that a network would be given."""

    scene: Scene
    repeat: int  # all but the first are under changed conditions
    candidates: Candidates
    plain: OutOfFold  # what the model makes of the scene without a network

    @classmethod
    def of(cls, scene: Scene, repeat: int, model: PairHoughModel, seed: int) -> Self:
        if repeat:
            scene = under_other_conditions(scene, generator(seed, "shortlist", scene.index, repeat))
        image, search, parts = scene.working, SearchSettings(), []
        searches = model.propose(image, search, [*map(held_out, scene.folds)])
        for proposed, fold in zip(searches, scene.folds, strict=True):
            own = out_of_fold.of_fold(scene, proposed, fold)
            parts.append(model.rank(image, own, held_out(fold)))
        ranked = model.in_range(Candidates.concatenate(parts), search)
        distinct = model.as_one_column(model.suppress_duplicates(ranked))
        seen = out_of_fold.outcomes_of(scene, distinct, model.categories)
        return cls(scene, repeat, model.shortlist(ranked), OutOfFold(None, None, *seen))

    @property
    def coverage(self) -> Coverage:
        truth = self.scene.truth[self.scene.truth.required]
        return Coverage(truth.classes, truth.folds != NEVER_HELD_OUT, np.ones(len(truth), bool))

    def outcomes(self, outputs: np.ndarray, model: PairHoughModel, rescorer: Rescorer) -> Outcomes:
        """Finish as detection does, from the heads' out-of-fold ``outputs``."""
        model = replace(model, rescorer=rescorer)
        moved = model.inside(rescorer.revised(self.candidates, outputs), self.scene.image.shape)
        distinct = model.suppress_duplicates(model.in_range(moved, SearchSettings()))
        return out_of_fold.outcomes_of(self.scene, distinct, model.categories)[1]
