from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, sparse, special, stats
from scipy.optimize import minimize

import bayesreg as br
from bayesreg.approximate import peak
from bayesreg.approximate.gaussian import gaussian_log_evidence
from bayesreg.priors.base import Prior
from bayesreg.selection import ladder
from problems import SEEDS, by_quadrature, degenerate, gaussian_evidence, regression, two_features

# The independent answers put the prior on the columns as they are.
unscaled = partial(br.Model, standardize=False)


@pytest.mark.parametrize("shape", [(20, 3), (8, 20)])
def test_gaussian_evidence_is_the_density_of_the_contrasts(shape):
    X, y = regression(*shape)
    assert unscaled(X, y, br.Gaussian(2), 3).log_evidence() == pytest.approx(
        (gaussian_evidence(X, y, 2, 3), 0)
    )


@pytest.mark.parametrize(
    ("alpha", "beta"), [(5.0, 2.5), (None, None), (br.Gamma(4, 1), 2.5), (5.0, br.Gamma(3, 1))]
)
@pytest.mark.parametrize("q", [0.3, 1, 2])
def test_evidence_matches_quadrature(q, alpha, beta):
    X, y = two_features()
    value, error = unscaled(X, y, br.Lq(q, alpha), beta).log_evidence()
    assert error < 0.04
    assert value == pytest.approx(by_quadrature(X, y, q, alpha, beta).log_evidence, abs=4 * error + 1e-4)


def test_evidence_under_a_prior_that_is_far_too_strong():
    y, rate, sd = np.array([3.0, 0.1, -2.0]), 5e3, 0.01
    halves = [-side * rate * y + stats.norm.logcdf(side * y / sd - rate * sd) for side in (1, -1)]
    truth = np.sum(np.log(rate / 2) + (rate * sd) ** 2 / 2 + np.logaddexp(*halves))
    value, error = unscaled(np.eye(3), y, br.Laplace(2 * rate), sd**-2, intercept=False).log_evidence()
    assert error < 0.01
    assert value == pytest.approx(truth, abs=4 * error)


def test_evidence_above_q_two():
    X, y = two_features()
    value, error = unscaled(X, y, br.Lq(5, 3), 2).log_evidence()
    assert error < 0.02
    assert value == pytest.approx(by_quadrature(X, y, 5, 3, 2).log_evidence, abs=4 * error)


@pytest.mark.parametrize(("q", "one_bridge"), [(0.5, False), (1, False), (1, True)])
def test_the_standard_error_is_honest_in_many_dimensions(q, one_bridge, monkeypatch):
    monkeypatch.setattr(ladder, "_FLOPS_PER_RUNG", 3e8)
    if not one_bridge:
        monkeypatch.setattr(ladder, "_from_sites", lambda *_: (0, SimpleNamespace(spread=np.inf)))
    y, prior = np.append(np.linspace(-1, 1, 26), [3, -4, 5, 6]), stats.gennorm(q, scale=3 ** (-1 / q))

    u = 1e-4 * np.sinh(np.linspace(-13, 13, 20_001))
    truth = np.log(integrate.trapezoid(prior.pdf(u) * stats.norm.pdf(y[:, None], u, 0.5), u)).sum()
    model = unscaled(np.eye(30), y, br.Lq(q, 6), 4, intercept=False)
    values, errors = np.transpose([model.log_evidence(seed) for seed in range(20)])
    assert errors.max() < 0.25
    assert 0.6 < np.sqrt(np.mean(((values - truth) / errors) ** 2)) < 1.5


def test_a_family_without_a_ladder_is_refused_before_any_sampling(monkeypatch):
    monkeypatch.setattr(br.Lq, "towards_gaussian", Prior.towards_gaussian)
    monkeypatch.setattr(ladder, "make_sampler", lambda *_: pytest.fail("it sampled"))
    with pytest.raises(ValueError, match="no reliable evidence under Laplace"):
        unscaled(*two_features(), br.Laplace(2), 3).log_evidence()


def test_a_ladder_whose_rungs_do_not_overlap_warns(monkeypatch):
    monkeypatch.setattr(ladder, "_MAX_RUNGS", 0)
    model = unscaled(np.eye(3), [30, 0.1, -20], br.Laplace(br.Gamma(1e4, 1e3)), 4, intercept=False)
    with pytest.warns(br.ConvergenceWarning, match="a bridge has a spread of"):
        model.log_evidence()


def test_a_search_that_stops_short_of_the_maximum_warns(monkeypatch):
    monkeypatch.setattr(peak, "_MAX_STEPS", 0)
    with pytest.warns(br.ConvergenceWarning, match="posterior sds from the maximum"):
        unscaled(*regression(60, 20), br.Lq(0.5), standardize=True).fit_prior()


