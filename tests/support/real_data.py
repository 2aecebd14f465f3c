"""Public logs, which cannot be shipped. A test that needs one skips when it is absent."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder named by DHT4REC_TEST_DATA, by default shared/data beside the checkout."""
    folder = Path(os.environ.get("DHT4REC_TEST_DATA", Path(__file__).parents[3] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public logs are absent: set DHT4REC_TEST_DATA to their folder")
    return folder
