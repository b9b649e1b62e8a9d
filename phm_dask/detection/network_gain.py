"""What a pretrained network did for held-out examples, which decides whether a model keeps it."""

from dataclasses import dataclass
from typing import Self

_LEAST_GAIN = 0.005  # of AP or accuracy; less is not worth the time, nor the need for PyTorch


@dataclass(frozen=True)
class NetworkGain:
    """A held-out figure, from 0 to 1. It is NaN where it could not or need not be measured."""

    network: str
    without: float
    least_gain: float
    with_network: float = float("nan")

    @classmethod
    def over(cls, network: str, without: float, examples: int) -> Self:
        """A gain of less than one of the held-out ``examples`` may be chance."""
        return cls(network, without, max(_LEAST_GAIN, 1 / max(examples, 1)))

    @property
    def is_possible(self) -> bool:
        return self.without + self.least_gain <= 1

    @property
    def is_enough(self) -> bool:
        return self.with_network - self.without >= self.least_gain

    def unless_lost(self, as_given: Self) -> Self:
        """A gain on augmented images must not be bought with a loss on the user's own."""
        is_loss = as_given.without - as_given.with_network >= as_given.least_gain
        return as_given if is_loss else self

    def facts(self, figure: str) -> dict[str, str]:
        before, after = f"{100 * self.without:.1f}", f"{100 * self.with_network:.1f}"
        if self.is_possible:
            reason = f"held-out {figure} averages {after} with it, and {before} without"
        elif self.without >= 0:
            reason = f"held-out {figure} averages {before} without it"
        else:
            reason = "too few objects could be held out to show a gain"
        verdict = "kept" if self.is_enough else "not kept"
        if self.without >= 0 and not self.is_enough:
            reason += f"; a gain of {100 * self.least_gain:.1f} is needed"
        return {"pretrained network": f"{self.network}, {verdict}: {reason}"}
