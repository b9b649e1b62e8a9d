"""The support images of every class's SVM, which score whole images and single patches."""

from dataclasses import dataclass

import numpy as np

from phm_dask.highorder.kernel import Kernel
from phm_dask.highorder.patches import Patches, PatchSets


@dataclass(frozen=True, eq=False)
class Supports:
    kernel: Kernel
    patches: PatchSets
    factors: np.ndarray  # (supports, orders); see `Kernel.factors`
    coefficients: np.ndarray  # (supports, labels)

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
