from dataclasses import replace

import numpy as np
import pytest

from phm_dask.geometry.boxes import angle_error, as_boxes, transformed
from phm_dask.pairhough.folds import FOLDS, NEVER_HELD_OUT, deal_folds
from phm_dask.pairhough.proposals import modes, table
from phm_dask.pairhough.proposals.modes import VoteSpace
from phm_dask.pairhough.proposals.pairs import Points, make_pairs
from phm_dask.pairhough.proposals.table import KeyedRows, VotingTable, vote_rows
from phm_dask.settings.detector import PairSettings
from tests import naive_pairhough as naive

PAIRS = PairSettings()
BOX = as_boxes([300, 310, 180, 90, 25])
ANY_SIZE, NO_GAIN = np.array([[0, 1e9]] * 2), np.ones(2)


def random_points(seed, count=45, words=6):
    rng = np.random.default_rng(seed)
    return Points(
        (rng.uniform(200, 400, (count, 2)) @ [1, 1j]).astype(np.complex64),
        np.exp(rng.uniform(0.3, 2.5, count)).astype(np.float32),
        np.exp(1j * rng.uniform(0, 7, count)).astype(np.complex64),
        rng.integers(words, size=count, dtype=np.int32),
        rng.uniform(0.5, 1, count).astype(np.float32),
    )


def moved(points, turn, shift):
    return replace(
        points,
        places=(points.places * turn + shift).astype(np.complex64),
        scales=(points.scales * abs(turn)).astype(np.float32),
        directions=(points.directions * turn / abs(turn)).astype(np.complex64),
    )


def table_of(*parts):
    votes = KeyedRows.concatenate(parts)
    return VotingTable.of(votes[np.argsort(votes.keys, kind="stable")])


def cluster(rng, x, y, size, degrees, count=60, view=0):
    angles = np.radians(np.broadcast_to(degrees, count) + rng.normal(0, 3, count))
    places = rng.normal([x, y, size], 0.04 * size, (count, 3))
    columns = [places, np.cos(angles), np.sin(angles), rng.random(count), np.full(count, view)]
    return np.column_stack(columns).astype(np.float32)


def angles_of(found):
    return np.degrees(np.arctan2(found[:, modes.SIN], found[:, modes.COS]))


