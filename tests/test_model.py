import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayesreg as br
from problems import named, regression


def run_python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True, check=True
    ).stdout


def test_a_first_map_loads_no_heavy_library():
    code = """
import sys, bayesreg as br
br.Model([[1], [2], [4]], [1, 2, 3], br.Laplace(1), 1).map()
print([name for name in ("pymc", "arviz", "matplotlib", "sklearn", "dask", "pandas") if name in sys.modules])
"""
    assert run_python(code).strip() == "[]"


def test_it_works_with_nowhere_to_cache():
    code = "import bayesreg as br; print(br.Laplace().prox(3, 1))"
    assert run_python(code, NUMBA_CACHE_LOCATOR_CLASSES="IPythonCacheLocator").strip() == "2.0"


def test_draws_do_not_depend_on_the_number_of_threads():
    code = """
import hashlib, numpy as np, bayesreg as br
rng = np.random.default_rng(0)
for shape, prior in [((60_000, 70), br.Laplace()), ((60, 150), br.Laplace()), ((400, 150), br.Gaussian())]:
    X = rng.standard_normal(shape)
    draws = br.Model(X, X[:, 0] + rng.standard_normal(len(X)), prior).sample(50, method="gibbs", seed=1)
    print(hashlib.sha256(draws.coef.tobytes() + draws.beta.tobytes()).hexdigest())
"""
    one, two = (run_python(code, OPENBLAS_NUM_THREADS=count, OMP_NUM_THREADS=count) for count in "12")
    assert one == two
    assert len(one.split()) == 3


def test_rss_penalty_and_normal_equations():
    X, y = regression()
    model, coef = br.Model(X, y, br.Lq(1.5, mean=1, factors=[1, 0, 2, 3]), standardize=True), np.arange(4.0)
    centred = X - X.mean(0)
    assert model.rss(coef) == pytest.approx(len(y) * np.var(y - X @ coef))
    assert model.penalty(coef) == pytest.approx(np.abs((coef - 1) * X.std(0)) ** 1.5 @ [1, 0, 2, 3])
    assert_allclose(np.column_stack(model.normal_equations()), centred.T @ np.column_stack([centred, y]))


def test_replace_keeps_the_data_and_leaves_the_original():
    X, y = regression()
    model = br.Model(X, y, br.Laplace(2), 3)
    assert_array_equal(
        model.replace(prior=br.Gaussian(1)).map().coef, br.Model(X, y, br.Gaussian(1), 3).map().coef
    )
    assert model.replace(beta=None).lam is None
    assert model.lam == 2 / 3
    with pytest.raises(AttributeError, match="replace"):
        model.beta = 1


def test_everything_pickles():
    X, y = regression()
    model = br.Model(named(X), y, br.Gaussian())
    fitted, comparison = model.fit_prior(), model.compare(method="gibbs", seed=0)
    for thing in (
        model,
        fitted,
        model.fit_prior("cv"),
        fitted.search,
        model.exact(),
        model.path(),
        comparison,
    ):
        assert repr(pickle.loads(pickle.dumps(thing))) == repr(thing)
    assert pickle.loads(pickle.dumps(comparison)).posterior.loo().elpd == comparison.posterior.loo().elpd


def test_names_stay_text():
    X, y = regression()
    frame = pd.DataFrame(X, columns=["<script>x</script>", "\x1b[2J", "$a$", "two\nlines"])
    model = br.Model(frame, y, br.Gaussian())
    for thing in (model, model.map(), model.exact(), model.compare(method="gibbs", seed=0)):
        assert "\x1b" not in repr(thing) + thing._repr_html_()
        assert "two\\nlines" in repr(thing)
        assert "<script>" not in thing._repr_html_()
        assert "&lt;script&gt;" in thing._repr_html_()


def test_the_repr_states_every_prior():
    text = repr(br.Model(*regression(), br.Laplace(br.Gamma(2, 3)), standardize=True))
    for part in ("y ~ Normal", "intercept ~ flat", "alpha ~ Gamma(shape=2, rate=3)", "half-Cauchy", "sd"):
        assert part in text


