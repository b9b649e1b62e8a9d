"""Which partners a key point keeps, where it has more than the limit."""

from dataclasses import replace

import numpy as np
import pytest

from phm_dask.pairhough.proposals.pairs import ANGLE_BINS, NEAREST, make_pairs
from phm_dask.settings.detector import PairSettings
from tests.test_voting import moved, random_points

COUNT = 200
# Each point has a word of its own, so that a pair's key names both.
POINTS = replace(random_points(0, COUNT), words=np.arange(COUNT, dtype=np.int32))


def partnerships(points, settings):
    return set(make_pairs(points, settings).keys // (settings.reach * ANGLE_BINS) ** 2)


@pytest.mark.parametrize("partners", [1, 5, 16])
def test_a_point_keeps_its_nearest_coarser_partners(partners):
    settings, expected, scales = PairSettings(partners=partners), set(), POINTS.scales
    for i in range(COUNT):
        radii = np.abs(POINTS.places - POINTS.places[i]) / 2
        suits = (radii >= NEAREST * scales) & (radii < NEAREST * 2**settings.reach * scales[i])
        nearest = sorted(np.flatnonzero(suits & (scales > scales[i])), key=radii.__getitem__)
        expected |= {max(i, j) * (max(i, j) + 1) // 2 + min(i, j) for j in nearest[:partners]}
    assert partnerships(POINTS, settings) == expected


@pytest.mark.parametrize("degrees", [37, 90, 180, 301])
def test_partners_do_not_change_when_the_points_are_rotated(degrees):
    rotated = moved(POINTS, np.exp(1j * np.radians(degrees)), 700 + 700j)
    nearest, reading = PairSettings(partners=5), PairSettings(partners=5, nearest_first=False)
    assert partnerships(rotated, nearest) == partnerships(POINTS, nearest)
    assert partnerships(rotated, reading) != partnerships(POINTS, reading)
