import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public networks, which may not be copied into the project."""
    folder = os.environ.get("INVTRAFFIC_DATA")
    if not folder:
        pytest.skip("set INVTRAFFIC_DATA to the folder of public data")
    return Path(folder).resolve()
