"""How much the network is shown. Costly crops are for classes that need them."""

from dataclasses import dataclass

import numpy as np

from phm_dask.features.network import Network
from phm_dask.geometry.boxes import padded
from phm_dask.pairhough.pretrained.descriptor import NetworkDescriptor
from phm_dask.pairhough.training.scenes.scene import GroundTruth

_MARGIN, _MOST_ASPECT = 0.22, 3.0
# Held-out AP without the network, below which classes count as varied: for any number of examples,
# and for so many that a rigid class would have been learned.
_LOW_AP, _FAIR_AP, _MANY = 0.7, 0.9, 300


@dataclass(frozen=True)
class Effort:
    doubtful: tuple[int, int]  # candidates that are described in an image; see `Room`
    side: int  # of a square as large as a crop
    penalty: float  # on the class head's squared weights; varied classes have noisier labels
    deep: bool  # the network's later stages know kinds of things, but add little for rigid ones

    def descriptor(self, network: Network, examples: GroundTruth) -> NetworkDescriptor:
        """Give crops the examples' usual shape, and no more pixels than they can fill."""
        log_sides = np.log(padded(examples.boxes, _MARGIN)[:, 2:4]).mean(axis=0)
        side = np.clip(np.exp(log_sides.mean()), _LIGHT.side, self.side)
        aspect = np.clip(np.exp(log_sides[0] - log_sides[1]), 1 / _MOST_ASPECT, _MOST_ASPECT)
        width, height = network.side(side * aspect**0.5), network.side(side / aspect**0.5)
        return NetworkDescriptor(network, width, height, _MARGIN, self.deep)


_LIGHT, _FULL = Effort((2, 16), 100, 0.2, False), Effort((24, 24), 132, 1.0, True)


def choose_effort(average_precision: float, examples: int) -> Effort:
    return _FULL if average_precision < (_FAIR_AP if examples >= _MANY else _LOW_AP) else _LIGHT
