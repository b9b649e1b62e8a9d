"""The sizes that dense votes cover, and the patches that teach them."""

from collections.abc import Sequence

import numpy as np

from phm_dask.geometry.boxes import sizes
from phm_dask.pairhough.categories import Category
from phm_dask.pairhough.training.dense.fitting import DenseConfig
from phm_dask.pairhough.training.dense.patches import PatchSampler
from phm_dask.pairhough.training.scenes.copy_paste import Cutout
from phm_dask.pairhough.training.scenes.plan import Plan, share_out
from phm_dask.pairhough.training.scenes.scene import GroundTruth

# Distortion stands in for missing examples, but costs faint objects their faint cues.
_DISTORTED, _DISTORTED_LIMITS = 3.0, (0.25, 0.8)  # share of the patches, times the root of examples
_FINEST = 0.7  # of the small examples' size; a level still finds objects of 0.6 times its own


def finest_level(examples: GroundTruth) -> float:
    size = sizes(examples.boxes)
    small = min(np.percentile(size[examples.classes == c], 10) for c in set(examples.classes))
    return float(_FINEST * small)


def patch_sampler(
    plan: Plan, categories: Sequence[Category], cutouts: Sequence[Cutout], config: DenseConfig
) -> PatchSampler:
    examples = plan.truth[plan.truth.examples]
    positives = share_out(config.positives, np.bincount(examples.classes))
    density = config.negatives / sum(scene.area for scene in plan.scenes)
    largest = 2 * max(category.largest for category in categories)
    distorted = float(np.clip(_DISTORTED / np.sqrt(len(examples)), *_DISTORTED_LIMITS))
    return PatchSampler(
        categories, positives, density, (finest_level(examples), largest), distorted, cutouts
    )
