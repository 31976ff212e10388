import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import bayesreg as br


@pytest.mark.parametrize("q", [0.3, 1, 2, 7])
def test_density_sd_and_draws_match_scipy(q):
    prior, peer = br.Lq(q, 3, mean=0.5, factors=2), stats.gennorm(q, 0.5, 3 ** (-1 / q))
    points = np.linspace(-1, 2, 9)
    assert_allclose(prior.logpdf(points), peer.logpdf(points), atol=1e-13)
    assert prior.sd == pytest.approx(peer.std())
    assert stats.kstest(prior.sample(5000, seed=0), peer.cdf).pvalue > 0.001


def test_scales_are_those_of_scipy():
    assert br.Gaussian.from_scale(0.3).logpdf(1) == pytest.approx(stats.norm(0, 0.3).logpdf(1))
    assert br.Laplace.from_scale(0.3).logpdf(1) == pytest.approx(stats.laplace(0, 0.3).logpdf(1))
    assert br.Lq.from_scale(0.3, q=3).logpdf(1) == pytest.approx(stats.gennorm(3, 0, 0.3).logpdf(1))
    assert br.Lq.from_sd(0.3, q=0.6).sd == pytest.approx(0.3)


@given(st.floats(0.05, 6), st.floats(-5, 5), st.floats(1e-3, 10))
def test_prox_beats_every_point_of_a_grid(q, value, step):
    grid = np.append(np.linspace(-5, 5, 20001), [0, br.Lq(q).prox(value, step)])
    objective = (grid - value) ** 2 / 2 + step * np.abs(grid) ** q
    assert objective[-1] <= objective.min() + 1e-12


def test_draws_have_an_axis_for_per_coefficient_arguments():
    draws = br.Gaussian(1, mean=[0, 10], factors=[1, 100]).sample(4000, seed=0)
    assert_allclose([draws.mean(0), draws.std(0)], [[0, 10], [1, 0.1]], atol=0.05)


def test_priors_are_values():
    factors = np.array([1.0, 2.0])
    prior = br.Laplace(2, factors=factors)
    factors[0] = 9
    assert prior == pickle.loads(pickle.dumps(prior)) == br.Lq(1, 2.0, factors=[1, 2]) != br.Laplace(2)
    assert repr(prior) == "Laplace(alpha=2, factors=[1, 2])"
    with pytest.raises(AttributeError, match="replace"):
        prior.alpha = 3


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: br.Lq(0), "q"),
        (lambda: br.Laplace(np.nan), "alpha"),
        (lambda: br.Laplace("1"), "alpha"),
        (lambda: br.Laplace(factors=[1, -1]), "factors"),
        (lambda: br.Laplace(mean=np.inf), "mean"),
        (lambda: br.Laplace(1, mean={"age": 1}).logpdf(0), "by name"),
        (lambda: br.Gamma(1, 0), "rate"),
        (lambda: br.Laplace().logpdf(0), "alpha"),
        (lambda: br.Laplace(0).sample(3), "flat"),
    ],
)
def test_bad_arguments_are_named(make, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        make()


@pytest.mark.parametrize("size", [1e-9, 1e9])
def test_an_alpha_that_no_float_can_hold_is_refused(size):
    X, y = br.datasets.diabetes()
    for make in (br.Lq.from_scale, br.Lq.from_sd, lambda size, q: br.Model(X, size * y, br.Lq(q)).map()):
        with pytest.raises(ValueError, match=r"q = 50.*beyond the range"):
            make(size, q=50)


@pytest.mark.parametrize("q", [0.5, 1, 3])
def test_the_proximal_step_hides_no_missing_value(q):
    np.testing.assert_array_equal(br.Lq(q).prox([np.nan, -np.inf], 1), [np.nan, -np.inf])
