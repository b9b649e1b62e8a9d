"""Tuning the subwindow search, so that it finds windows like the co-localised ones."""

from collections.abc import Sequence

import numpy as np

from phm_dask.geometry.boxes import Boxes, axis_aligned, sizes
from phm_dask.geometry.overlap import iou
from phm_dask.highorder.encoding import EncodedImage, SizeRange
from phm_dask.highorder.localisation.locators import SubwindowLocator
from phm_dask.settings.weak import WeakSettings

_POWERS = (0.0, 0.2, 0.4)  # higher ones always prefer a part to the object
_PERCENTILES = ((40, 60), (5, 95))  # of the windows' sizes: ever wider ranges to search
_WORTH_WIDENING = 0.01  # gain in mean IoU. Patch scores say little about size, so narrow is safer.


def tune_search(
    images: Sequence[EncodedImage],
    scores: Sequence[np.ndarray],
    windows: Boxes,
    widest: SizeRange,
    settings: WeakSettings,
) -> tuple[SubwindowLocator, SizeRange]:
    """Choose the power, unless it is set, and the range of sizes in the images' own pixels."""
    windows = axis_aligned(windows)
    own_sizes = sizes(windows) / [image.zoom for image in images]
    ranges = [*(tuple(np.percentile(own_sizes, p).tolist()) for p in _PERCENTILES), widest]
    width, height = np.median(windows[:, 2:4], axis=0).tolist()
    powers = _POWERS if settings.window_power is None else [settings.window_power]

    def agreement(locator: SubwindowLocator, size_range: SizeRange) -> float:
        total = 0.0
        for image, own, window in zip(images, scores, windows, strict=True):
            found, _ = locator.locate(image, own, 0.0, settings, image.sizes(size_range), most=1)
            total += iou(found, window[None]).sum()
        return total / len(images) - _WORTH_WIDENING * ranges.index(size_range)

    trials = [(SubwindowLocator(width, height, power), each) for each in ranges for power in powers]
    return max(trials, key=lambda trial: agreement(*trial))
