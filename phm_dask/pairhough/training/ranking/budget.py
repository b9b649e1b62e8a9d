"""How much the ranker is shown, and for how long. Costly training is for classes that need it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from phm_dask.features.hog import Grid
from phm_dask.geometry.boxes import padded
from phm_dask.pairhough.categories import Category, Views
from phm_dask.pairhough.ranking.descriptors import HogDescriptor
from phm_dask.pairhough.training.ranking.samples import RefinerConfig, Sampler
from phm_dask.pairhough.training.ranking.targets import EXACT, ROUGH
from phm_dask.pairhough.training.scenes.plan import Plan, share_out
from phm_dask.settings.detector import RankingSettings

_TEMPLATE_SAMPLES = 16_000  # negatives, shared out among the views, and half as many positives
_SCENE_AUGMENTATIONS = 120  # at least, over all scenes
_PASTED_MARGIN = -0.2  # surroundings that were made up say nothing about the objects


@dataclass(frozen=True)
class RefinerSize:
    """The size of one refiner, and of its training in each round."""

    cells: int
    samples: int  # across a cell
    margin: float
    hidden: int
    steps: int
    positives: int
    negatives: int


@dataclass(frozen=True)
class Budget:
    refiners: tuple[RefinerSize, ...]
    distorted: float  # share of the scenes' augmentations
    scenes: int  # that are searched for negatives
    pixels: float  # in those


RIGID = Budget(
    (
        RefinerSize(42, 4, 0.3, 56, 2400, 56_000, 36_000),
        RefinerSize(72, 5, 0.1, 56, 1300, 36_000, 30_000),
    ),
    distorted=0.7,
    scenes=250,
    pixels=32e6,
)
# For classes that votes miss too often. A second window, with surroundings, errs differently.
VARIED = Budget(
    (
        RefinerSize(48, 4, 0.3, 96, 2500, 45_000, 60_000),
        RefinerSize(90, 5, 0.1, 128, 3000, 45_000, 95_000),
        RefinerSize(110, 4, 0.55, 128, 3000, 45_000, 95_000),
    ),
    distorted=0.25,  # such classes vary enough by themselves
    scenes=700,
    pixels=200e6,
)


def rounds(budget: Budget) -> list[tuple[float, Budget]]:
    """Return each round's share of the training steps, and how widely it then searches.

    The first has only easy negatives, the last one's search mines none, and a third gains nothing.
    """
    return [(0.5, budget), (1.0, replace(budget, scenes=RIGID.scenes))]


def refiner_configs(
    plan: Plan, budget: Budget, settings: RankingSettings
) -> tuple[RefinerConfig, ...]:
    """The first refiner learns to reach far, and the others to score exactly."""
    examples = plan.truth[plan.truth.examples]
    objects = np.bincount(examples.classes)
    pasted = np.mean([scene.margin > 0 for scene in plan.scenes if len(scene.truth)]) > 0.5
    growth = min(len(objects) ** 0.25, 2)
    patience = np.clip(np.sqrt(len(examples) / 400), 0.4, 1)  # few examples are soon learned
    configs = []
    for index, size in enumerate(budget.refiners if settings.refine else ()):
        margin = size.margin + _PASTED_MARGIN * pasted
        windows = padded(examples.boxes, margin)
        aspect = float(np.exp(np.log(windows[:, 2] / windows[:, 3]).mean()))
        configs.append(
            RefinerConfig(
                HogDescriptor(Grid.fitting(aspect, size.cells, size.samples), margin),
                *((EXACT, 0.55, 0.85) if index else (ROUGH, 1.1, 0.3)),
                share_out(size.positives, objects),
                size.negatives,
                hidden=8 * round(size.hidden * growth / 8),
                steps=int(np.ceil(size.steps * growth * patience * settings.effort)),
            )
        )
    return tuple(configs)


def make_sampler(
    plan: Plan,
    budget: Budget,
    categories: Sequence[Category],
    views: Views,
    configs: tuple[RefinerConfig, ...],
    sweeps: bool,
) -> Sampler:
    in_views = np.bincount(plan.truth.views[plan.truth.examples])
    per_view = _TEMPLATE_SAMPLES / np.sqrt(len(views))
    template_positives = 0.5 * per_view / in_views if sweeps or not configs else np.empty(0)
    augmentations = 2 * max(
        round(_SCENE_AUGMENTATIONS / 2 / len(plan.scenes)), 1 + (len(configs) > 2)
    )
    return Sampler(
        categories, views, configs, template_positives, per_view, augmentations, budget.distorted
    )
