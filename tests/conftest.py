import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real data; tests that need it skip without it."""
    folder = os.environ.get("PHM_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("PHM_DATA does not name a folder of real data")
    return Path(folder).resolve()
