import numpy as np
from numpy.testing import assert_allclose

from wmelm_core.numerics.elementary import exp


def test_the_exponential_matches_numpys():
    for reach, tolerance in (3, 4e-15), (600, 1e-13):
        x = np.linspace(-reach, reach, 4001)
        assert_allclose([exp(each) for each in x], np.exp(x), rtol=tolerance)
    assert (exp(0.0), exp(-1e9)) == (1, exp(-600.0))
