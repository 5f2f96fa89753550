import pytest

from tests.store.rows import add_teams


@pytest.fixture
def db(store):
    """One open transaction on a store that has three teams."""
    with store.writing() as connection:
        add_teams(connection)
        yield connection
