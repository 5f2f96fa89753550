import pytest
from threadpoolctl import threadpool_limits

from tcstream.learn.auto.learner import Learner
from tcstream.learn.auto.training import train
from tests.learn.auto.desks import Post, goal_of


@pytest.fixture(autouse=True, scope="package")
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="package")
def model():
    return train(Post().history(800), goal_of(), None, None)


@pytest.fixture
def learner(model):
    return Learner(goal_of(), None, model)


@pytest.fixture
def post():
    """Mail that comes after the model's history."""
    return Post(seed=1, first=10_000)