def test_requests_that_cannot_fit_are_refused(monkeypatch):
    from scipy import sparse

    with pytest.raises(MemoryError, match=r"200,000 × 200,000 .* 298\.0 GiB"):
        br.Model(sparse.eye_array(200_001, 200_000), np.zeros(200_001), br.Laplace(1), 1)
    wide = br.Model(*regression(5, 30_000), br.Gaussian(1), 1)
    with pytest.raises(MemoryError, match="summary"):
        wide.exact().cov  # noqa: B018
    with pytest.raises(MemoryError, match="fewer draws"):
        wide.sample(10_000)
    posterior = br.Model(*regression(1000), br.Gaussian(1), 1).sample(method="gibbs", seed=0)
    monkeypatch.setenv("BAYESREG_MAX_GIB", "0.01")
    with pytest.raises(MemoryError, match="loo"):
        posterior.to_arviz(log_likelihood=True)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m: m.exact(), "Gaussian"),
        (lambda m: m.sample(method="hmc"), "method"),
        (lambda m: m.sample(0), "draws"),
        (lambda m: m.sample(chains=1.5), "chains"),
        (lambda m: m.sample(seed=-1), "seed"),
        (lambda m: m.compare(level=95), "level"),
        (lambda m: m.path([1, 0]), "lams"),
        (lambda m: m.fit_prior("aic"), "by"),
        (lambda m: m.fit_prior("cv", folds=1), "folds"),
        (lambda m: br.Model(*regression(), m.prior, counts=np.ones(40) / 40), "whole numbers"),
        (lambda m: m.replace(beta=0), "beta"),
        (lambda m: m.replace(prior=br.Laplace), "prior"),
        (lambda m: m.replace(prior=br.Lq(3)).sample(method="gibbs"), "q ≤ 2"),
        (lambda m: m.replace(prior=br.Laplace(0)).log_evidence(), "flat"),
        (lambda m: m.update(*regression()).fit_prior("cv"), "rows"),
        (lambda m: m.update(*regression(p=3)), "3 columns"),
    ],
)
def test_bad_requests_are_named(call, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        call(br.Model(*regression(), br.Laplace()))


def test_bundled_data():
    from sklearn.datasets import load_diabetes

    for ours, theirs in zip(
        br.datasets.diabetes(), load_diabetes(return_X_y=True, scaled=False), strict=True
    ):
        assert_allclose(ours, theirs)
    x, y = br.datasets.sine(5, noise=0)
    assert_allclose(y, [0, 1, 0, -1, 0], atol=1e-15)
    assert_allclose(br.datasets.polynomial(x, 3)["x^3"], x**3)


def test_every_result_is_of_a_class_in_the_package():
    model = br.Model(*regression(), br.Gaussian())
    comparison = model.compare(method="gibbs", seed=0)
    posterior = comparison.posterior
    results = [comparison, comparison.map, posterior, posterior.diagnostics, posterior.loo()]
    results += [
        model.exact(),
        model.path(),
        model.fit_prior().search,
        model.log_evidence(),
        model.equivalents(),
    ]
    for result in results:
        assert getattr(br, type(result).__name__) is type(result)
        assert type(result).__name__ in br.__all__
    assert br.Trajectory is br.weight_decay.Trajectory
    assert br.Explorer is br.explore.Explorer
    assert issubclass(br.SizeError, MemoryError)


def test_a_model_without_rows_fits_alike_and_pickles_none():
    X, y = regression()
    model = br.Model(X, y, br.Laplace())
    coef = model.map().coef
    bare = model.without_rows()
    assert_array_equal(bare.map().coef, coef)
    assert y[0].tobytes() in pickle.dumps(model)
    assert y[0].tobytes() not in pickle.dumps(bare)
    with pytest.raises(ValueError, match=r"needs the rows.*without_rows"):
        bare.fit_prior("cv")


def test_a_prior_with_no_mode_has_no_map_and_the_estimator_takes_the_mean():
    class Modeless(br.Laplace):
        has_mode = False

    X, y = regression()
    model = br.Model(X, y, Modeless())
    for call in (model.map, model.path, lambda: model.fit_prior("cv")):
        with pytest.raises(ValueError, match=r"no MAP.*sample\(\)"):
            call()
    estimator = br.BayesRegressor(Modeless()).fit(X, y)
    expected = model.sample(method="gibbs", seed=0).predict(X)
    assert_allclose(estimator.predict(X, return_std=True), expected[["mean", "sd"]].T)
