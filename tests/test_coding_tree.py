import numpy as np
import pytest

from phm_dask.features.codebook import as_vectors
from phm_dask.features.coding_tree import (
    LEAST_IN_SET,
    balanced_precision,
    fit_coding_tree,
    set_of,
)


def parts(count=100, binary=False):
    """Points in eight cells of the grid, each cell with its own appearance."""
    random = np.random.default_rng(0)
    part = np.repeat(np.arange(8), count)
    descriptors = random.normal(size=(8, 32))[part] + 0.2 * random.normal(size=(len(part), 32))
    place = np.column_stack([part % 4 / 4 - 0.375, part // 4 / 2 - 0.3, np.full(len(part), 0.1)])
    descriptors = np.packbits(descriptors > 0, axis=1) if binary else descriptors.astype("f4")
    return descriptors, place, np.ones(len(part), bool), part


def naive_word(tree, vector):
    node = 0
    while node >= 0:
        node = tree.children[node, int(vector @ tree.normals[node] + tree.offsets[node] > 0)]
    return ~node


@pytest.mark.parametrize("binary", [False, True])
def test_words_tell_the_parts_of_an_object_apart(binary):
    descriptors, place, inside, part = parts(binary=binary)
    tree = fit_coding_tree(descriptors, place, inside, 64, seed=0)
    words = tree.assign(descriptors)
    assert words.dtype == np.int32
    assert set(words) == set(range(tree.size))
    assert sum(np.bincount(part[words == w]).max() for w in range(tree.size)) > 0.8 * len(part)
    assert list(words) == [naive_word(tree, vector) for vector in as_vectors(descriptors)]


def test_the_number_of_words_is_a_limit_and_the_seed_fixes_the_tree():
    first, second = (fit_coding_tree(*parts()[:3], 5, seed=1) for _ in range(2))
    assert first.size == 5
    np.testing.assert_array_equal(first.normals, second.normals)


@pytest.mark.parametrize("case", ["small sets", "no objects", "all outside", "all alike"])
def test_stopping_rules_leave_one_word(case):
    descriptors, place, inside, _ = parts(LEAST_IN_SET - 1 if case == "small sets" else 50)
    if case == "no objects":
        place[:] = np.nan
    if case == "all outside":
        inside[:] = False
    if case == "all alike":
        descriptors[:] = 1
    tree = fit_coding_tree(descriptors, place, inside, 16, seed=0)
    assert tree.size == 1
    assert not tree.assign(descriptors).any()
    assert len(tree.assign(descriptors[:0])) == 0


def test_there_are_48_sets_and_outside_points_join_the_nearest_cell():
    place = np.random.default_rng(0).uniform([-2, -2, 0], [2, 2, 1.5], (20000, 3))
    assert set(set_of(place)) == set(range(48))
    np.testing.assert_array_equal(set_of(place), set_of(place.clip(-0.49, [0.49, 0.49, 0.99])))


def test_balanced_precision_gives_nothing_for_always_choosing_the_larger_set():
    assert balanced_precision(np.ones(100), np.ones(1)) == 0.5
