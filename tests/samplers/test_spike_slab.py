"""Spike and slab, against the enumeration of every subset."""

import pickle
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import betaln, softmax

import bayesreg as br
from bayesreg.solvers import subsets


def data(n=30, p=7, seed=0, gap=0.15):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    X[:, 1] = X[:, 0] + gap * rng.normal(size=n)
    return X, 1 + 1.5 * X[:, 0] - 0.5 * X[:, 2] + 0.6 * rng.normal(size=n)


def grid(precision):
    """Values, and the log of the prior mass of each."""
    if not isinstance(precision, br.Gamma):
        return np.array([precision]), np.zeros(1)
    law = stats.gamma(precision.shape, scale=1 / precision.rate)
    values = np.geomspace(law.ppf(1e-7), 2 * law.isf(1e-7), 60)
    return values, law.logpdf(values) + np.log(values)


class Truth(NamedTuple):
    p_nonzero: np.ndarray
    mean: np.ndarray
    mode: np.ndarray
    alpha: float
    beta: float


def enumerated(X, y, alpha, beta, inclusion):
    n, p = X.shape
    X, y = X - X.mean(0), y - y.mean()
    (alphas, alpha_mass), (betas, beta_mass) = grid(alpha), grid(beta)
    a, b = (values.reshape(-1, 1) for values in np.meshgrid(alphas, betas, indexing="ij"))
    masks = np.array(list(product([False, True], repeat=p)))
    heights, fits = np.empty((len(masks), len(a))), np.zeros((len(masks), len(a), p))
    for mask, height, fit in zip(masks, heights, fits, strict=True):
        left, values, right = np.linalg.svd(X[:, mask], full_matrices=False)
        along, spread, k = y @ left, 1 + b * values**2 / a, mask.sum()
        squares = np.sum((y - left @ along) ** 2) + np.sum(along**2 / spread, axis=1)
        height[:] = ((n - 1) * np.log(b[:, 0]) - np.log(spread).sum(1) - b[:, 0] * squares) / 2
        height += np.add.outer(alpha_mass, beta_mass).ravel()
        height += betaln(1 + k, 2 * p - k) if inclusion is None else k * np.log(inclusion / (1 - inclusion))
        fit[:, mask] = along * values / (values**2 + a / b) @ right
    mass = softmax(heights)
    mode = fits.reshape(-1, p)[mass.argmax()]
    mean = np.einsum("sg,sgp->p", mass, fits)
    return Truth(mass.sum(1) @ masks, mean, mode, mass.sum(0) @ a[:, 0], mass.sum(0) @ b[:, 0])


def assert_matches(posterior, truth):
    assert_allclose(posterior.summary()["p_nonzero"], truth.p_nonzero, atol=0.02)
    assert_allclose((posterior.coef != 0).mean((0, 1)), truth.p_nonzero, atol=0.025)
    assert_allclose(posterior.coef.mean((0, 1)), truth.mean, atol=0.035)
    assert posterior.alpha.mean() == pytest.approx(truth.alpha, rel=0.04)
    assert posterior.beta.mean() == pytest.approx(truth.beta, rel=0.04)


@pytest.mark.parametrize(("n", "gap"), [(30, 0.15), (30, 0), (5, 0.15), (3, 0)])
@pytest.mark.parametrize("inclusion", [None, 0.3, 0.8])
@pytest.mark.parametrize(("alpha", "beta"), [(0.5, 4.0), (br.Gamma(2, 2), br.Gamma(3, 1))])
def test_draws_match_enumeration(n, gap, inclusion, alpha, beta):
    X, y = data(n, gap=gap)
    posterior = br.Model(X, y, br.SpikeSlab(alpha, inclusion=inclusion), beta).sample(4000, seed=0)
    truth = enumerated(X, y, alpha, beta, inclusion)
    assert_matches(posterior, truth)
    if inclusion is None:
        assert posterior.scalars["inclusion"].mean() == pytest.approx(
            (1 + truth.p_nonzero.sum()) / 15, abs=0.01
        )


def test_many_members_and_almost_no_noise_match_enumeration():
    X, y = data(4)
    posterior = br.Model(X, y, br.SpikeSlab(0.5, inclusion=0.7), 1e9).sample(4000, seed=0)
    assert_matches(posterior, enumerated(X, y, 0.5, 1e9, 0.7))


def test_products_that_are_not_stored_give_the_same_draws(monkeypatch):
    model = br.Model(*data(10, 30), br.SpikeSlab(1.0), 4)
    stored = model.sample(seed=0).coef
    monkeypatch.setattr("bayesreg.problem.subset._LARGEST_GRAM", 0)
    assert_allclose(model.sample(seed=0).coef, stored, atol=1e-8)