@pytest.mark.parametrize(("q", "tolerance"), [(0.5, 0.05), (1, 0.01), (2, 0.002), (4, 0.01)])
def test_fit_prior_finds_the_maximum_of_the_quadrature(q, tolerance):
    X, y = two_features()
    fitted = unscaled(X, y, br.Lq(q)).fit_prior()
    here = np.log([fitted.alpha, fitted.beta])
    # One Newton step on the true evidence measures the distance to its maximum.
    steps = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]]) * 0.02
    values = np.array([by_quadrature(X, y, q, *np.exp(here + step)).log_evidence for step in steps])
    distance = 0.01 * (values[1::2] - values[2::2]) / (2 * values[0] - values[1::2] - values[2::2])
    assert np.abs(distance).max() < tolerance
    assert fitted.search.scores.max() == pytest.approx(values[0], abs=tolerance)
    assert fitted.search.lams[fitted.search.scores.argmax()] == pytest.approx(fitted.lam)


@pytest.mark.parametrize("q", [0.5, 1, 4])
@pytest.mark.parametrize("noise", [1e-7, 1e-12])
def test_near_a_perfect_fit_the_evidence_is_the_prior_density_of_the_truth(q, noise):
    X, rng = regression(60, 30)[0], np.random.default_rng(1)
    coef = rng.uniform(1, 3, 30)
    fitted = unscaled(X, X @ coef + noise * rng.standard_normal(60), br.Lq(q)).fit_prior()
    assert fitted.alpha == pytest.approx(60 / q / np.sum(coef**q), rel=1e-3)
    assert fitted.beta**-0.5 == pytest.approx(noise, rel=0.3)
    search = fitted.search
    densities = [
        stats.gennorm(q, scale=(2 / a) ** (1 / q)).logpdf(coef).sum() for a in search.lams * fitted.beta
    ]
    # A decade of λ each way. Far beyond that the coefficients lie within the blur at the cusp of q < 1.
    assert_allclose((search.scores - search.scores[20])[12:29], (densities - densities[20])[12:29], atol=0.02)


@given(SEEDS, st.sampled_from([1, 1.5, 4]), st.integers(-14, -4), st.integers(-13, -4))
def test_nearly_identical_columns_with_almost_no_noise(seed, q, difference, noise):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((40, 8))[:, np.arange(20) % 8] + 10.0**difference * rng.standard_normal((40, 20))
    fitted = unscaled(X, X[:, :4].sum(1) + 10.0**noise * rng.standard_normal(40), br.Lq(q)).fit_prior()
    assert 0.1 < fitted.prior.sd < 1
    assert fitted.search.lams[fitted.search.scores.argmax()] == pytest.approx(fitted.lam)


@given(SEEDS, st.integers(3, 9))
def test_below_one_the_evidence_curve_has_no_false_peak(seed, degree):
    rng = np.random.default_rng(seed)
    x = rng.random(25)
    y = np.sin(6 * x) + 0.2 * rng.standard_normal(25)
    search = unscaled(x[:, None] ** np.arange(1, degree + 1), y, br.Lq(0.5)).fit_prior().search
    assert np.isfinite(search.scores).all()
    assert abs(np.log(search.lams[search.scores.argmax()] / search.lam)) < 0.5


def test_a_gamma_hyperprior_takes_part_in_the_fit():
    X, y = regression(15, 20)

    def loss(logs):
        alpha, beta = np.exp(logs)
        return -gaussian_evidence(X, y, alpha, beta) - (3 * logs[0] - 2 * alpha) - (5 * logs[1] - beta)

    fitted = unscaled(X, y, br.Gaussian(br.Gamma(3, 2)), br.Gamma(5, 1)).fit_prior()
    assert_allclose([fitted.alpha, fitted.beta], np.exp(minimize(loss, [0, 0]).x), rtol=1e-4)
    centred = X - X.mean(0)
    hat = centred @ np.linalg.solve(centred.T @ centred + fitted.lam * np.eye(20), centred.T)
    assert fitted.search.effective_parameters == pytest.approx(np.trace(hat))


@pytest.mark.parametrize("prior", [br.Gaussian(), br.Laplace()])
class TestDegenerateData:
    def test_pure_noise(self, prior):
        X, y = regression()
        noise = y - unscaled(X, y, br.Gaussian(0), 1).map().predict(X) + 0.01 * X[:, 0]
        fitted = unscaled(X, noise, prior).fit_prior()
        assert "pure noise" in " ".join(fitted.notes)
        assert 1e-3 < fitted.prior.sd < 1
        assert fitted.beta**-0.5 == pytest.approx(noise.std(), rel=0.1)

    def test_a_perfect_fit(self, prior):
        X = regression()[0][:, [0, 1, 2, 2]]
        result = unscaled(X, X @ [1, 0, 2, 0] + 7, prior).compare(method="gibbs", seed=0)
        assert "perfect" in repr(result.map)
        assert "perfect" in repr(result.posterior)
        for coef in (result.map.coef, result.posterior.coef[0, -1]):
            assert_allclose([*coef[:2], coef[2:].sum()], [1, 0, 2], atol=1e-10)

    def test_far_more_features_than_rows(self, prior):
        X, y = regression(8, 3000, noise=0)
        fitted = unscaled(X, y, prior).fit_prior()
        assert "no finite maximum" in " ".join(fitted.notes)
        assert 0.01 < fitted.beta**-0.5 / y.std() < 2

    def test_no_variation_in_y(self, prior):
        X, _ = regression()
        with pytest.raises(ValueError, match="y is constant"):
            unscaled(X, np.full(40, 0.1), prior).map()
        with pytest.raises(ValueError, match="one sample"):
            unscaled(X[:1], [3], prior).sample()
        assert_allclose(unscaled(X, np.full(40, 0.1), prior, 4).map().predict(X), 0.1)

    def test_one_row_leaves_the_prior(self, prior):
        model = unscaled([[1, 2]], [3], prior.replace(alpha=2), 1)
        assert_allclose(model.map().coef, 0)
        assert_allclose(model.sample(5000, seed=0).coef.std((0, 1)), model.prior.sd, rtol=0.05)


