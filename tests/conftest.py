import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public corpora and test mail, which is no part of the project."""
    folder = os.environ.get("TCSTREAM_SHARED")
    if not folder:
        pytest.skip("set TCSTREAM_SHARED to the folder of public corpora and test mail")
    return Path(folder)
