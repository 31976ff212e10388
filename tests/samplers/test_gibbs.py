import signal
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import bayesreg as br
from bayesreg.priors.stable import draw_variance
from bayesreg.samplers.gibbs import chains, routes
from bayesreg.samplers.gibbs.coordinate import Pace, Quadratic
from problems import assert_mean, by_density, regression, two_features


@pytest.mark.parametrize("tilt", [1e-6, 0.7, 1.6, 8, 5000])
@pytest.mark.parametrize("q", [0.2, 0.7, 1.0, 1.5, 1.97])
def test_the_mixing_law_has_the_right_laplace_transform(q, tilt):
    rng, size = np.random.default_rng(0), tilt ** (1 / q)
    stable = np.array([0.5 / draw_variance(rng, size, q) for _ in range(4000)])
    for drop in (0.3, 1.5):
        extra = (tilt + drop) ** (2 / q) - size**2
        assert_mean(np.exp(-extra * stable).reshape(4, -1), np.exp(-drop))


@pytest.fixture
def route(request, monkeypatch):
    """Holds the sampler to blocks or to coordinates, whichever it would choose."""

    def choose(task):
        if task.prior.is_gaussian or request.param == "blocks":
            return (routes.Diagonal if task.prior.is_gaussian else routes.Blocks)(task)
        centre = task.problem.spectrum.ridge(np.array([task.lam]))[0]
        return routes.Coordinates(task, Quadratic.about(task.problem, centre), Pace(3, -0.6))

    monkeypatch.setattr(chains, "choose_route", choose)


@pytest.mark.parametrize("route", ["blocks", "coordinates"], indirect=True)
@pytest.mark.parametrize("family", [br.Laplace(), br.Lq(0.6), br.StudentT(2), br.Horseshoe()], ids=repr)
@pytest.mark.parametrize("twins", [False, True])
def test_every_route_matches_quadrature(family, route, twins):
    X, y = two_features()
    if twins:
        # Either column could carry the effect, so there are two modes to swap between.
        X = np.column_stack([X[:, 0], -0.9 * X[:, 0] + 0.15 * X[:, 1]])
    model = br.Model(X, y, family.replace(alpha=br.Gamma(3, 0.1)), 8.0)
    posterior, truth = model.sample(20_000, method="gibbs", seed=0), by_density(X, y, model.prior, 8.0)
    assert_mean(posterior.coef, truth.mean)
    assert_mean((posterior.coef - truth.mean) ** 2, truth.sd**2)
    assert_mean(np.log(posterior.alpha), truth.log_alpha)


@pytest.mark.parametrize("route", ["blocks", "coordinates"], indirect=True)
@pytest.mark.parametrize("family", [br.Laplace(), br.Horseshoe()], ids=repr)
def test_every_route_keeps_its_digits_near_a_perfect_fit(family, route):
    X, y = regression(40, 4, noise=1e-11)
    y += X[:, 1]
    coef = np.linalg.lstsq(np.column_stack([np.ones(40), X]), y)[0]
    rss = np.sum((y - coef[0] - X @ coef[1:]) ** 2)
    posterior = br.Model(X, y, family, br.Gamma(1, 1e-30)).sample(5000, method="gibbs", seed=0)
    # At this precision the prior is flat, but for the horseshoe's slight pull on the one zero.
    assert np.mean(posterior.beta) == pytest.approx(37 / rss, rel=0.03)
    np.testing.assert_allclose(posterior.coef.mean((0, 1)), coef[1:], atol=1e-12)


@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
@pytest.mark.parametrize(
    ("shape", "route"),
    [((12, 3), "blocks"), ((7, 6), "blocks"), ((5, 20), "blocks"), ((14, 7), "coordinates")],
    indirect=["route"],
)
@pytest.mark.parametrize("family", [br.Lq(0.6), br.Laplace(), br.Gaussian(), br.Horseshoe()], ids=repr)
def test_simulation_based_calibration(family, shape, route):
    """If the truth comes from the prior, its rank among the draws is uniform."""
    rng, ranks = np.random.default_rng(1), []
    X = regression(*shape)[0]
    for _ in range(300):
        alpha, beta = rng.gamma(4, 1), rng.gamma(3, 1 / 2)
        coef = family.replace(alpha=alpha).sample(shape[1], seed=rng)
        y = X @ coef + rng.normal(0, beta**-0.5, shape[0])
        model = br.Model(X, y, family.replace(alpha=br.Gamma(4, 1)), br.Gamma(3, 2))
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
            said = b""
            while b"Gibbs" not in said:
                assert process.poll() is None, said
                said += process.stderr.read1(100)
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
