"""Priors given by name, and coefficients held by an infinite factor."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import bayesreg as br
from bayesreg import weight_decay
from bayesreg.interop.estimator import BayesRegressor

INF = np.inf


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"area": rng.normal(size=60), "region": rng.choice(["e", "n", "s"], 60)})
    X["age"] = rng.normal(size=60) + X.area
    return X, X.area + (X.region == "s") - X.age / 2 + rng.normal(size=60) / 2


def test_a_term_stands_for_its_columns_and_a_column_overrides_it(table):
    prior = br.Laplace(mean=pd.Series({"age": 2.0}), factors={"region[n]": 5, "region": 3})
    model = br.Model(*table, prior)
    assert model.prior is prior
    assert model.map().prior.factors.tolist() == [1, 3, 5, 3, 1]
    assert model.positional_prior == br.Laplace(mean=[0, 0, 0, 0, 2], factors=[1, 3, 5, 3, 1])


def test_an_unknown_name_is_refused_with_the_nearest(table):
    with pytest.raises(ValueError, match=r"factors.*'Regoin' \(did you mean 'region'\?\); 'zzz'\."):
        br.Model(*table, br.Laplace(factors={"Regoin": 0, "zzz": 1}))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: br.Laplace(factors={"a": -1}), "at least 0"),
        (lambda: br.Laplace(factors={"a": np.nan}), "at least 0"),
        (lambda: br.Laplace(mean={"a": INF}), "finite"),
        (lambda: br.Laplace(mean={"a": "big"}), "must be a number"),
        (lambda: br.Laplace(mean=pd.Series([1, 2], ["a", "a"])), "more than once"),
        (lambda: br.Laplace.from_sd({"a": -1}), "sd must be"),
        (lambda: br.Laplace.from_sd({"a": 1}, factors=2), "sets the factors"),
        (lambda: br.Laplace(1, factors={"a": 2}).sample(), "by name"),
        (lambda: br.Laplace(1, factors={"a": 2}).penalty(0), "by name"),
    ],
)
def test_bad_numbers_by_name(make, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        make()


def test_a_prior_by_name_is_a_value():
    given = {"a": 2, "b": INF}
    prior = br.Gaussian(factors=given)
    given["a"] = 3
    same = br.Gaussian(factors={"b": INF, "a": 2})
    assert {prior, same, pickle.loads(pickle.dumps(prior))} == {prior}
    assert prior != br.Gaussian(factors=given)
    assert repr(prior) == "Gaussian(factors={'a': 2, 'b': inf})"
    assert clone(BayesRegressor(prior)).prior == prior


def test_a_fitted_prior_follows_its_names_into_a_new_model(table):
    X, y = table
    fitted = br.Model(X, y, br.Laplace(factors={"region": 4}, mean={"age": -1})).fit_prior()
    shuffled = br.Model(X[["age", "region", "area"]], y, fitted.prior, fitted.beta)
    assert_allclose(shuffled.map().predict(X), fitted.map().predict(X), atol=1e-8)


@pytest.mark.parametrize("prior", [br.Gaussian, br.Laplace])
def test_from_sd_by_name(table, prior):
    model = br.Model(*table, prior.from_sd({"area": 2, "region": 0.1, "age": 0}))
    assert not model.standardize
    assert_allclose(model.positional_prior.sd, [2, 0.1, 0.1, 0.1, 0])
    with pytest.raises(ValueError, match="no sd for 'age'"):
        br.Model(*table, prior.from_sd({"area": 2, "region": 0.1}))


@pytest.mark.parametrize("prior", [br.Laplace(2), br.StudentT(3, 2)])
def test_a_held_coefficient_is_a_point_mass(prior):
    held = prior.replace(mean=1, factors=[1, INF])
    free = prior.replace(mean=1)
    for theta, wall in ((1.0, 0), (3.0, INF)):
        assert_allclose(held.penalty([theta, theta]), [free.penalty(theta), wall])
        assert_allclose(held.slope([theta, theta]), [free.slope(theta), wall])
        assert_allclose(held.logpdf([theta, theta]), [free.logpdf(theta), -INF if wall else INF])
        assert_allclose(held.prox([theta, theta], 0.1), [free.prox(theta, 0.1), 1])
    assert_array_equal(held.sample(5)[:, 1], 1)


def held_and_without(table, prior):
    """Holding a coefficient is the same as moving its column to the side of y."""
    X, y = table
    held = br.Model(X, y, prior.replace(mean={"age": 0.3}, factors={"age": INF}), 4)
    return held, br.Model(X.drop(columns="age"), y - 0.3 * X.age, prior, 4)


def assert_held(coef, expected, atol=1e-7):
    assert_allclose(coef[..., :-1], expected, atol=atol)
    assert_array_equal(coef[..., -1], 0.3)


@pytest.mark.parametrize("prior", [br.Gaussian(2), br.Laplace(9), br.StudentT(3, 2), br.Gaussian(0)])
def test_the_map_and_path_hold_a_coefficient(table, prior):
    held, without = held_and_without(table, prior)
    assert held.held[-1]
    assert_held(held.map().coef, without.map().coef)
    assert_held(held.path().coef, without.path().coef)
    assert held.penalty(held.map().coef) == pytest.approx(without.penalty(without.map().coef))


@pytest.mark.parametrize("prior", [br.Gaussian(), br.Laplace()])
def test_cross_validation_holds_a_coefficient(table, prior):
    held, without = held_and_without(table, prior)
    assert held.fit_prior("cv").alpha == pytest.approx(without.fit_prior("cv").alpha)


def test_the_exact_posterior_and_evidence_hold_a_coefficient(table):
    held, without = held_and_without(table, br.Gaussian(2))
    assert held.log_evidence().value == pytest.approx(without.log_evidence().value)
    assert_allclose(held.exact().summary(), [*without.exact().summary().to_numpy(), [0.3, 0, 0.3, 0.3]])
    integrated = held.replace(prior=held.prior.replace(alpha=None), beta=None).exact()
    assert_array_equal(integrated.summary().loc["age"], [0.3, 0, 0.3, 0.3])
    assert not integrated.cov[-1].any()


@pytest.mark.parametrize(
    ("prior", "method"), [(br.Laplace(3), "gibbs"), (br.Laplace(3), "pymc"), (br.SpikeSlab(3), "gibbs")]
)
def test_samplers_hold_a_coefficient(table, prior, method, tmp_path):
    held, without = (
        model.sample(method=method, seed=0, progress=False) for model in held_and_without(table, prior)
    )
    assert held.diagnostics.converged
    assert_array_equal(held.coef[..., -1], 0.3)
    assert_allclose(held.summary()["mean"][:-1], without.summary()["mean"], atol=0.06)
    assert "nan" not in repr(held).lower()
    assert held.summary().loc["age"].get("p_nonzero", 0) == 0
    held.save(tmp_path / "fit.nc")
    assert br.load(tmp_path / "fit.nc").prior == held.prior


@pytest.mark.parametrize("prior", [br.Gaussian(2), br.Gaussian(0)])
@pytest.mark.parametrize("optimiser", [weight_decay.gradient_descent, weight_decay.proximal_descent])
def test_optimisers_hold_a_coefficient(table, prior, optimiser):
    held, without = held_and_without(table, prior)
    trajectory = optimiser(held, start=np.ones(5))
    assert_held(trajectory.coef[-1], without.map().coef, atol=1e-4)
    assert np.isfinite(trajectory.loss).all()


def test_langevin_holds_a_coefficient(table):
    held, _ = held_and_without(table, br.Laplace(2))
    assert_array_equal(weight_decay.langevin(held, steps=50).coef[:, -1], 0.3)


@pytest.mark.parametrize("prior", [br.Laplace(2), br.Gaussian(0)])
def test_pymc_has_no_variable_for_a_held_coefficient(table, prior):
    held, without = (model.to_pymc() for model in held_and_without(table, prior))
    densities = []
    for model in (held, without):
        coef = model.free_RVs[0]
        values = np.linspace(0, 1, len(model.coords[model.named_vars_to_dims[coef.name][0]]))
        logp = model.logp(vars=[coef]).eval({model.rvs_to_values[coef]: values}, mode="FAST_COMPILE")
        densities.append((len(values), float(logp)))
    assert densities[0] == pytest.approx(densities[1])
    assert held.free_RVs[0].name == "free_coef"
