import numpy as np
import pytest

from wmelm_core.compiled import serial_blas
from wmelm_core.machines.base import Run


@pytest.fixture
def run():
    with serial_blas():
        yield Run(np.random.default_rng(0))
