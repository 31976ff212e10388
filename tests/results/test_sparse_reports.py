"""What is printed and warned of under sparse priors, and on wide data."""

from dataclasses import replace

import numpy as np
import pytest

import bayesreg as br
from bayesreg.results.quantiles import describe_columns
from bayesreg.results.salvage import what_can_be_trusted
from bayesreg.samplers.diagnostics import convergence_diagnostics

EFFECTS = {57: 3.0, 8: -2.0, 31: 1.5}
SPARSE = pytest.mark.parametrize("prior", [br.Horseshoe(), br.SpikeSlab()], ids=repr)
short_runs = pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")


def rows(n, p, effects, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, X[:, list(effects)] @ np.array(list(effects.values())) + rng.normal(size=n)


def printed_features(text, names):
    return [line.split()[0] for line in text.splitlines() if line.split()[0] in names]


def test_the_horseshoe_compares_without_a_map_and_says_why():
    result = br.Model(*rows(40, 3, {0: 2.0}), br.Horseshoe()).compare(seed=0)
    assert result.map is None
    assert list(result.table) == ["mean", "sd", "lower", "upper", "p_positive", "ess", "r_hat"]
    assert "No MAP: this prior's density is infinite" in str(result)


@short_runs
@SPARSE
def test_wide_reports_lead_with_the_effects_whatever_their_units(prior):
    X, y = rows(50, 60, EFFECTS)
    X[:, 57] *= 1e6
    model = br.Model(X, y, prior)
    result = model.compare(300, seed=0)
    for text, count in [(str(result), 20), (str(result.posterior), 20), (result.to_string(), 60)]:
        printed = printed_features(text, model.names)
        assert printed[:3] == [model.names[j] for j in EFFECTS]
        assert len(printed) == count
    assert "The 20 of 60 features" in str(result)
    assert tuple(result.table.index) == tuple(result.posterior.summary().index) == model.names
    assert np.isfinite(result.table.to_numpy()).all()
    assert ("p_nonzero" in str(result)) == (not prior.has_density)


@pytest.mark.parametrize("spike", [0, 0.1])
def test_an_interval_within_a_spike_is_exactly_the_spike(spike):
    draws = np.full((4000, 200), float(spike))
    draws[:20] = np.random.default_rng(0).normal(size=(20, 200))
    assert (describe_columns(draws, 0.025)[2:] == spike).all()


def test_a_long_map_prints_the_coefficients_in_use():
    model = br.Model(*rows(50, 60, EFFECTS), br.Laplace(60), 1)
    mode = model.map()
    assert printed_features(str(mode), model.names) == [model.names[j] for j in np.flatnonzero(mode.coef)]


@SPARSE
def test_a_saved_posterior_prints_the_same(prior, tmp_path):
    posterior = br.Model(*rows(60, 4, {0: 2.0}), prior).sample(seed=0)
    posterior.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    assert loaded.summary().equals(posterior.summary())
    assert str(loaded) == str(posterior)


def names_sparse_priors(result):
    return "Horseshoe() or SpikeSlab()" in str(result)


@pytest.mark.parametrize("seed", range(4))
def test_only_a_few_effects_on_wide_data_bring_up_the_sparse_priors(seed):
    def hinted(n, effects):
        return names_sparse_priors(br.Model(*rows(n, 150, effects, seed), br.Gaussian()).exact())

    assert hinted(60, EFFECTS)
    assert not hinted(200, EFFECTS)
    assert not hinted(60, {})
    assert not hinted(60, dict(enumerate(np.random.default_rng(9).normal(size=150))))


def test_one_factor_behind_every_column_is_not_taken_for_a_few_effects():
    rng = np.random.default_rng(0)
    factor = rng.normal(size=60)
    X = factor[:, None] + 0.5 * rng.normal(size=(60, 150))
    assert not names_sparse_priors(br.Model(X, 3 * factor + rng.normal(size=60), br.Gaussian()).exact())


@short_runs
@pytest.mark.parametrize(("prior", "hinted"), [(br.Laplace(), True), (br.Horseshoe(), False)])
def test_a_sampled_posterior_names_the_sparse_priors_unless_it_has_one(prior, hinted):
    assert names_sparse_priors(br.Model(*rows(40, 60, EFFECTS), prior).compare(20, seed=0)) == hinted


@pytest.mark.parametrize("twins", [True, False])
def test_the_fit_is_trusted_only_where_stuck_chains_agree_on_it(twins):
    X, y = rows(60, 3, {0: 2.0})
    if twins:
        X[:, 1] = X[:, 0]
    posterior = br.Model(X, y, br.SpikeSlab()).sample(seed=0)
    coef = posterior.coef.copy()
    effect = coef[..., :2].sum(axis=-1)
    coef[..., :2] = 0
    coef[:2, :, 0], coef[2:, :, 1] = effect[:2], effect[2:]
    others = np.dstack([posterior.intercept, posterior.alpha, posterior.beta, *posterior.scalars.values()])
    stuck = replace(posterior, coef=coef, convergence=convergence_diagnostics(coef, others))
    text = what_can_be_trusted(stuck)
    assert not stuck.diagnostics.converged
    assert ("trust the fitted values and the noise level" in text) == twins
    assert ("Do not rely on the fitted values" in text) != twins
    assert [repr(name) in text for name in stuck.names] == [True, True, False]


@SPARSE
def test_the_warning_vouches_for_nothing_that_was_not_checked(prior):
    model = br.Model(*rows(40, 3, {0: 2.0}), prior)
    with pytest.warns(br.ConvergenceWarning, match="Do not rely on the fitted values or the noise level"):
        assert "Do not rely" in str(model.sample(20, seed=0))
    with pytest.warns(br.ConvergenceWarning) as caught:
        model.without_rows().sample(20, seed=0)
    assert "fitted values" not in str(caught[0].message)
