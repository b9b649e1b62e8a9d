import os
from pathlib import Path

import pytest

from phm_dask import PairHoughDetector, load_dataset
from phm_dask.demo.scenes import Scenery, write_scenes
from tests.servers import bucket, ftp, s3  # noqa: F401

# The files that exercise numba kernels: `pytest -m kernel` selects them.
KERNEL_TESTS = {
    "test_box_colours.py",
    "test_cascade.py",
    "test_channels.py",
    "test_convolution.py",
    "test_dense_fitting.py",
    "test_dense_votes.py",
    "test_geometry.py",
    "test_highorder.py",
    "test_keypoints.py",
    "test_partners.py",
    "test_ranking.py",
    "test_released.py",
    "test_segmentation.py",
    "test_simd.py",
    "test_voting.py",
}


def pytest_itemcollected(item):
    if item.path.name in KERNEL_TESTS:
        item.add_marker(pytest.mark.kernel)


@pytest.fixture(scope="session")
def data():
    """The folder of real data; tests that need it skip without it."""
    folder = os.environ.get("PHM_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("PHM_DATA does not name a folder of real data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """Generated labels of three classes: unrotated ones to train on, rotated ones to test on."""
    folder = tmp_path_factory.mktemp("scenes")
    train = write_scenes(str(folder / "train"), 15, Scenery(angles=(0, 0)), seed=1)
    test = write_scenes(str(folder / "test"), 12, Scenery(sizes=(56, 120)), seed=2)
    return load_dataset(train), load_dataset(test)


@pytest.fixture(scope="session")
def detector(scenes):
    return PairHoughDetector(ranking={"effort": 0.5}).fit(scenes[0])
