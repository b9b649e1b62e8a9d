"""What the mask head learns from: boxes on the out-of-fold class maps."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from phm_dask.pairhough.categories import Category
from phm_dask.pairhough.pretrained.masks import DELTAS, FIT, head_inputs, roi_align
from phm_dask.pairhough.ranking.box_coder import BoxCoder
from phm_dask.pairhough.training.pretrained.box_targets import BoxTargets, jittered
from phm_dask.pairhough.training.pretrained.mlp_fitting import MlpSamples
from phm_dask.pairhough.training.pretrained.shortlists import Shortlist
from phm_dask.pairhough.training.ranking.targets import UNKNOWN
from phm_dask.pairhough.training.validation.quality import without_suspects
from phm_dask.pairhough.training.validation.weighing import Weighing
from phm_dask.seeds import generator

_POSITIVES, _CANDIDATES = 24_000, 20  # boxes around the examples in all, and from each shortlist
_HUBER, _FIT_WEIGHT = 0.5, 3.0


@dataclass(frozen=True, eq=False)
class MaskSamples(MlpSamples):
    deltas: np.ndarray  # float32, and NaN where a box holds no object
    fits: np.ndarray

    def errors(self, outputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The loss is Huber's for the deltas, and cross-entropy for the fit."""
        misses = np.nan_to_num(outputs[:, DELTAS] - self.deltas[rows]).clip(-_HUBER, _HUBER)
        return np.column_stack([misses, _FIT_WEIGHT * (expit(outputs[:, FIT]) - self.fits[rows])])


@dataclass(frozen=True, eq=False)
class MaskSampler:
    categories: tuple[Category, ...]
    coder: BoxCoder
    shortlists: int  # among which the boxes are shared out
    weighing: Weighing  # of the model without a network
    seed: int

    def draw(self, shortlist: Shortlist) -> MaskSamples:
        scene = without_suspects(shortlist.scene, shortlist.plain, self.weighing)
        rng = generator(self.seed, "mask samples", scene.index, shortlist.repeat)
        class_map, examples = shortlist.class_map, scene.examples
        assert class_map
        if len(examples):
            examples = examples[rng.integers(len(examples), size=_POSITIVES // self.shortlists)]
        around = jittered(examples, self.categories, self.coder, rng)
        ranked = shortlist.selection.candidates
        proposed = class_map.proposals(ranked, 0)
        boxes = np.vstack([around, ranked.boxes[:_CANDIDATES], proposed.boxes[:_CANDIDATES]])
        targets = BoxTargets.of(boxes, scene, self.categories, self.coder)
        grids, deltas = roi_align(class_map, boxes)[0], targets.deltas.astype(np.float32)
        for axis, shift in ((3, 0), (2, 1)):  # a mask's mirror image is as good as another mask
            rows = rng.random(len(boxes)) < 0.5
            grids[rows] = np.flip(grids[rows], axis)
            deltas[np.ix_(rows, [shift, 4])] *= -1
        features, fits = head_inputs(grids, boxes).astype(np.float16), targets.fits.astype("f")
        return MaskSamples(features, targets.folds, deltas, fits)[targets.classes != UNKNOWN]
