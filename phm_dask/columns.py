"""Records that hold one array per column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Columns:
    """A base for dataclasses whose fields are arrays with one row per item."""

    def __len__(self) -> int:
        return len(getattr(self, next(iter(self.__dataclass_fields__))))

    def __getitem__(self, rows: Any) -> Self:
        """Select rows by mask, indices or slice. One index gives a record of one row."""
        if isinstance(rows, int | np.integer):
            rows = [rows]
        return type(self)(**{name: getattr(self, name)[rows] for name in self.__dataclass_fields__})

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join one or more records."""
        names = cls.__dataclass_fields__
        return cls(**{n: np.concatenate([getattr(part, n) for part in parts]) for n in names})
