"""What a pretrained network did for held-out examples, which decides whether a model keeps it."""

from dataclasses import dataclass

LEAST_GAIN = 0.005  # of AP or accuracy; less is not worth the time, nor the need for PyTorch


@dataclass(frozen=True)
class NetworkGain:
    """A held-out figure, from 0 to 1. It is NaN where it could not or need not be measured."""

    network: str
    without: float
    with_network: float = float("nan")

    @property
    def is_possible(self) -> bool:
        return self.without + LEAST_GAIN <= 1

    @property
    def is_enough(self) -> bool:
        return self.with_network - self.without >= LEAST_GAIN

    def facts(self, figure: str) -> dict[str, str]:
        before, after = f"{100 * self.without:.1f}", f"{100 * self.with_network:.1f}"
        if self.is_possible:
            reason = f"held-out {figure} averages {after} with it, and {before} without"
        elif self.without > 0:
            reason = f"held-out {figure} averages {before} without it"
        else:
            reason = "too few objects could be held out to show a gain"
        verdict = "kept" if self.is_enough else "not kept"
        return {"pretrained network": f"{self.network}, {verdict}: {reason}"}
