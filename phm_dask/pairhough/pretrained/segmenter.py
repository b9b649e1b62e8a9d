"""Semantic segmentation by small MLPs on a pretrained network's early feature maps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from phm_dask.features.network import Network
from phm_dask.pairhough.folds import ALL_FOLDS
from phm_dask.pairhough.pretrained.class_map import ClassMap
from phm_dask.pairhough.pretrained.mlps import FoldMlps, by_fold
from phm_dask.pairhough.working_image import WorkingImage

CELL = 8  # pixels of the picture that the network sees
_BLOCK = 512  # pixels, about; the network's memory grows with a picture, and a ViT's time faster


@dataclass(frozen=True, eq=False)
class Segmenter:
    step: float  # working pixels to one of the network's
    mlps: FoldMlps  # a logit for each class; background has a fixed one of 0

    def features(self, network: Network, image: WorkingImage) -> np.ndarray:
        """Return (rows, columns, features), for the cells that lie on the image."""
        rows, columns = (math.ceil(side / self.step / CELL) for side in image.shape)
        shape = picture_side(network, rows), picture_side(network, columns)
        picture = image.colours.resampled(self.step, 0, shape)
        unit = picture_side(network, 1)
        blocks = [
            [
                network.hypercolumns(picture[down, across], CELL)[own_rows, own_columns]
                for across, own_columns in _blocks(shape[1], unit)
            ]
            for down, own_rows in _blocks(shape[0], unit)
        ]
        return np.vstack([np.hstack(row) for row in blocks])[:rows, :columns]

    def class_map(self, features: np.ndarray, folds: np.ndarray | int = ALL_FOLDS) -> ClassMap:
        """``folds`` are those of the cells, row by row."""
        shape = features.shape[:2]
        logits = self.mlps.outputs(features.reshape(-1, features.shape[2]))
        chances = softmax(np.pad(logits, ((0, 0), (0, 0), (0, 1))), axis=2)[..., :-1]
        return ClassMap(by_fold(chances, folds).reshape(*shape, -1), CELL * self.step)


def picture_side(network: Network, cells: int) -> int:
    """Return the least length that holds so many cells, and that the network takes."""
    unit = math.lcm(network.patch, CELL)
    return unit * math.ceil(CELL * cells / unit)


def _blocks(length: int, unit: int) -> Iterator[tuple[slice, slice]]:
    """Yield the pixels of each block with a rim of one ``unit``, and its own cells among those."""
    side = unit * round(_BLOCK / unit)
    for start in range(0, length, side):
        rim = min(start, unit)
        yield slice(start - rim, start + side + unit), slice(rim // CELL, (rim + side) // CELL)
