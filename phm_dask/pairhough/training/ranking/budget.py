"""How much the ranker is shown, and for how long. Costly training is for classes that need it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from phm_dask.features.hog import Grid
from phm_dask.geometry.boxes import padded
from phm_dask.pairhough.categories import Category, Views
from phm_dask.pairhough.folds import ALL_FOLDS
from phm_dask.pairhough.ranking.cascade import Cascade
from phm_dask.pairhough.ranking.descriptors import ColourDescriptor, HogDescriptor
from phm_dask.pairhough.summary import Quality
from phm_dask.pairhough.training.dense.fitting import DenseConfig
from phm_dask.pairhough.training.ranking.samples import RefinerConfig, Sampler
from phm_dask.pairhough.training.ranking.targets import EXACT, ROUGH
from phm_dask.pairhough.training.ranking.template_configs import template_configs
from phm_dask.pairhough.training.scenes.copy_paste import Cutout
from phm_dask.pairhough.training.scenes.plan import Plan, share_out
from phm_dask.settings import Settings
from phm_dask.settings.detector import RankingSettings
from phm_dask.simd import LANES

_SCENE_AUGMENTATIONS = 120  # at least, over all scenes
_COLOUR_SAMPLES, _COLOUR_STEPS, _COLOUR_MARGIN = 14_000, 700, 0.25
_MANY_OBJECTS, _MANY_SCENES = 60, 8
WORTHWHILE = 0.025  # the gain in held-out AP for which detection may take longer
_VALIDATIONS = 48  # searches of a scene, in all
FIRST_ROUND = 0.5  # share of the steps: it has only easy negatives. A third round gains nothing.
_WELL_SAMPLED, _VARIED_AP = 60, 0.62  # rigid classes have 0.75 or more after the first round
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
    dense: DenseConfig
    refiners: tuple[RefinerSize, ...]
    cascade: Cascade
    widest: float  # the factor by which that may be widened
    mined: float  # proposals that are refined in search of hard negatives; see `Cascade`
    distorted: float  # share of the scenes' augmentations
    pasted: bool  # whether copy-paste augments the scenes
    scenes: int  # that are searched for negatives
    pixels: float  # in those


RIGID = Budget(
    DenseConfig((16, 32, 32), 5000, 11_000, 7000, votes=160),
    (
        RefinerSize(42, 3, 0.3, 80, 3500, 56_000, 36_000),
        RefinerSize(72, 5, 0.1, 64, 1800, 36_000, 30_000),
        RefinerSize(
            72, 4, 0.7, 48, 1500, 24_000, 26_000
        ),  # its surroundings make it err differently
    ),
    Cascade(110, (2.8, 2.3, 1.1), -4.8),
    widest=3,
    mined=247.5,
    distorted=0.7,
    pasted=True,
    scenes=250,
    pixels=32e6,
)
# For classes that those miss too often.
VARIED = Budget(
    DenseConfig((32, 32, 48), 12_000, 16_000, 12_000, votes=900),
    (
        RefinerSize(48, 4, 0.3, 96, 4200, 45_000, 60_000),
        RefinerSize(90, 5, 0.1, 160, 6200, 56_000, 95_000),
        RefinerSize(110, 4, 0.55, 160, 6200, 56_000, 95_000),
    ),
    Cascade(1200, (6.0, 4.5, 2.2), -9.0),
    widest=1,
    mined=1050,
    distorted=0.25,  # such classes vary enough by themselves
    pasted=False,
    scenes=700,
    pixels=200e6,
)


def is_varied(quality: Quality | None) -> bool:
    """Tell whether well-sampled classes, such as people, are beyond the first small networks."""
    if quality is None:
        return False
    sampled = quality.average_precision[quality.objects >= _WELL_SAMPLED]
    return len(sampled) > 0 and bool(np.mean(sampled) < _VARIED_AP)


def mining_cascade(budget: Budget) -> Cascade:
    """Mining wants false positives, so no box is hopeless."""
    return Cascade(budget.mined, (3, 2.2, 1.1), -9.0)


def repeats_for(plan: Plan) -> int:
    """Return under how many conditions each scene is validated."""
    return int(np.clip(_VALIDATIONS / len(plan.scenes), 1, 4))


def cascades_to_try(budget: Budget, objects: float, different_scenes: int) -> list[Cascade]:
    """Return a narrow cascade and a wide one. ``objects`` counts those of a mean class.

    Few of them cannot show that the narrow one will do.
    """
    doubt = max(1, _MANY_OBJECTS / objects, np.sqrt(_MANY_SCENES / different_scenes))
    usual, widths = budget.cascade, sorted({min(float(doubt), budget.widest), budget.widest})
    return [
        Cascade(usual.proposals * w, tuple(s * w**0.5 for s in usual.shares), usual.hopeless - w)
        for w in widths
    ]


def may_gain(quality: Quality) -> bool:
    """Tell whether held-out objects leave room for a gain that would be worth more time."""
    return quality.mean_average_precision < 1 - 2 * WORTHWHILE


def refiner_configs(
    plan: Plan, budget: Budget, settings: RankingSettings
) -> tuple[RefinerConfig, ...]:
    """The first refiner learns to reach far, and the others to score exactly."""
    examples = plan.truth[plan.truth.examples]
    objects = np.bincount(examples.classes)
    growth = min(len(objects) ** 0.15, 1.6)
    # Few examples are soon learned.
    patience = np.clip(np.sqrt(len(examples) / 200) / growth, 0.4, 1)
    elongation = np.exp(abs(np.log(examples.boxes[:, 2] / examples.boxes[:, 3]).mean()))
    finer = np.clip(np.sqrt(elongation / 2.5), 1, 1.5)  # or thin objects have few cells across
    configs = []
    for index, size in enumerate(budget.refiners if settings.refine else ()):
        margin = size.margin + _PASTED_MARGIN * plan.is_pasted
        windows = padded(examples.boxes, margin)
        aspect = float(np.exp(np.log(windows[:, 2] / windows[:, 3]).mean()))
        configs.append(
            RefinerConfig(
                HogDescriptor(
                    Grid.fitting(aspect, round(size.cells * finer), size.samples), margin
                ),
                *((EXACT, 0.55, 0.85) if index else (ROUGH, 1.1, 0.3)),
                share_out(size.positives, objects),
                size.negatives,
                hidden=LANES * round(size.hidden * growth / LANES),
                steps=int(np.ceil(size.steps * patience * settings.effort)),
            )
        )
    if configs:  # it only places boxes, and no score comes from it, so one MLP will do
        configs[0] = replace(configs[0], folds=(ALL_FOLDS,))
    if configs and settings.colour:
        positives, negatives = share_out(_COLOUR_SAMPLES, objects), _COLOUR_SAMPLES
        steps = int(np.ceil(_COLOUR_STEPS * growth * settings.effort))
        descriptor = ColourDescriptor(_COLOUR_MARGIN)
        configs.append(
            RefinerConfig(descriptor, EXACT, 0.45, 0.85, positives, negatives, 48, steps)
        )
    return tuple(configs)


def make_sampler(
    plan: Plan,
    budget: Budget,
    categories: Sequence[Category],
    views: Views,
    cutouts: Sequence[Cutout],
    settings: Settings,
) -> Sampler:
    configs = refiner_configs(plan, budget, settings.ranking)
    templates = template_configs(plan, views, settings)
    distorted = budget.distorted if configs or settings.training.augment else 0.0
    augmentations = 2 * max(
        round(_SCENE_AUGMENTATIONS / 2 / len(plan.scenes)), 1 + (budget is VARIED)
    )
    sampler = Sampler(
        categories,
        views,
        configs,
        templates,
        augmentations,
        distorted,
        cutouts if budget.pasted else (),
    )
    return sampler.thinned(min(settings.ranking.effort, 1))
