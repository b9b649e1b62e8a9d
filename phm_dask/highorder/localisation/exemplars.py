"""The learned windows of training images, which propose windows in a new image by matching it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from phm_dask.geometry.boxes import Boxes, local_coordinates, sizes
from phm_dask.highorder.encoding import EncodedImage, SizeRange
from phm_dask.highorder.high_order_kernel import HighOrderKernel
from phm_dask.highorder.localisation.window_votes import top_k, transferred_windows, window_modes
from phm_dask.highorder.patches import WEIGHT, Patches, PatchSets

_VOTES, _PROPOSALS = 600, 16  # for each object that an image has room for
_MIN_AREA = 100**2  # that an object counts as, so that small ones cannot multiply the work
_THINNING = 1.15  # an object r < 1 times the size has about r to this power of the matches


@dataclass(frozen=True, eq=False)
class Exemplars:
    patches: PatchSets  # those inside each window
    windows: Boxes

    @classmethod
    def of(cls, images: Sequence[Patches], windows: Boxes) -> Self:
        kept = []
        for patches, window in zip(images, windows, strict=True):
            local = 2 * local_coordinates(window[None], patches.places)[0]
            kept.append(patches[(abs(local.real) < window[2]) & (abs(local.imag) < window[3])])
        inside = PatchSets.of(kept)
        inside.rows[:, WEIGHT] **= 2  # a repeated word says less about where the object is
        return cls(inside, windows)

    def capacity(self, image: EncodedImage) -> float:
        """Say for how many objects an image is large enough, at least 1. Work grows with this."""
        area = max(float(np.median(self.windows[:, 2] * self.windows[:, 3])), _MIN_AREA)
        return max(image.grey.size / (4 * area), 1)

    def propose(
        self,
        image: EncodedImage,
        kernel: HighOrderKernel,
        size_range: SizeRange,
        without: int = -1,
    ) -> tuple[Boxes, np.ndarray]:
        """Return windows and the mass of their votes, best first. One exemplar can be left out."""
        bins, capacity = kernel.hough_bins(image.patches, self.patches), self.capacity(image)
        ratios = np.abs(bins.poses)
        size = ratios * sizes(self.windows)[bins.others]
        slack = 2 ** (kernel.settings.scale_step / 2)
        usable = (size_range[0] / slack < size) & (size < size_range[1] * slack)
        votes = bins.features ** (1 / kernel.settings.order) / np.minimum(ratios, 1) ** _THINNING
        weights = np.where(usable & (bins.others != without), votes**2, 0)
        best = top_k(weights, min(int(_VOTES * capacity), int((weights > 0).sum())))
        windows = transferred_windows(bins[best], self.windows)
        return window_modes(windows, weights[best], int(_PROPOSALS * capacity))
