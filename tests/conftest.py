import os

import pytest

# Tests run side by side, one to a core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Or scikit-learn skips one of its estimator checks.
os.environ.setdefault("SCIPY_ARRAY_API", "1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep the tests that share the running service in one process, so that it starts once.

    Those that drive a browser are slow.
    """
    for item in items:
        if {"browser", "firefox"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)
        if "server" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("server"))
