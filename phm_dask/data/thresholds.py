"""The score that a detection must reach, which can differ from class to class."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from phm_dask.data.detections import Detections
from phm_dask.errors import PhmError


@dataclass(frozen=True)
class Thresholds:
    """A least probability for some classes, and one for all the others.

    Examples
    --------
    >>> Thresholds(by_class={"nut": 0.3}).of(["bolt", "nut"]).tolist()
    [0.5, 0.3]
    """

    default: float = 0.5
    by_class: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for score in (self.default, *self.by_class.values()):
            if not 0 <= score <= 1:
                raise PhmError(f"the minimum score is a probability from 0 to 1, not {score}")

    def __getitem__(self, label: str) -> float:
        return self.by_class.get(label, self.default)

    def __str__(self) -> str:
        own = ", ".join(f"{label} {score:g}" for label, score in self.by_class.items())
        return f"{self.default:g} ({own})" if own else f"{self.default:g}"

    @property
    def lowest(self) -> float:
        return min([self.default, *self.by_class.values()])

    def of(self, labels: Sequence[str] | np.ndarray) -> np.ndarray:
        """Return the threshold of each label."""
        scores = np.full(len(labels), self.default, np.float64)
        for label, score in self.by_class.items():
            scores[np.asarray(labels, str) == label] = score
        return scores

    def reached_by(self, found: Detections) -> np.ndarray:
        return found.scores >= self.of(found.labels)


MinScore = float | Mapping[str, float] | Thresholds  # as users give it


def require_classes(names: Iterable[str], known: Sequence[str], option: str) -> None:
    """Raise if an option names a class that is not among the known ones."""
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"there are {', '.join(known)}"
            raise PhmError(f"{option} names the unknown class {name!r}; {hint}")
