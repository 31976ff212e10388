"""Columns in different units, left as they are. They are orthogonal, so the truth is a quadrature."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import gammaln, logsumexp, softmax

import bayesreg as br
from bayesreg.approximate import modes
from bayesreg.approximate.gaussian import Peak
from bayesreg.approximate.scan import scan
from bayesreg.results.convergence import Diagnostics
from bayesreg.selection import ladder
from problems import assert_mean


@cache
def mixed(q, effect, p=41, n=200):
    """One column in large units, and an effect of so many standard errors in the next. β is 1."""
    rng = np.random.default_rng(0)
    table = rng.normal(size=(n, p + 1))
    basis = np.linalg.qr(table - table.mean(0))[0]
    norms, seen = np.r_[1e4, np.ones(p - 1)], np.r_[8, effect, rng.normal(size=p - 2)]
    X, y = basis[:, :p] * norms, basis @ np.r_[seen, np.sqrt(n - p)]
    # The trapezoid rule in t, with norm·θ = 1e-9·sinh(t), resolves both the prior's cusp and the likelihood.
    t, log_scales = np.linspace(-24.5, 24.5, 2451), np.arange(-16, 6, 0.1)
    fitted, log_width = 1e-9 * np.sinh(t), np.log(1e-9 * np.cosh(t) * 0.02)
    scales = np.exp(log_scales - (gammaln(3 / q) - gammaln(1 / q)) / 2)[:, None]
    evidence = np.full(len(log_scales), -(n - p) / 2 - (n - 1) / 2 * np.log(2 * np.pi))
    for j in range(p):
        spread = scales * norms[j]
        terms = np.log(q / 2 / spread) - gammaln(1 / q) - np.abs(fitted / spread) ** q
        terms += log_width - (fitted - seen[j]) ** 2 / 2
        evidence += logsumexp(terms, axis=1)
        if j == 1:
            means = softmax(terms, axis=1) @ fitted
    default_sd = np.sqrt(y @ y / (norms @ norms))
    joint = evidence - np.log(np.pi * np.cosh(log_scales - np.log(default_sd)))
    return SimpleNamespace(
        data=(X, y),
        model=br.Model(X, y, br.Lq(q), 1, standardize=False),
        mean=softmax(joint) @ means,
        log_evidence=logsumexp(joint) + np.log(0.1),
        alpha=2 * scales[evidence.argmax(), 0] ** -q,
    )


@pytest.mark.parametrize(("q", "effect"), [(0.3, 8), (0.5, 9), (1, 11), (1.5, 13), (4, 25)])
def test_the_fit_is_at_the_highest_peak_under_the_prior_in_use(q, effect):
    truth = mixed(q, effect)
    assert abs(np.log(truth.model.fit_prior().alpha / truth.alpha)) < 0.15 * q + 0.1


@pytest.mark.parametrize(("q", "effect"), [(0.3, 5.7), (0.5, 6.2), (1, 7.2)])
def test_the_chains_and_the_evidence_give_each_peak_its_share(q, effect):
    truth = mixed(q, effect)
    assert 0.02 < truth.mean / effect < 0.8
    assert_mean(truth.model.sample(seed=0).coef[..., 1], truth.mean)
    value, error = truth.model.log_evidence()
    assert error < 0.1
    assert value == pytest.approx(truth.log_evidence, abs=4 * error + 0.02)


def test_the_evidence_warns_where_its_chains_cannot_cross_between_peaks(monkeypatch):
    monkeypatch.setattr(ladder, "_FLOPS_PER_RUNG", 0)
    with pytest.warns(br.ConvergenceWarning, match="log evidence .* several peaks"):
        mixed(4, 10.3).model.log_evidence()


@pytest.mark.parametrize(("q", "effect"), [(1, 7.2), (4, 10.3)])
def test_nuts_fails_its_checks_where_a_peak_is_out_of_reach(q, effect, tmp_path):
    with pytest.warns(br.ConvergenceWarning, match="several peaks"):
        posterior = mixed(q, effect).model.sample(300, method="pymc", seed=0, progress=False)
    assert not posterior.diagnostics.converged
    posterior.save(tmp_path / "fit.nc")
    assert br.load(tmp_path / "fit.nc").diagnostics.missed_peak


def test_nuts_starts_at_the_highest_peak_under_the_prior_in_use():
    truth = mixed(1, 8.8)
    assert_mean(truth.model.sample(method="pymc", seed=0, progress=False).coef[..., 1], truth.mean)


def test_draws_that_leave_out_a_peak_are_noticed():
    both = [modes.Mode(Peak(0, 0)), modes.Mode(Peak(-9, 0, drop=1))]
    log_scales = np.zeros((4, 1000, 2))
    assert modes.missed_a_mode(both, log_scales, can_leap=True)
    log_scales[:, ::4, 0] = -9
    assert not modes.missed_a_mode(both, log_scales, can_leap=True)


def test_a_problem_is_scanned_once_and_standardised_data_never(monkeypatch):
    scans, scan = [], modes.scan
    monkeypatch.setattr(modes, "scan", lambda *given: scans.append(given) or scan(*given))
    X, y = br.datasets.diabetes()
    br.Model(X, y, br.Laplace(), standardize=True).compare(method="gibbs", seed=0)
    assert not scans
    br.Model(X, y, br.Laplace(), standardize=False).compare(method="gibbs", seed=0)
    assert len(scans) == 1


def six_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 6))
    return X, X @ [1, 1, -1, 0.5, 0, 0] + rng.normal(size=300)


@pytest.mark.parametrize("q", [0.3, 1, 1.5, 2, 4])
@pytest.mark.parametrize(("unit", "extra"), [(1e4, 0), (1e8, 0), (1, 1e5)])
def test_the_grid_crosses_the_plateau_after_a_large_column_or_effect(q, unit, extra):
    X, y = six_columns()
    model = br.Model(X * [unit, 1, 1, 1, 1, 1], y + extra * X[:, 0], br.Lq(q), standardize=False)
    assert_allclose(model.path().coef[-1, 1:4], [1, -1, 0.5], atol=0.25)
    fit = model.fit_prior("cv").map()
    assert_allclose(fit.coef[1:4], [1, -1, 0.5], atol=0.25)
    assert fit.coef.all() or "need no penalty" not in repr(fit)


@pytest.mark.parametrize("q", [0.5, 1, 1.5])
def test_cross_validation_crosses_the_plateau_before_a_small_difference(q):
    X, y = six_columns()
    X[:, 1] = X[:, 0] + 1e-4 * X[:, 1]
    fit = br.Model(X, y, br.Lq(q), standardize=True).fit_prior("cv").map()
    assert np.std(y - fit.predict(X)) < 1.1


def test_advice_leaves_out_what_is_already_done():
    diverged = Diagnostics(
        ess=1000, ess_tail=1000, r_hat=1.0, divergences=3, worst_ess="alpha", worst_r_hat="alpha"
    )
    advice = diverged.advice(
        automatic_length=True, could_use_gibbs=False, standardized=False, unknown=["beta"]
    )
    assert "standardize" in advice
    assert "for beta" in advice
    assert "alpha" not in advice
    advice = diverged.advice(automatic_length=True, could_use_gibbs=False, standardized=True, unknown=[])
    assert "standardize" not in advice
    assert "beta" not in advice


def test_the_note_on_peaks_suggests_standardising_only_if_it_is_not_done():
    raw = mixed(1, 7.2).model
    assert "standardize" in " ".join(raw.fit_prior().notes)
    X, y = mixed(1, 7.2).data
    prior = br.Laplace(factors=1 / X.std(axis=0))
    notes = " ".join(br.Model(X, y, prior, 1, standardize=True).fit_prior().notes)
    assert "several peaks" in notes
    assert "standardize" not in notes


def test_a_comparison_scans_for_peaks_once(monkeypatch):
    scans = []
    monkeypatch.setattr(modes, "scan", lambda *task: scans.append(task) or scan(*task))
    X = np.random.default_rng(0).normal(size=(30, 40)) * np.geomspace(1, 100, 40)
    model = br.Model(X, X[:, -1] / 50 + X[:, 0], br.Laplace(), standardize=False)
    model.compare(seed=0, progress=False)
    assert len(scans) == 1
