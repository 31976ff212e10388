"""`to_pymc()`: its density, and what PyMC can do with it and our draws."""

import numpy as np
import pymc as pm
import pytensor
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

import bayesreg as br
from problems import assert_mean, by_density, by_quadrature, regression, two_features

WEIGHTS, COUNTS = np.arange(40) % 3 / 2, np.arange(40) % 4


@pytest.fixture
def uncompiled():
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        yield


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.parametrize("rows", ["kept", "weighted", "summarised", "sparse"])
@pytest.mark.parametrize(
    "prior", [br.Gaussian(2, mean=1), br.Laplace(2), br.Lq(1.5, 2, factors=[0, 1, 2, 3])]
)
def test_it_has_the_same_density(prior, rows):
    X, y = regression()
    X = sparse.csr_array(X) if rows == "sparse" else X
    model = br.Model(X, y, prior, 3, standardize=True, weights=WEIGHTS if rows == "weighted" else None)
    model = model.update(X, y) if rows == "summarised" else model
    points = np.random.default_rng(0).standard_normal((2, 4))
    logp = model.to_pymc().compile_logp()
    values = [logp({"coef": coef, "intercept_level__": 0.0}) for coef in points]
    assert np.diff(values) == pytest.approx(
        np.diff(-3 * model.rss(points) / 2 - 2 * model.penalty(points) / 2)
    )


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.parametrize("summarised", [False, True])
def test_weights_are_precisions_and_counts_are_copies(summarised):
    X, y = regression()
    first = slice(20 if summarised else 40)
    model = br.Model(X[first], y[first], br.Gaussian(2), weights=WEIGHTS[first], counts=COUNTS[first])
    if summarised:
        model = model.update(X[20:], y[20:], weights=WEIGHTS[20:], counts=COUNTS[20:])
    plain, coef = model.to_pymc(), np.array([1.0, 0, 0.5, -1])
    point = {"coef": coef, "intercept_level__": 0.7, "beta_log__": np.log(3)}
    value = plain.compile_fn(plain.datalogp, inputs=plain.value_vars)(point)
    copies = np.repeat(np.arange(40), COUNTS * (WEIGHTS > 0))
    fit = 0.7 + (X - np.average(X, axis=0, weights=WEIGHTS * COUNTS)) @ coef
    assert value == pytest.approx(
        stats.norm(fit[copies], (3 * WEIGHTS[copies]) ** -0.5).logpdf(y[copies]).sum()
    )


def test_default_hyperpriors_match_quadrature():
    import nutpie

    X, y = two_features()
    compiled = nutpie.compile_pymc_model(br.Model(X, y, br.Laplace(), standardize=False).to_pymc())
    draws = nutpie.sample(
        compiled, draws=10_000, chains=4, seed=1, target_accept=0.95, progress_bar=False
    ).posterior
    truth = by_quadrature(X, y, 1, None, None)
    assert_mean(draws["coef"].to_numpy(), truth.mean)
    assert_mean(draws["intercept"].to_numpy(), y.mean() - X.mean(0) @ truth.mean)
    assert_mean(np.log(draws["alpha"].to_numpy()), truth.log_alpha)
    assert_mean(np.log(draws["beta"].to_numpy()), truth.log_beta)


def sampled_by_pymc(model):
    draws = pm.sample(
        4000,
        tune=1000,
        chains=2,
        cores=1,
        model=model.to_pymc(),
        nuts_sampler="nutpie",
        target_accept=0.9,
        random_seed=0,
        progressbar=False,
        compute_convergence_checks=False,
    )
    return draws["posterior"]


def test_pymc_samples_the_horseshoe():
    X, y = two_features()
    model = br.Model(X, y, br.Horseshoe(br.Gamma(3, 0.1)), 8.0)
    draws, truth = sampled_by_pymc(model), by_density(X, y, model.prior, 8.0)
    assert_mean(draws["coef"].to_numpy(), truth.mean)
    assert_mean((draws["coef"].to_numpy() - truth.mean) ** 2, truth.sd**2)
    assert_mean(np.log(draws["alpha"].to_numpy()), truth.log_alpha)


def test_pymc_samples_spike_and_slab():
    X, y = two_features()
    draws = sampled_by_pymc(br.Model(X, y, br.SpikeSlab(2, factors=[0, 1]), 3.0))
    # The second coefficient, once the intercept and the flat one are projected out. Its prior odds are even.
    others = np.column_stack([np.ones(len(y)), X[:, 0]])
    column = X[:, 1] - others @ np.linalg.lstsq(others, X[:, 1])[0]
    precision, shift = 2 + 3 * column @ column, 3 * column @ y
    odds = (2 / precision) ** 0.5 * np.exp(shift**2 / precision / 2)
    chance, coef = odds / (1 + odds), draws["coef"].to_numpy()[..., 1]
    assert_mean(1.0 * (coef != 0), chance)
    assert_mean(coef, chance * shift / precision)
    assert_mean(draws["inclusion"].to_numpy(), (1 + chance) / 3)


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.parametrize("inclusion", [0.01, 0.5, 0.95, 1])
def test_the_gap_holds_the_mass_of_the_spike(inclusion):
    plain = br.Model(*regression(p=1), br.SpikeSlab(4, inclusion=inclusion, mean=1), 3).to_pymc()
    value = plain.rvs_to_values[plain["coef"]]
    outputs = [plain.logp(plain["coef"]), *plain.replace_rvs_by_values([plain["coef"]])]
    evaluate, nodes = pytensor.function([value], outputs), np.linspace(-4, 4, 2001)
    logp, coef = np.array([np.hstack(evaluate([node])) for node in nodes]).T
    mass = np.exp(logp) * (nodes[1] - nodes[0])
    assert mass.sum() == pytest.approx(1, abs=1e-3)
    assert mass[coef == 1].sum() == pytest.approx(1 - inclusion, abs=5e-3)


