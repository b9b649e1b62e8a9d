"""The high-order kernel: counts of co-occurring features, normalised and combined (2.3)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phm_dask.columns import Columns
from phm_dask.highorder.cooccurrence import HoughSpace, count_features, occupied_bins, score_patches
from phm_dask.highorder.patches import WEIGHT, Patches, PatchSets
from phm_dask.settings.weak import WeakSettings

ANGLE_BINS = 15  # odd, so that no bin is 180°, whose square root has no symmetric choice
_OCTAVES = 4  # greater differences of scale share the outermost bins


@dataclass(frozen=True, eq=False)
class HoughBins(Columns):
    """Hough bins between an image and others. Each moves z′ there to ``pose · z′ + shift`` here."""

    others: np.ndarray
    features: np.ndarray  # of the highest order, in the bin
    poses: np.ndarray  # complex
    shifts: np.ndarray  # complex


@dataclass(frozen=True, eq=False)
class HighOrderKernel:
    """K(I, I′) = Σ_n mix_n · (K_n(I, I′) / (norm_n(I) · norm_n(I′)))^power_n."""

    settings: WeakSettings

    @property
    def rotates(self) -> bool:
        return self.settings.invariance == "rotation"

    @cached_property
    def space(self) -> HoughSpace:
        settings = self.settings
        scales = 0 if settings.invariance == "translation" else int(_OCTAVES / settings.scale_step)
        angles = ANGLE_BINS if self.rotates else 1
        logs = np.arange(-scales, scales + 1)[:, None] * settings.scale_step * np.log(2)
        rotations = (np.arange(angles) - angles // 2) * 2 * np.pi / angles
        roots = (np.exp((logs + 1j * rotations) / 2) / settings.cell).astype(np.complex64)
        parts = np.stack([roots.real, roots.imag], axis=-1)
        per_octave, per_radian = 1 / settings.scale_step, angles / (2 * np.pi)
        return HoughSpace(parts, per_octave, per_radian, settings.cell, settings.colour or 0.0)

    @cached_property
    def powers(self) -> tuple[float, ...]:
        """An image shares far more features with itself than with any other, by a factor that
        grows as a power of the order. The nth root undoes that, which would starve the SVM.
        """
        rooted = self.settings.normalisation == "root"
        return tuple(1 / (n + 1) if rooted else 1.0 for n in range(self.settings.order))

    @cached_property
    def highest(self) -> np.ndarray:
        """The mix that has the highest order alone."""
        return np.eye(self.settings.order)[-1]

    @cached_property
    def mix(self) -> np.ndarray:
        weights = self.settings.mu ** -np.arange(self.settings.order)
        return weights / weights.sum() if self.settings.combined else self.highest

    def counts(self, rows: PatchSets, columns: PatchSets | None = None) -> np.ndarray:
        """Return (rows, columns, orders) co-occurrences. A set with itself takes one triangle."""
        if columns is not None:
            return count_features(rows.arrays, columns.arrays, self.space, self.powers, False)
        lower = count_features(rows.arrays, rows.arrays, self.space, self.powers, True)
        return np.maximum(lower, lower.transpose(1, 0, 2))

    def factors(self, images: PatchSets) -> np.ndarray:
        """Return (images, orders) of norm^-power, or 0 where an image has no such feature."""
        norms = np.array([self._norms(image) for image in images])
        return np.power(norms, np.negative(self.powers), np.zeros_like(norms), where=norms > 0)

    def by_order(
        self, rows: PatchSets, columns: PatchSets | None = None, factors: np.ndarray | None = None
    ) -> np.ndarray:
        """Return (rows, columns, orders) normalised kernels. ``factors`` are the columns'."""
        own = self.factors(rows)
        if factors is None:
            factors = own if columns is None else self.factors(columns)
        return self.counts(rows, columns) ** self.powers * (own[:, None] * factors)

    def patch_scores(
        self, image: Patches, supports: PatchSets, factors: np.ndarray, coefficients: np.ndarray
    ) -> np.ndarray:
        """Return (labels, patches) parts of Σ_t coefficients[t] · K(image, t), as in eq. 4.

        ``factors`` are the supports', times the mix of orders that is wanted.
        """
        both = factors * self.factors(PatchSets.of([image]))
        arguments = (supports.arrays, self.space, self.powers, both)
        return score_patches(image.words, image.rows, *arguments, np.array(coefficients, order="C"))

    def hough_bins(self, image: Patches, others: PatchSets) -> HoughBins:
        found = occupied_bins(image.words, image.rows, others.arrays, self.space, self.powers)
        moves = found.view(np.complex128)
        return HoughBins(found[:, 0].astype(np.int64), found[:, 1], moves[:, 1], moves[:, 2])

    def _norms(self, image: Patches) -> np.ndarray:
        if self.settings.normalisation != "l1":
            return np.sqrt(self.counts(PatchSets.of([image]))[0, 0])
        norms, ending_here = [], image.rows[:, WEIGHT].astype(np.float64)
        for _ in self.powers:  # eq. 1: "|I| choose n", for patches with weights
            norms.append(ending_here.sum())
            ending_here = image.rows[:, WEIGHT] * np.cumsum(np.append(0, ending_here))[:-1]
        return np.array(norms)