def test_mean_factors_and_weights_match_enumeration():
    X, y = data()
    mean, factors = np.linspace(-0.3, 0.3, 7), np.geomspace(0.2, 5, 7)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    Z, z = X - np.average(X, 0, weights), y - np.average(y, 0, weights)
    # Mirrored rows have mean zero, so the enumeration's centring leaves them alone.
    Z, z = (np.concatenate([rows, -rows]) for rows in (Z, z))
    roots = np.tile(np.sqrt(weights / 2), 2)
    truth = enumerated(roots[:, None] * Z / factors**0.5, roots * (z - Z @ mean), 0.5, 4, 0.3)
    model = br.Model(X, y, br.SpikeSlab(0.5, inclusion=0.3, mean=mean, factors=factors), 4, weights=weights)
    posterior = model.sample(4000, seed=0)
    assert_allclose(posterior.summary()["p_nonzero"], truth.p_nonzero, atol=0.02)
    assert_allclose((posterior.coef != mean).mean((0, 1)), truth.p_nonzero, atol=0.025)
    assert_allclose(model.map().coef, mean + truth.mode / factors**0.5, atol=1e-10)


def test_updated_and_distributed_rows_match_enumeration():
    X, y = data()
    prior, truth = br.SpikeSlab(0.5), enumerated(X, y, 0.5, 4, None)
    assert_matches(br.Model(X[:4], y[:4], prior, 4).update(X[4:], y[4:]).sample(4000, seed=0), truth)
    da = pytest.importorskip("dask.array")
    model = br.Model(da.from_array(X, (8, 7)), da.from_array(y, 8), prior, 4)
    assert_matches(model.sample(4000, seed=0), truth)


def test_a_flat_coefficient_is_always_in():
    model = br.Model(*data(), br.SpikeSlab(factors=[1, 1, 1, 1, 1, 1, 0]))
    assert model.sample(seed=0).summary()["p_nonzero"].iloc[-1] == 1
    assert model.map().coef[-1] != 0
    flat = br.Model(*data(), br.SpikeSlab(0))
    assert (flat.sample(seed=0).summary()["p_nonzero"] == 1).all()
    assert_allclose(flat.map().coef, br.Model(*data(), br.Gaussian(0)).map().coef)


@pytest.mark.parametrize("n", [30, 5])
def test_certain_inclusion_is_the_gaussian_prior(n):
    model, gaussian = (
        br.Model(*data(n), prior, 4) for prior in (br.SpikeSlab(2, inclusion=1), br.Gaussian(2))
    )
    assert_allclose(model.map().coef, gaussian.map().coef)
    table, exact = model.sample(4000, seed=0).summary(), gaussian.exact().summary()
    assert_allclose(table[["mean", "sd"]], exact[["mean", "sd"]], atol=0.02)
    assert_allclose(table["p_nonzero"], 1)


@pytest.mark.parametrize(("n", "p", "inclusion"), [(25, 6, None), (8, 20, None), (6, 20, 0.5)])
def test_calibration(n, p, inclusion):
    """If the truth is drawn from the prior, its rank among the draws is uniform."""
    rng = np.random.default_rng(0)
    prior, ranks = br.SpikeSlab(br.Gamma(3, 3), inclusion=inclusion), []
    for seed in range(100):
        alpha, beta = rng.gamma(3, 1 / 3), rng.gamma(3, 1)
        coef = (rng.random(p) < (inclusion or rng.beta(1, p))) * rng.normal(size=p) / alpha**0.5
        X = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
        y = X @ coef + rng.normal(size=n) / beta**0.5
        posterior = br.Model(X, y, prior, br.Gamma(3, 1)).sample(chains=2, seed=seed)
        pairs = [
            (posterior.alpha, alpha),
            (posterior.beta, beta),
            (posterior.coef @ X[0], coef @ X[0]),
            (np.count_nonzero(posterior.coef, axis=-1), np.count_nonzero(coef)),
        ]
        ranks.append([np.mean(draws < true) + rng.random() * np.mean(draws == true) for draws, true in pairs])
    assert stats.kstest(np.array(ranks), "uniform").pvalue.min() > 0.002


def test_one_row_leaves_the_prior():
    posterior = br.Model(*data(1), br.SpikeSlab(1), 1).sample(seed=0)
    assert_allclose(posterior.summary()["p_nonzero"], 1 / 8, atol=0.01)


