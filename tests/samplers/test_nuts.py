"""NUTS, and the two ways in which nutpie runs the PyMC model."""

import _thread
import threading
from collections import Counter
from itertools import count

import numpy as np
import pytensor
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayesreg as br
from bayesreg.samplers.nuts import pymc_model, sampler
from bayesreg.samplers.nuts.whitening import Whitening
from problems import assert_mean, by_density, by_quadrature, regression, two_features


def sample(model, draws=None):
    return model.sample(draws, method="pymc", seed=0, progress=False)


@pytest.fixture
def compile_after(monkeypatch):
    monkeypatch.setattr(pymc_model, "_steps_by_size", Counter())
    return lambda steps: monkeypatch.setattr(pymc_model, "_STEPS_BEFORE_COMPILING", steps)


def test_compiling_changes_no_draw_whatever_floatx_is_and_serves_other_data(compile_after):
    # Enough columns for the sums to be vectorised, and so to depend on how they were compiled.
    models = [br.Model(*regression(n, 37), br.Lq(q)) for n, q in ((200, 1.2), (300, 1.5))]
    compile_after(np.inf)
    expected = [sample(model).coef for model in models]
    pymc_model._logp_and_gradient.cache_clear()
    pymc_model._compiled.cache_clear()
    with pytensor.config.change_flags(floatX="float32"):
        assert_array_equal(sample(models[0]).coef, expected[0])
        compile_after(0)
        for model, coef in zip(models, expected, strict=True):
            assert_array_equal(sample(model).coef, coef)
        assert pytensor.config.floatX == "float32"
    assert pymc_model._compiled.cache_info().misses == 1


def test_only_long_or_repeated_sampling_compiles(monkeypatch):
    monkeypatch.setattr(pymc_model, "_steps_by_size", Counter())
    compiled = []
    monkeypatch.setattr(
        pymc_model, "compiled", lambda data: compiled.append(data) or pymc_model.uncompiled(data)
    )
    model = br.Model(*regression(), br.Laplace())
    sample(model)
    assert not compiled
    sample(model, 25_000)
    assert compiled


def test_what_runs_uncompiled_is_the_pymc_model():
    kernel = br.Lq(1.5).kernel
    z = np.array([0.3, -0.2, 0.1])
    data = Whitening(kernel, np.ones((3, 3)), np.eye(3), np.zeros((2, 8)), np.array([20.0, 5.0]))
    form = pymc_model._Form.of(data)
    model = pymc_model._model(form)
    for name, value in data._asdict().items():
        model.set_data(name, np.asarray(value))
    logp, gradient = pymc_model._logp_and_gradient(form)(z, *data)
    assert_allclose(logp, model.compile_logp(mode="FAST_COMPILE")({"z": z}))
    assert_allclose(gradient, model.compile_dlogp(mode="FAST_COMPILE")({"z": z}))


@pytest.mark.parametrize(("q", "alpha", "beta"), [(0.7, 5.0, 2.5), (1.5, None, None)])
def test_the_draws_match_quadrature_at_a_fractional_q(q, alpha, beta, compile_after):
    compile_after(np.inf)
    X, y = two_features()
    truth = by_quadrature(X, y, q, alpha, beta)
    posterior = sample(br.Model(X, y, br.Lq(q, alpha), beta, standardize=False), 4000)
    assert_allclose((posterior.coef.mean((0, 1)) - truth.mean) / truth.sd, 0, atol=0.05)
    assert_allclose(posterior.coef.std((0, 1)), truth.sd, rtol=0.05)
    assert np.log(posterior.alpha).mean() == pytest.approx(truth.log_alpha, abs=0.05)
    assert np.log(posterior.beta).mean() == pytest.approx(truth.log_beta, abs=0.05)


@pytest.mark.parametrize("alpha", [30.0, br.Gamma(3, 0.1)])
def test_the_horseshoe_matches_quadrature(alpha, compile_after):
    compile_after(np.inf)
    X, y = two_features()
    model = br.Model(X, y, br.Horseshoe(alpha), 8.0)
    posterior, truth = sample(model, 4000), by_density(X, y, model.prior, 8.0)
    assert_mean(posterior.coef, truth.mean)
    assert_mean((posterior.coef - truth.mean) ** 2, truth.sd**2)
    assert_mean(np.log(posterior.alpha), truth.log_alpha)


@pytest.mark.parametrize(("shape", "factors"), [((30, 4), [0, 1, 2, 3]), ((10, 14), 1)])
def test_the_horseshoe_agrees_with_gibbs_when_the_noise_is_unknown(shape, factors, compile_after):
    compile_after(np.inf)
    model = br.Model(*regression(*shape), br.Horseshoe(factors=factors))
    posterior, long = sample(model, 2000), model.sample(20_000, method="gibbs", seed=0)
    assert_mean(posterior.coef, long.coef.mean((0, 1)), sds=5)
    assert_mean(np.log(posterior.alpha), np.log(long.alpha).mean(), sds=5)
    assert_mean(np.log(posterior.beta), np.log(long.beta).mean(), sds=5)


def test_the_horseshoe_does_not_diverge_on_diabetes_and_compiling_changes_no_draw(compile_after):
    model = br.Model(*br.datasets.diabetes(), br.Horseshoe())
    compile_after(np.inf)
    posterior = sample(model)
    assert posterior.diagnostics.divergences == 0
    compile_after(0)
    assert_array_equal(sample(model).coef, posterior.coef)


def test_the_horseshoe_keeps_its_digits_near_a_perfect_fit(compile_after):
    compile_after(np.inf)
    posterior = sample(br.Model(*regression(noise=1e-11), br.Horseshoe()))
    assert np.abs(posterior.coef - [1.8, 0, 0, -0.9]).max() < 1e-10


def test_a_prior_with_no_density_is_refused():
    with pytest.raises(ValueError, match="gibbs"):
        sample(br.Model(*regression(), br.SpikeSlab()))


def test_a_run_that_diverges_is_repeated_with_shorter_steps(compile_after, monkeypatch):
    compile_after(np.inf)
    # The steep walls of a large q throw long steps far off.
    model = br.Model(*two_features(), br.Lq(8, 1e4), 2.5)
    monkeypatch.setattr(sampler, "_ACCEPTANCE_RATES", (0.4,))
    with pytest.warns(br.ConvergenceWarning, match="diverg"):
        assert sample(model, 1000).diagnostics.divergences > 0
    monkeypatch.setattr(sampler, "_ACCEPTANCE_RATES", (0.4, 0.99))
    assert sample(model, 1000).diagnostics.divergences == 0


def test_ctrl_c_stops_the_chains(compile_after, monkeypatch):
    compile_after(np.inf)
    steps, build = count(), pymc_model._logp_and_gradient

    def watched(form):
        def logp_and_gradient(*arguments):
            if next(steps) == 3000:
                threading.Thread(target=_thread.interrupt_main).start()
            return build(form)(*arguments)

        return logp_and_gradient

    monkeypatch.setattr(pymc_model, "_logp_and_gradient", watched)
    with pytest.raises(KeyboardInterrupt):
        sample(br.Model(*regression(), br.Laplace()), 200_000)
    assert next(steps) < 200_000
