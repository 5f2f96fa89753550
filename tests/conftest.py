import os
from pathlib import Path

import pytest
from hypothesis import settings

from tcstream.store.database import Store
from tests.servers import PostgresServer, RedisServer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public corpora and test mail, which is no part of the project."""
    folder = os.environ.get("TCSTREAM_SHARED")
    if not folder:
        pytest.skip("set TCSTREAM_SHARED to the folder of public corpora and test mail")
    return Path(folder)


@pytest.fixture(scope="session")
def postgres():
    server = PostgresServer().start()
    yield server
    server.remove()


@pytest.fixture
def redis_server(tmp_path_factory):
    server = RedisServer(tmp_path_factory.mktemp("redis")).start()
    yield server
    server.stop()


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    """An empty store, once on each database."""
    if request.param == "sqlite":
        store = Store(f"sqlite:///{tmp_path}/tcstream.db")
    else:
        store = Store(request.getfixturevalue("postgres").new_database())
    yield store
    store.close()
