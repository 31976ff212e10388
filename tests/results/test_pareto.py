import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from scipy.special import logsumexp, ndtr

from bayesreg.results.loo import leave_out
from bayesreg.results.pareto import tail_length


def arviz_smoothing(terms, efficiency):
    """Log weights, k, and the length of the tail, which ArviZ rounds down."""
    length = tail_length(terms.shape[1], efficiency)
    return *array_stats.psislw(terms, r_eff=efficiency, axis=-1), length - 1


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("draws", "efficiency"), [(32, 1), (501, 0.3), (4000, 0.8), (20001, 0.1)])
@pytest.mark.parametrize("spread", [1e-3, 0.1, 1, 4])
def test_every_figure_is_that_of_arviz_weights(draws, efficiency, spread):
    rng = np.random.default_rng(draws)
    z = np.linspace(-9, 9, 13)[:, None] + spread * rng.normal(size=(13, draws))
    log_heights = 3 + spread * rng.normal(size=draws) / 10
    terms = log_heights - z**2 / 2
    log_weights, expected_k, length = arviz_smoothing(terms, efficiency)
    left_out, left_in, k, pit = leave_out(z, log_heights, length, np.full(13, True))
    assert_allclose(k, expected_k, atol=1e-8)
    assert_allclose(left_out, logsumexp(terms + log_weights, axis=1), atol=1e-8)
    assert_allclose(left_in, logsumexp(terms, axis=1) - np.log(draws), atol=1e-12)
    assert_allclose(pit, np.sum(np.exp(log_weights) * ndtr(z), axis=1), atol=1e-10)


def test_a_row_that_was_not_fitted_keeps_equal_weights():
    z = np.random.default_rng(0).normal(1, 2, (1, 400))
    left_out, left_in, k, pit = leave_out(z, np.zeros(400), 60, np.array([False]))
    assert left_out == left_in
    assert k == 0
    assert_allclose(pit, ndtr(z).mean(), atol=1e-14)


def test_weights_that_underflow_are_unreliable_but_finite():
    z = np.random.default_rng(0).normal(1e4, [[0.1], [1], [100]], (3, 400))
    left_out, _, k, pit = leave_out(z, np.zeros(400), 60, np.full(3, True))
    assert np.isfinite(left_out).all()
    assert (k > 1).all()
    assert_allclose(pit, 1)
