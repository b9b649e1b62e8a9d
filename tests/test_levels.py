"""The levels of a large deep scene come from its content, wherever that lies."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile

from phm_dask.files.images import open_scene, read_grey, read_image
from phm_dask.files.tiff_pages import PageReader
from tests.test_images import GREY

SHAPE = (2100, 2300)
LAND = np.s_[130:226, 1410:1538]  # between the blocks of the regular grid


def scene_with(surroundings, dtype=np.uint16):
    scene = np.empty(SHAPE, dtype)
    scene[:] = surroundings
    scene[LAND] = GREY.astype(dtype) * 16
    return scene


def sea():
    return np.random.default_rng(0).normal(300, 40, SHAPE)


def assert_land_is_kept(grey):
    assert np.abs(grey[LAND].astype(int) - GREY).max() <= 1


@pytest.mark.parametrize(
    ("surroundings", "dtype"),
    [(0, "u2"), (65535, "u2"), (sea(), "u2"), (-9999, "i2"), (np.nan, "f4"), (-3.4e38, "f4")],
)
def test_an_island_keeps_its_levels(surroundings, dtype):
    assert_land_is_kept(read_grey(scene_with(surroundings, dtype)))


def test_glints_and_a_saturated_margin_do_not_darken_an_island():
    scene = scene_with(sea())
    scene[1500:] = 65535
    for row in range(140, 1400, 256):
        scene[row : row + 4, 140:144] = 30000 + row
    assert_land_is_kept(read_grey(scene))


@pytest.mark.parametrize("layout", [{}, {"tile": (400, 400)}, {"compression": "zstd"}])
def test_files_and_windows_get_the_levels_of_the_array(tmp_path, layout):
    path, scene = str(tmp_path / "a.tif"), scene_with(sea()) + 30000  # which is stretched
    tifffile.imwrite(path, scene, **layout)
    whole = read_grey(scene)
    assert np.corrcoef(whole[LAND].ravel(), GREY.ravel())[0, 1] > 0.999
    assert np.array_equal(read_grey(path), whole)
    for window in (LAND, np.s_[2000:, :300]):
        assert np.array_equal(read_image(path, window=window).grey, whole[window])


def test_a_scene_is_measured_once_for_all_its_windows(tmp_path, monkeypatch):
    path, decoded, rows = str(tmp_path / "a.tif"), [], PageReader._rows
    tifffile.imwrite(path, scene_with(0), tile=(256, 256), compression="zstd")
    scene = open_scene(path)
    monkeypatch.setattr(PageReader, "_rows", lambda s, i, *a: decoded.append(i) or rows(s, i, *a))
    assert np.array_equal(scene.read(LAND).grey, GREY) and decoded == [5, 6]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: read_image(path, window=LAND), range(4)))
    assert decoded.count(0) == 1


def test_a_deep_fourth_band_with_no_data_is_not_transparency():
    scene = np.dstack([GREY.astype(np.uint16) * 16] * 4)
    scene[:10] = 0
    assert np.array_equal(read_grey(scene)[10:], GREY[10:])
