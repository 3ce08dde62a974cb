import numpy as np
import pytest

from tests.service.conftest import server, start_server  # noqa: F401
from wmelm_client import Client


@pytest.fixture(scope="session")
def client(server):  # noqa: F811
    with Client(server.url, timeout=250) as client:
        yield client


@pytest.fixture(scope="session")
def plane(client):
    """A model of y = 10a + b on the unit square."""
    a, b = np.random.default_rng(0).uniform(size=(2, 120))
    return client.train({"a": a, "b": b, "y": 10 * a + b}, target="y", algorithm="elm")
