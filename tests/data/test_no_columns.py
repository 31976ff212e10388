import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from bayesreg.data.rows import Rows
from bayesreg.data.summarise import summarise
from bayesreg.data.summary import merge


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("y", [np.array([1.0, 4, 2, 8, 5]), np.full(5, 3.0), np.zeros(5)])
@pytest.mark.parametrize("weights", [np.ones(5), np.arange(1.0, 6)])
def test_a_summary_of_y_alone(container, y, weights):
    rows = Rows.read(container(np.empty((5, 0))), y, weights)
    mean = np.average(y, weights=weights)
    for summary in summarise(rows), merge(summarise(rows[:1]), summarise(rows[1:])):
        assert_allclose(summary.y_mean, mean, atol=1e-12)
        assert_allclose(summary.varying.rss(np.empty(0)), weights @ (y - mean) ** 2, atol=1e-12)
        assert_allclose(summary.uncentred.total, weights @ y**2, atol=1e-12)
        assert summary.agrees_with(summarise(rows))
