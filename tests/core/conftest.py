import numpy as np
import pytest

from tests.core.asked import assay, formula, process, step  # noqa: F401
from wmelm_core.numerics.compiled import serial_blas
from wmelm_core.run import Run


@pytest.fixture
def run():
    with serial_blas():
        yield Run(np.random.default_rng(0))


@pytest.fixture
def rng():
    return np.random.default_rng(0)