def test_pure_noise_selects_nothing():
    rng = np.random.default_rng(1)
    model = br.Model(rng.normal(size=(60, 300)), rng.normal(size=60), br.SpikeSlab())
    assert model.sample(seed=0).summary()["p_nonzero"].max() < 0.5
    assert not model.map().coef.any()


@pytest.mark.parametrize(("n", "p"), [(60, 8), (60, 25), (40, 120)])
@pytest.mark.parametrize("noise", [1e-9, 0])
def test_a_perfect_fit_finds_its_columns(n, p, noise):
    rng = np.random.default_rng(0)
    X, truth = rng.normal(size=(n, p)), np.r_[2, -1, 0.5, np.zeros(p - 3)]
    model = br.Model(X, X @ truth + noise * rng.normal(size=n), br.SpikeSlab())
    posterior = model.sample(seed=0)
    assert_allclose(posterior.summary()["p_nonzero"], truth != 0, atol=0.01)
    assert np.median(posterior.beta) ** -0.5 < 2 * noise + 1e-13
    assert_allclose(model.map().coef, truth, atol=1e-8)


def test_columns_that_only_help_together_are_found():
    rng = np.random.default_rng(0)
    X, difference = rng.normal(size=(100, 30)), rng.normal(size=100)
    X[:, 1] = X[:, 0] + 1e-4 * difference
    model = br.Model(X, difference + 0.1 * rng.normal(size=100), br.SpikeSlab())
    assert_allclose(model.sample(seed=0).summary()["p_nonzero"], np.arange(30) < 2, atol=0.01)
    assert list(np.flatnonzero(model.map().coef)) == [0, 1]


@pytest.mark.parametrize("n", [30, 6])
@pytest.mark.parametrize("seed", range(4))
def test_the_map_is_the_most_probable_subset(n, seed, monkeypatch):
    X, y = data(n, 9, seed)
    model, truth = br.Model(X, y, br.SpikeSlab(0.5, inclusion=0.3), 4), enumerated(X, y, 0.5, 4, 0.3)
    assert model.map().is_global
    assert_allclose(model.map().coef, truth.mode, atol=1e-10)
    monkeypatch.setattr(subsets, "MOST_ENUMERATED", 0)
    assert not model.map().is_global
    assert_allclose(model.map().coef, truth.mode, atol=1e-10)


def test_the_path_passes_through_the_map():
    model = br.Model(*data(40, 20), br.SpikeSlab())
    assert_allclose(model.path([model.fit_prior().lam]).coef[0], model.map().coef)


@pytest.mark.parametrize("prior", [br.SpikeSlab(), br.Horseshoe()])
def test_fitting_the_prior_takes_posterior_medians(prior):
    fitted = br.Model(*data(), prior).fit_prior()
    posterior = br.Model(*data(), prior).sample(4000, seed=1)
    assert fitted.alpha == pytest.approx(np.median(posterior.alpha), rel=0.25)
    assert fitted.beta == pytest.approx(np.median(posterior.beta), rel=0.05)
    assert fitted.prior.shape == pytest.approx(
        {k: np.median(v) for k, v in posterior.scalars.items()}, rel=0.1
    )
    assert pickle.loads(pickle.dumps(fitted)).prior == br.Model(*data(), prior).fit_prior().prior
    assert fitted.fit_prior() is fitted
    assert 1.5 < fitted.search.effective_parameters < 5
    assert "posterior median" in str(fitted.search)
    with pytest.raises(ValueError, match="no curve"):
        _ = fitted.search.scores


def test_the_prior_draws_zeros():
    prior = br.SpikeSlab(4, inclusion=0.25, mean=1)
    draws = prior.sample(100_000, seed=0)
    assert np.mean(draws != 1) == pytest.approx(0.25, abs=0.01)
    assert draws.std() == pytest.approx(prior.sd, rel=0.02)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: br.SpikeSlab(inclusion=0), "inclusion"),
        (lambda model: br.SpikeSlab(inclusion=1.5), "at most 1"),
        (lambda model: br.SpikeSlab(1).sample(3), "give inclusion"),
        (lambda model: model.prior.logpdf(0), "point mass"),
        (lambda model: model.prior.penalty(0), "point mass"),
        (lambda model: model.prior.prox(0, 1), "point mass"),
        (lambda model: model.sample(method="pymc"), "gibbs"),
        (lambda model: model.fit_prior("cv"), r"fit_prior\(\)"),
        (lambda model: model.log_evidence(), "rank"),
        (lambda model: model.replace(prior=br.Horseshoe()).log_evidence(), "rank"),
    ],
)
def test_what_does_not_apply_says_so(call, message):
    with pytest.raises(ValueError, match=message):
        call(br.Model(*data(), br.SpikeSlab()))
