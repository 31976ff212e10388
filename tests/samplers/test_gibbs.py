import signal
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import bayesreg as br
from bayesreg.priors.stable import draw_variance
from problems import assert_mean, regression


@pytest.mark.parametrize("tilt", [1e-6, 0.7, 1.6, 8, 5000])
@pytest.mark.parametrize("q", [0.2, 0.7, 1.0, 1.5, 1.97])
def test_the_mixing_law_has_the_right_laplace_transform(q, tilt):
    rng, size = np.random.default_rng(0), tilt ** (1 / q)
    stable = np.array([0.5 / draw_variance(rng, size, q) for _ in range(4000)])
    for drop in (0.3, 1.5):
        extra = (tilt + drop) ** (2 / q) - size**2
        assert_mean(np.exp(-extra * stable).reshape(4, -1), np.exp(-drop))


@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
@pytest.mark.parametrize("shape", [(12, 3), (7, 6), (5, 12)])
@pytest.mark.parametrize("q", [0.6, 1, 2])
def test_simulation_based_calibration(q, shape):
    """If the truth comes from the prior, its rank among the draws is uniform."""
    rng, ranks = np.random.default_rng(1), []
    X = regression(*shape)[0]
    for _ in range(300):
        alpha, beta = rng.gamma(4, 1), rng.gamma(3, 1 / 2)
        coef = stats.gennorm(q, scale=(alpha / 2) ** (-1 / q)).rvs(shape[1], random_state=rng)
        y = X @ coef + rng.normal(0, beta**-0.5, shape[0])
        model = br.Model(X, y, br.Lq(q, br.Gamma(4, 1)), br.Gamma(3, 2))
        draws = model.sample(19 * 15, 1, method="gibbs", seed=rng)
        pairs = [(draws.coef[..., 0], coef[0]), (draws.alpha, alpha), (draws.beta, beta)]
        pairs.append((draws.beta * model.rss(draws.coef), beta * model.rss(coef)))
        ranks.append([np.sum(values[0, ::15] < truth) for values, truth in pairs])
    for column in np.transpose(ranks):
        assert stats.chisquare(np.bincount(column // 2, minlength=10)).pvalue > 1e-3


@pytest.mark.parametrize("threads", ["1", "2"])
def test_a_long_run_shows_progress_and_stops_on_ctrl_c(threads, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", threads)
    code = """
import signal, numpy as np, bayesreg as br
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).standard_normal((900, 800))
br.Model(X, X[:, 0] + X[::-1, 1], br.Laplace()).sample(100_000, 4, method="gibbs")
"""
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) as process:
        try:
            assert b"Gibbs" in process.stderr.read(20)
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
