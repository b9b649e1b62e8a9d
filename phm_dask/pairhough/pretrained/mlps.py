"""Small MLPs, cross-fitted so that training can ask them about objects that they never saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class FoldMlps:
    """Member k never saw fold k. The last row of each layer holds its biases."""

    hidden: np.ndarray  # (FOLDS, features + 1, units) float32
    output: np.ndarray  # (FOLDS, units + 1, outputs)

    @classmethod
    def of(cls, members: Sequence[tuple[np.ndarray, np.ndarray]]) -> Self:
        return cls(*map(np.stack, zip(*members, strict=True)))

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        """Return each member's answers, as (FOLDS, rows, outputs)."""
        hidden, output = self.hidden.copy(), self.output.copy()  # a worker's may be unaligned
        units = np.maximum(inputs @ hidden[:, :-1] + hidden[:, -1:], 0)
        return units @ output[:, :-1] + output[:, -1:]


def by_fold(answers: np.ndarray, folds: np.ndarray | int) -> np.ndarray:
    """Answer each row by the member that never saw its fold, or else by the mean of them all."""
    answers = np.concatenate([answers, answers.mean(axis=0, keepdims=True)])
    return answers[folds, np.arange(answers.shape[1])]
