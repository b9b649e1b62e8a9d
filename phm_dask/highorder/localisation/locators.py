"""Two ways to find a class's windows in an image. Each gives two scores a window, to calibrate."""

import math
from dataclasses import dataclass

import numpy as np

from phm_dask.detection.calibration import Calibration
from phm_dask.features.pyramid import Pyramid
from phm_dask.geometry.boxes import Boxes, as_boxes
from phm_dask.highorder.encoding import EncodedImage, SizeRange
from phm_dask.highorder.high_order_kernel import HighOrderKernel
from phm_dask.highorder.localisation import subwindows
from phm_dask.highorder.localisation.exemplars import Exemplars
from phm_dask.highorder.localisation.window_template import WindowTemplate
from phm_dask.highorder.localisation.window_votes import top_k
from phm_dask.settings.weak import WeakSettings

_REFINED = 4  # for each object that an image has room for
_MASS_WEIGHT = 0.2  # of log mass against the template's score, in choosing which to refine
_CELLS_ACROSS = 6  # the shorter side of the smallest usual window
_MAX_CELLS = 128**2  # of the subwindow search, whose time grows faster than they do
_MIN_LOG_ODDS = -12.0  # also stands for an image without windows
_SEARCHES = {
    "integral": subwindows.by_integral_images,
    "branch_and_bound": subwindows.by_branch_and_bound,
}


@dataclass(frozen=True, eq=False)
class VotingLocator:
    """Exemplars propose, and a template checks. The scores are log mass and the template's."""

    exemplars: Exemplars
    template: WindowTemplate

    def locate(
        self,
        image: EncodedImage,
        pyramid: Pyramid,
        kernel: HighOrderKernel,
        size_range: SizeRange,
        without: int = -1,
    ) -> tuple[Boxes, np.ndarray]:
        windows, mass = self.exemplars.propose(image, kernel, size_range, without)
        votes, fit = np.log(mass), self.template.score(pyramid, windows)
        best = top_k(fit + _MASS_WEIGHT * votes, int(_REFINED * self.exemplars.capacity(image)))
        windows, fit = self.template.refine(pyramid, windows[best], fit[best], kernel.rotates)
        return windows, np.column_stack([votes[best], fit])


@dataclass(frozen=True, eq=False)
class SubwindowLocator:
    """The paper's search over patch scores. The scores are the window's and the whole image's."""

    width: float  # of the usual window
    height: float
    power: float  # a window scores its sum over its patch count to this power
    baseline: float | None = None  # the usual score of an image without the class

    def locate(
        self,
        image: EncodedImage,
        patch_scores: np.ndarray,
        decision: float,
        settings: WeakSettings,
        size_range: SizeRange,
        most: int | None = None,
    ) -> tuple[Boxes, np.ndarray]:
        """Take the best window, remove its patches, and search again."""
        cell = min(self.width, self.height) / _CELLS_ACROSS
        cell = max(cell, math.sqrt(image.grey.size / _MAX_CELLS))
        rows, columns = (math.ceil(side / cell) for side in image.grey.shape)
        sums, counts = subwindows.binned(image.patches.places / cell, patch_scores, (rows, columns))
        allowed = self._shapes(rows, columns, size_range[0] / cell, size_range[1] / cell)
        search = _SEARCHES[settings.windows]
        windows: list[np.ndarray] = []
        scores: list[tuple[float, float]] = []
        for _ in range(most or 2 + int(image.grey.size / (2 * self.width * self.height))):
            found = search(sums, counts, allowed, self.power)
            score, top, left, bottom, right = found
            if score <= 1e-9 * np.abs(patch_scores).sum():  # only rounding is left
                break
            windows.append(subwindows.window_box(found, cell))
            own = decision
            if scores and self.baseline is not None:
                # The image's score speaks for a later window only as far as that matches the first.
                own -= max(decision - self.baseline, 0) * (1 - score / scores[0][0])
            scores.append((score, own))
            sums[top:bottom, left:right] = 0
        return as_boxes(windows), np.reshape(scores, (-1, 2))

    def _shapes(self, rows: int, columns: int, least: float, most: float) -> np.ndarray:
        """Allow the learned aspect ratio to the nearest cell, or as far as the image reaches."""
        longer = np.arange(max(round(least), 1), round(min(most, rows + columns)) + 1)
        sides = longer[:, None] * np.array([self.height, self.width]) / max(self.height, self.width)
        allowed = np.zeros((rows + 1, columns + 1), bool)
        allowed[tuple(np.clip(np.rint(sides), 1, (rows, columns)).astype(int).T)] = True
        return allowed


def best_log_odds(calibration: Calibration, scores: np.ndarray) -> float:
    return float(calibration.log_odds(scores).max(initial=_MIN_LOG_ODDS))
