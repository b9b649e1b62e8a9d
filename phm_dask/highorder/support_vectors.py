"""The support images of every class's SVM, which score whole images and single patches."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phm_dask.highorder.high_order_kernel import HighOrderKernel
from phm_dask.highorder.patches import Patches, PatchSets
from phm_dask.settings.weak import WeakSettings


@dataclass(frozen=True, eq=False)
class SupportVectors:
    kernel: HighOrderKernel
    patches: PatchSets
    factors: np.ndarray  # (supports, orders); see `HighOrderKernel.factors`
    coefficients: np.ndarray  # (supports, labels)

    @classmethod
    def of(cls, patches: PatchSets, coefficients: np.ndarray, settings: WeakSettings) -> Self:
        kernel = HighOrderKernel(settings)
        return cls(kernel, patches, kernel.factors(patches), coefficients)

    def decisions(self, image: Patches) -> np.ndarray:
        """Return each label's SVM score, without its bias."""
        kernels = self.kernel.by_order(PatchSets.of([image]), self.patches, self.factors)[0]
        return kernels @ self.kernel.mix @ self.coefficients

    def patch_scores(self, image: Patches, coefficients: np.ndarray) -> np.ndarray:
        """Return (labels, patches) evidence, for some columns of ``coefficients``.

        Only the highest order counts: lower ones also reward an object's usual surroundings.
        """
        factors = self.factors * self.kernel.highest
        return self.kernel.patch_scores(image, self.patches, factors, coefficients)