@given(SEEDS, st.sampled_from([0.5, 1, 2, 3]), st.booleans())
def test_degenerate_designs_give_finite_answers(seed, q, standardize):
    X, y = degenerate(seed)
    if np.ptp(y):
        fit = unscaled(X, y, br.Lq(q), standardize=standardize).map()
        assert 0 < fit.lam < np.inf
        assert np.var(y - fit.predict(X)) <= np.var(y) * (1 + 1e-9)


@given(SEEDS, st.integers(4, 30), st.booleans(), st.booleans(), st.sampled_from([0, 0, 25]))
def test_with_no_rows_to_spare_every_route_gives_one_fit(seed, p, intercept, flat, extra):
    X, y = regression(p + intercept, p + extra, seed)
    prior = br.Gaussian(factors=np.arange(p + extra) >= flat)
    models = [
        unscaled(*data, prior, intercept=intercept) for data in [(X, y), (sparse.csr_array(X[::-1]), y[::-1])]
    ]
    models.append(unscaled(X[:2], y[:2], prior, intercept=intercept).update(X[2:], y[2:]))
    fits = [model.fit_prior() for model in models]
    assert len({fit.notes for fit in fits}) == 1
    assert_allclose([fit.beta for fit in fits], fits[0].beta, rtol=1e-4)
    assert fits[0].beta * y.var() < 1e8


@pytest.mark.parametrize("prior", [br.Gaussian(), br.Laplace()])
def test_on_wide_data_the_scale_of_the_weights_changes_only_beta(prior):
    X, y = regression(40, 100)
    plain, doubled = (unscaled(X, y, prior, weights=np.full(40, k)).fit_prior() for k in (1, 2))
    assert_allclose([doubled.alpha, 2 * doubled.beta], [plain.alpha, plain.beta], rtol=1e-3)


def test_the_bridge_over_variances_is_right_and_honest_on_wide_data(monkeypatch):
    monkeypatch.setattr(ladder, "_ladder", lambda *_: pytest.fail("it climbed the ladder"))
    monkeypatch.setattr(ladder, "_FLOPS_PER_RUNG", 0)
    monkeypatch.setattr(ladder, "_FLOPS_OVER_VARIANCES", 0)
    # Each row sums ten coefficients of its own, so it is a normal whose variance is Gamma(10)·8/α² + 1/β.
    y = np.append(np.linspace(-2, 2, 18), [5, -7])
    X = np.kron(np.eye(20), np.ones(10))
    alphas, betas = np.geomspace(0.5, 30, 60), np.geomspace(0.02, 20, 50)
    sums, weights = special.roots_genlaguerre(60, 9)
    variances = 8 * sums / alphas[:, None, None] ** 2 + 1 / betas[:, None]
    rows = stats.norm.pdf(y[:, None, None, None], scale=variances**0.5) @ weights / weights.sum()
    joint = rows.prod(axis=0) * np.outer(
        stats.gamma.pdf(alphas, 6) * alphas, stats.gamma.pdf(betas, 3) * betas
    )
    truth = np.log(integrate.trapezoid(integrate.trapezoid(joint, np.log(betas)), np.log(alphas)))

    model = unscaled(X, y, br.Laplace(br.Gamma(6, 1)), br.Gamma(3, 1), intercept=False)
    values, errors = np.transpose([model.log_evidence(seed) for seed in range(10)])
    assert errors.max() < 0.08
    assert 0.5 < np.sqrt(np.mean(((values - truth) / errors) ** 2)) < 1.7


@pytest.mark.parametrize("shape", [(5, 300), (40, 300), (3000, 4)])
@pytest.mark.parametrize(
    ("alpha", "beta"), [(None, None), (br.Gamma(1e4, 1e3), None), (5.0, None), (None, 2.0)]
)
def test_the_rough_gaussian_evidence_is_near_the_fine_one(shape, alpha, beta):
    model = unscaled(*regression(*shape), br.Gaussian(alpha), beta)
    task = model._standard[0].for_inference, model._beliefs()
    assert gaussian_log_evidence(*task, roughly=True) == pytest.approx(gaussian_log_evidence(*task), abs=1e-3)
