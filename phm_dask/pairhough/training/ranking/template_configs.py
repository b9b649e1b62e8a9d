"""What the HOG templates are trained on: coarse ones for the sweep, or fine ones that rank."""

from dataclasses import dataclass, replace

import numpy as np

from phm_dask.pairhough.categories import Views
from phm_dask.pairhough.templates import TemplateGrid, template_grid
from phm_dask.pairhough.training.scenes.plan import Plan
from phm_dask.settings import Settings


@dataclass(frozen=True)
class _Purpose:
    cells: int  # over the box, about
    rim: int
    jitter: float
    from_candidates: float
    positives: int  # shared out among the views, as are the negatives
    negatives: int


# A sweep visits few places and angles, so its templates must forgive a poor fit.
_PROPOSING = _Purpose(32, 1, 0.4, 1 / 3, 8000, 16_000)
# The series of boxes finds the exact fit, and a template that demands one ranks better.
_RANKING = _Purpose(96, 2, 0.1, 0.85, 8000, 36_000)


@dataclass(frozen=True)
class TemplateConfig:
    """What one view's template is trained on."""

    view: int
    grid: TemplateGrid
    jitter: float  # of positives, in the units of `BoxCoder`
    from_candidates: float  # the greatest share of the negatives
    positives: float  # for each example
    negatives: float  # in all


def template_configs(plan: Plan, views: Views, settings: Settings) -> tuple[TemplateConfig, ...]:
    """Return one for each view, or none if the model neither sweeps nor ranks by templates."""
    if settings.ranking.refine and not settings.voting.sweep:
        return ()
    purpose = _PROPOSING if settings.ranking.refine else _RANKING
    if purpose is _RANKING and plan.is_pasted:
        purpose = replace(purpose, rim=0)  # around pasted crops, it would learn the seam
    examples, share = np.bincount(plan.truth.views[plan.truth.examples]), len(views) ** -0.5
    return tuple(
        TemplateConfig(
            view,
            template_grid(aspect, purpose.cells, purpose.rim),
            purpose.jitter,
            purpose.from_candidates,
            share * purpose.positives / examples[view],
            share * purpose.negatives,
        )
        for view, aspect in enumerate(views.aspects)
    )
