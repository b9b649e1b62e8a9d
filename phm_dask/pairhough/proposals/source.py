"""What a source of proposals is given, and what it returns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from phm_dask.columns import Columns
from phm_dask.geometry.boxes import Boxes
from phm_dask.pairhough.working_image import WorkingImage

Support = Callable[[Boxes, np.ndarray], np.ndarray]  # a source's evidence for any boxes of views


@dataclass(frozen=True, eq=False)
class Proposals(Columns):
    """Boxes worth a closer look."""

    boxes: Boxes
    views: np.ndarray
    scores: np.ndarray  # about the log-odds that a box is on an object


@dataclass(frozen=True, eq=False)
class Search:
    """The result of searching one image: proposals, and evidence by name for the ranker to ask."""

    proposals: Proposals
    supports: Mapping[str, Support]
    matches: Proposals | None = None  # of texture; scored by the log of their votes over chance


class ProposalSource(Protocol):
    def search(
        self, image: WorkingImage, size_ranges: np.ndarray, folds: Sequence[int]
    ) -> Iterator[Search]:
        """Yield a search without each of these folds. Each view has a row of ``size_ranges``."""


def search_all(
    sources: Sequence[ProposalSource],
    image: WorkingImage,
    size_ranges: np.ndarray,
    folds: Sequence[int],
) -> Iterator[Search]:
    """Join the searches of several sources, for each fold."""
    for parts in zip(
        *(source.search(image, size_ranges, folds) for source in sources), strict=True
    ):
        supports = {name: support for part in parts for name, support in part.supports.items()}
        matches = next((part.matches for part in parts if part.matches), None)
        yield Search(Proposals.concatenate([part.proposals for part in parts]), supports, matches)
