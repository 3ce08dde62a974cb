import os
from contextlib import ExitStack

import pytest

from benchmarks import backends
from benchmarks.launch import Server
from tests.service import saboteur
from tests.service.served import guarded, mixed, neighbour, pair, plane, sorter  # noqa: F401

# At their usual low priority, workers would starve beside the other tests.
DEFAULTS = {
    "workers": 1,
    "worker_nice": 0,
    "DASK_DISTRIBUTED__WORKER__PRELOAD": repr([saboteur.__file__]),
}
_shared = {}


def require(*programs):
    """Skip the test unless these are installed. In CI, fail it."""
    if absent := [name for name in programs if not backends.find(name)]:
        give_up = pytest.fail if os.environ.get("WMELM_REQUIRE_SERVICES") else pytest.skip
        give_up(f"this test needs {' and '.join(absent)}; .ci/services installs them")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for every test that does it no harm, in whichever folder imports this."""
    if _shared:
        yield _shared["server"]
        return
    with Server(tmp_path_factory.mktemp("shared") / "data", **DEFAULTS) as _shared["server"]:
        yield _shared["server"]


@pytest.fixture
def start_server(tmp_path_factory):
    """Starts a server with the given settings. `workers=0` is the cheapest."""
    with ExitStack() as stack:

        def start(data_dir=None, **settings):
            data_dir = data_dir or tmp_path_factory.mktemp("own") / "data"
            return stack.enter_context(Server(data_dir, **DEFAULTS | settings))

        yield start
