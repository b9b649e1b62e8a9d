"""The graph that searches the training scenes with each fold held out in turn."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import dask.bag as db

from phm_dask.graphs.cluster import compute, persist, shared
from phm_dask.graphs.pairhough.training_set import TrainingSet
from phm_dask.pairhough.training.ranking.budget import Budget
from phm_dask.pairhough.training.scenes.scene import Scene
from phm_dask.pairhough.training.validation.out_of_fold import Coverage, Outcomes, OutOfFold


@dataclass(frozen=True, eq=False)
class Searched:
    """Out-of-fold predictions, which stay on the workers."""

    results: db.Bag  # for each scene, an `OutOfFold` or None
    count: int

    @classmethod
    def of(
        cls, data: TrainingSet, budget: Budget, search: Callable[..., OutOfFold], **keywords: object
    ) -> Self:
        chosen = data.some(budget.scenes, budget.pixels)
        results = data.scenes.map(_if_chosen, shared(chosen), search, **keywords)
        return cls(persist(results, title="Searching held-out objects")[0], len(chosen))

    def gather(self) -> tuple[Outcomes, Coverage]:
        (parts,) = compute(self.results.map_partitions(_figures))
        outcomes, coverage = zip(*parts, strict=True)
        return Outcomes.concatenate(outcomes), Coverage.concatenate(coverage)


def _figures(results: Iterable[OutOfFold | None]) -> list[tuple[Outcomes | None, Coverage | None]]:
    return [(each.outcomes, each.coverage) for each in results if each]


def _if_chosen(
    scene: Scene, chosen: frozenset[int], search: Callable[..., OutOfFold], **keywords: object
) -> OutOfFold | None:
    return search(scene, **keywords) if scene.index in chosen else None