@pytest.mark.parametrize(("seed", "reach"), [(0, 4), (1, 2), (2, 6)])
def test_pairs_and_their_keys_equal_the_reference(seed, reach):
    points = random_points(seed, count=PAIRS.partners + 1)  # so that none hits the bound
    found, expected = make_pairs(points, PairSettings(reach=reach)), naive.pairs(points, reach)
    places = [naive.place_key(*place) for place in zip(found.middles, found.halves, strict=True)]
    assert sorted(places) == sorted(expected)
    tuples = [expected[place] for place in places]
    assert (
        len(set(zip(tuples, found.keys, strict=True))) == len(set(tuples)) == len(set(found.keys))
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("single", [False, True])
def test_propositions_3_1_and_3_2(seed, single):
    """Keys survive a similarity transform, and every pair then votes for the transformed object."""
    rng, points, settings = (
        np.random.default_rng(seed),
        random_points(seed),
        PairSettings(single=single),
    )
    turn, shift = rng.uniform(0.4, 2.5) * np.exp(1j * rng.uniform(0, 7)), 2000 + 1800j
    before, after = make_pairs(points, settings), make_pairs(moved(points, turn, shift), settings)
    assert sorted(before.keys) == sorted(after.keys)

    votes = table_of(KeyedRows(before.keys, vote_rows(before, BOX, 0, 0))).cast(
        after, ANY_SIZE, NO_GAIN
    )
    matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
    x, y, size, _, angle = transformed(BOX, matrix)[0]
    there = np.linalg.norm(votes[:, :3] - [x, y, size], axis=1) < 0.02 * size
    assert (there & (np.abs(angle_error(angles_of(votes), angle)) < 1)).sum() >= len(before) > 40


def test_votes_equal_the_reference_and_respect_folds_sizes_and_gains():
    learned, seen = (make_pairs(random_points(seed, 90, words=2), PAIRS) for seed in (0, 1))
    rows = [KeyedRows(learned.keys, vote_rows(learned, BOX * (k + 1), k, k)) for k in (0, 1)]
    both, everything = table_of(*rows), KeyedRows.concatenate(rows)
    votes = both.cast(seen, ANY_SIZE, NO_GAIN)
    assert len(votes) > 500
    expected = naive.cast(everything.keys, everything.rows, seen, table.UNIT)
    np.testing.assert_allclose(votes, expected, rtol=1e-4, atol=1e-2)
    np.testing.assert_array_equal(
        both.cast(seen, ANY_SIZE, NO_GAIN, fold=0), table_of(rows[1]).cast(seen, ANY_SIZE, NO_GAIN)
    )
    some = votes[(votes[:, modes.SPACE] == 0) & (votes[:, modes.SIZE] <= 150)]
    some[:, modes.WEIGHT] *= 2
    np.testing.assert_allclose(
        both.cast(seen, np.array([[0, 150], [0, 0]]), np.array([2, 1])), some
    )


def test_a_crowd_of_points_gives_a_bounded_number_of_pairs():
    crowd = random_points(0, 3000, words=50)
    assert len(make_pairs(crowd, PAIRS)) <= 2 * PAIRS.partners * 3000


@pytest.mark.parametrize(("h0", "q"), [(0.15, 0.0), (0.25, 0.4)])
def test_modes_are_maxima_of_the_balloon_density(h0, q):
    rng = np.random.default_rng(0)
    truth = [(100, 80, 45, 10), (300, 64, 128, 200), (-5, 300, 64, 90)]
    votes = np.vstack([cluster(rng, *each) for each in truth])
    found = VoteSpace.of(votes, folded=False).modes(h0, q, most=30, least=0)[:3]
    np.testing.assert_allclose(np.sort(found[:, 2]), [45, 64, 128], rtol=0.06)
    for mode in found:
        peak = naive.density(votes, mode, h0, q)
        assert mode[modes.WEIGHT] == pytest.approx(peak, rel=0.03)
        for step in np.vstack([np.eye(3, 7), -np.eye(3, 7)]) * 0.2 * h0 * mode[2]:
            assert naive.density(votes, mode + step, h0, q) < peak


def test_density_anywhere_equals_the_reference():
    rng = np.random.default_rng(1)
    votes = np.vstack([cluster(rng, *rng.uniform(40, 120, 3), 0, view=k % 2) for k in range(40)])
    places = votes[::97].copy()
    found = VoteSpace.of(votes, folded=False).density(places, 0.3, 0.2)
    np.testing.assert_allclose(
        found, [naive.density(votes, p, 0.3, 0.2) for p in places], rtol=1e-3
    )


def test_angles_average_on_the_circle():
    votes = cluster(np.random.default_rng(0), 50, 50, 40, np.tile([359, 1], 30))
    found = VoteSpace.of(votes, folded=False).modes(0.2, 0, most=10, least=1)
    assert len(found) == 1
    assert abs(angles_of(found)[0]) < 2


def test_opposite_arrows_are_two_modes_unless_the_spaces_are_folded():
    votes = cluster(np.random.default_rng(0), 50, 50, 40, np.tile([10, 190], 30))
    full, folded = (VoteSpace.of(votes, f).modes(0.2, 0, most=10, least=1) for f in (False, True))
    np.testing.assert_allclose(np.sort(angles_of(full) % 360), [10, 190], atol=2)
    np.testing.assert_allclose(angles_of(folded), [10], atol=2)


def test_folds_keep_images_whole_unless_a_class_needs_them_split():
    images = np.array([*np.repeat(np.arange(9), 4), *[9] * 6, 3])
    classes = np.array([0] * 36 + [1] * 6 + [2])
    folds = deal_folds(images, classes, np.random.default_rng(0))
    assert (np.ptp(folds[:36].reshape(9, 4), axis=1) == 0).all()
    assert np.bincount(folds[:36]).tolist() == [12] * FOLDS
    assert np.bincount(folds[36:42]).tolist() == [2] * FOLDS
    assert folds[42] == NEVER_HELD_OUT