def predicted(posterior, plain):
    draws = pm.sample_posterior_predictive(posterior.to_arviz(), plain, progressbar=False, random_seed=0)
    return draws["posterior_predictive"]["y"].to_numpy().reshape(posterior.intercept.size, -1)


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.parametrize(
    ("prior", "settings"),
    [
        (br.Laplace(), {}),
        (br.Gaussian(), {"intercept": False}),
        (br.Horseshoe(), {}),
        (br.Horseshoe(factors=[0, 1, 2, 3]), {}),
        (br.SpikeSlab(), {}),
        (br.SpikeSlab(inclusion=0.3, mean=0.1, factors=[0, 1, 2, 3]), {}),
        (br.Lq(1.5, factors=[0, 1, 2, 3]), {"weights": WEIGHTS + 0.1}),
        (br.Gaussian(br.Gamma(2, 1)), {"weights": WEIGHTS + 0.1, "counts": COUNTS + 1}),
    ],
)
def test_pymc_predicts_and_scores_with_our_draws(prior, settings):
    X, y = regression()
    model = br.Model(X, y, prior, **settings)
    posterior, plain = model.sample(400 if prior.has_mode else 1200, method="gibbs", seed=0), model.to_pymc()
    fit = posterior.intercept.reshape(-1, 1) + posterior.coef.reshape(-1, 4) @ X.T
    sd = (posterior.beta.reshape(-1, 1) * settings.get("weights", 1)) ** -0.5
    assert stats.kstest(((predicted(posterior, plain) - fit) / sd).ravel(), "norm").pvalue > 1e-3
    scored = pm.compute_log_likelihood(posterior.to_arviz(), model=plain, progressbar=False)
    expected = settings.get("counts", 1) * stats.norm(fit, sd).logpdf(y)
    assert_allclose(scored["log_likelihood"]["y"].to_numpy().reshape(-1, 40), expected, atol=1e-9)


@pytest.mark.usefixtures("uncompiled")
def test_interventions_keep_the_other_draws():
    X, y = regression()
    model = br.Model(X, y, br.Laplace())
    posterior, plain = model.sample(400, method="gibbs", seed=0), model.to_pymc()
    intercept = posterior.intercept.reshape(-1, 1)
    quiet = pm.do(plain, {"beta": 1e12})
    assert_allclose(predicted(posterior, quiet), intercept + posterior.coef.reshape(-1, 4) @ X.T, atol=1e-4)
    ones = pm.do(plain, {"beta": 1e12, "coef": np.ones(4)}, make_interventions_shared=False)
    assert_allclose(predicted(posterior, ones), intercept + X.sum(1), atol=1e-4)
    assert np.isfinite(ones.compile_logp()(ones.initial_point()))


@pytest.mark.usefixtures("uncompiled")
def test_the_prior_can_be_drawn_from_once_the_intercept_is_fixed():
    X, y = regression()
    plain = br.Model(X, y, br.Lq(1.5)).to_pymc()
    with pytest.raises(ValueError, match="flat"):
        pm.sample_prior_predictive(5, plain)
    draws = pm.sample_prior_predictive(1000, pm.do(plain, {"intercept": 0.0}), random_seed=0)
    assert draws["prior_predictive"]["y"].shape == (1, 1000, 40)
    for name, scale in (("noise_sd", y.std(ddof=1)), ("prior_sd", y.std() / 2)):
        assert stats.kstest(draws["prior"][name].to_numpy().ravel() / scale, "halfcauchy").pvalue > 1e-3


@pytest.mark.usefixtures("uncompiled")
def test_new_rows_can_be_set():
    X, y = regression()
    model = br.Model(X, y, br.Gaussian(1), 1e12)
    posterior = model.sample(400, method="gibbs", seed=0)
    with model.to_pymc():
        pm.set_data({"X": 2 * X[:3]}, coords={"row": range(3)})
        draws = pm.sample_posterior_predictive(posterior.to_arviz(), predictions=True, progressbar=False)
    mean = draws["predictions"]["y"].mean(("chain", "draw"))
    assert_allclose(mean, posterior.predict(2 * X[:3])["mean"], atol=1e-5)
