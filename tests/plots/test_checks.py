"""The checks of a fit: their coordinates against closed forms, and each fault against a sound model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from plots.drawn import artist, band, points
from scipy import integrate, stats

import bayesreg as br
from bayesreg import plots
from families import FAMILIES

CHECKS = [plots.simulated, plots.residuals, plots.coverage]
LEVELS = np.linspace(0, 1, 101)
UPPER_SPREAD = "Running mean ± 2 sd"

rng = np.random.default_rng(0)
X = rng.normal(size=(600, 2))
SIGNAL = X @ [2.0, 1.0]
NOISE = rng.normal(size=600)


def fit(y, X=X, prior=None, **options):
    return br.Model(X, y, prior or br.Gaussian(), **options).sample(500, method="gibbs", seed=0)


def half_width(ax):
    return artist(ax, "95% expected").get_height() / 2


def simulated_curves(ax):
    return np.array([line.get_ydata() for line in ax.lines if line.get_gid() == "simulated"])


def leaves_band(ax):
    lower, upper = band(ax, "95% by chance", LEVELS)
    covered = points(ax, "Observed")[:, 1]
    return np.any((covered < lower - 1e-12) | (covered > upper + 1e-12))


def test_the_observed_density_is_a_kernel_estimate():
    y = SIGNAL + NOISE
    grid, height = points(plots.simulated(fit(y)), "Observed").T
    bandwidth = 0.9 * stats.iqr(y) / 1.349 * len(y) ** -0.2
    assert_allclose(height, stats.norm.pdf(grid[:, None], y, bandwidth).mean(axis=1), atol=0.002)


def test_prior_curves_average_to_the_prior_predictive():
    model = br.Model(X, SIGNAL + NOISE, br.Gaussian(0.5), 1, intercept=False, standardize=False)
    ax = plots.simulated(model, draws=400)
    grid = points(ax, "Observed")[:, 0]
    exact = stats.norm.pdf(grid[:, None], 0, np.sqrt(2 * (X**2).sum(axis=1) + 1)).mean(axis=1)
    assert_allclose(simulated_curves(ax).mean(axis=0), exact, atol=0.015)


def test_a_wild_prior_keeps_the_data_in_view_and_says_what_is_not():
    y = SIGNAL + NOISE
    ax = plots.simulated(br.Model(X, y, br.Horseshoe(1e-4), 1))
    grid, height = points(ax, "Observed").T
    assert np.ptp(ax.get_xlim()) < 5.001 * np.ptp(y)
    assert height.max() < ax.get_ylim()[1] < 4 * height.max()
    outside = 1 - integrate.trapezoid(simulated_curves(ax), grid).mean()
    assert float(ax.get_title().split()[2].rstrip("%")) == pytest.approx(100 * outside, abs=3)


def test_a_sound_model_passes():
    posterior = fit(SIGNAL + NOISE)
    ax = plots.residuals(posterior)
    fitted = posterior.predict(X)["mean"]
    assert_allclose(points(ax, "residuals"), np.c_[fitted, SIGNAL + NOISE - fitted], atol=1e-6)
    assert half_width(ax) == pytest.approx(1.96 * NOISE.std(), rel=0.02)
    assert abs(points(ax, "Running mean")[:, 1]).max() < half_width(ax) / 2
    assert not leaves_band(plots.coverage(posterior))


def test_outliers_are_ringed_and_widen_the_intervals():
    y = SIGNAL + NOISE
    y[:3] += [20, -20, 25]
    posterior = fit(y)
    ax = plots.residuals(posterior)
    assert_allclose(np.sort(points(ax, "Outliers (3)"), 0), np.sort(points(ax, "residuals")[:3], 0))
    assert leaves_band(plots.coverage(posterior))


def test_a_curve_bends_the_running_mean():
    fitted, mean = points(plots.residuals(fit(SIGNAL + 0.2 * SIGNAL**2 + NOISE)), "Running mean").T
    assert np.polyfit(fitted, mean, 2)[0] == pytest.approx(0.2, abs=0.04)


def test_growing_noise_opens_the_spread_until_weights_account_for_it():
    sd = np.exp(SIGNAL / 4)

    def growth(**options):
        ax = plots.residuals(fit(SIGNAL + sd * NOISE, **options))
        fitted, spread = points(ax, UPPER_SPREAD).T
        spread = spread - points(ax, "Running mean")[:, 1]
        return np.polyfit(fitted, np.log(spread), 1)[0], np.median(spread) / half_width(ax)

    assert growth()[0] == pytest.approx(0.25, abs=0.05)
    assert growth(weights=7 / sd**2) == pytest.approx((0, 1), abs=0.08)


def test_the_band_narrows_by_the_leverage_of_wide_data():
    wide = np.random.default_rng(1).normal(size=(40, 30))
    posterior = fit(NOISE[:40], wide, br.Gaussian(2), beta=4, intercept=False, standardize=False)
    hat = wide @ np.linalg.solve(wide.T @ wide + 0.5 * np.eye(30), wide.T)
    exact = 1.96 * np.sqrt((1 - hat.diagonal().mean()) / 4)
    assert half_width(plots.residuals(posterior)) == pytest.approx(exact, rel=0.03)


def test_many_rows_are_shaded_and_all_counted():
    rng = np.random.default_rng(2)
    tall = rng.normal(size=(20_000, 1))
    ax = plots.residuals(fit(tall[:, 0] + rng.normal(size=len(tall)), tall))
    assert artist(ax, "residuals").get_array().sum() == len(tall)
    assert max(len(line.get_xdata()) for line in ax.lines) < 100


def test_coverage_is_that_of_exact_refits():
    rows, y = X[:100], (SIGNAL + NOISE)[:100]
    options = {"beta": 3, "intercept": False, "standardize": False}
    covariance = rows @ rows.T + np.eye(100) / 3
    precision = np.linalg.inv(covariance)
    z = precision @ y / np.sqrt(precision.diagonal())
    exact = (abs(z) <= stats.norm.ppf((1 + LEVELS[:, None]) / 2)).mean(axis=1)
    ax = plots.coverage(fit(y, rows, br.Gaussian(1), **options))
    assert_allclose(points(ax, "Observed"), np.c_[LEVELS, exact], atol=0.031)
    assert leaves_band(ax)


def test_coverage_says_when_it_samples_rows_or_is_unreliable(monkeypatch):
    y = SIGNAL + NOISE
    assert plots.coverage(fit(y)).get_title() == ""
    assert plots.coverage(fit(np.append(500, y[1:]))).get_title() == "Unreliable for 1 of 600 rows"
    monkeypatch.setattr("bayesreg.plots.checks._COVERAGE_ROWS", 200)
    ax = plots.coverage(fit(y))
    assert ax.get_title() == "200 rows at random"
    assert not leaves_band(ax)


def test_calibrated_curves_stay_in_the_band_as_often_as_it_says():
    lower, upper = band(plots.coverage(fit(SIGNAL + NOISE)), "95% by chance", LEVELS)
    least_levels = np.sort(np.random.default_rng(3).random((2000, len(X))))
    curves = np.array([each.searchsorted(LEVELS) for each in least_levels]) / len(X)
    assert ((lower <= curves) & (curves <= upper)).all(axis=1).mean() == pytest.approx(0.95, abs=0.02)


def test_counts_are_copies_and_rows_without_weight_are_absent():
    counts = np.arange(200) % 3
    y = np.where(counts, (SIGNAL + NOISE)[:200], 1e6)
    counted, copied = fit(y, X[:200], counts=counts), fit(y.repeat(counts), X[:200].repeat(counts, axis=0))
    assert_allclose(*(points(plots.coverage(each), "Observed") for each in (counted, copied)), atol=0.03)
    assert_allclose(*(half_width(plots.residuals(each)) for each in (counted, copied)), rtol=0.02)
    assert len(points(plots.residuals(counted), "residuals")) == np.count_nonzero(counts)
    assert plots.simulated(counted).get_xlim()[1] < 100


@pytest.mark.parametrize("prior", FAMILIES, ids=repr)
def test_every_prior_can_be_checked_on_a_table_with_text_and_gaps(prior):
    formula = "body_mass_g ~ flipper_length_mm + sex"
    model = br.Model.from_formula(formula, br.datasets.penguins(), prior, missing="drop")
    curves = simulated_curves(plots.simulated(model))
    assert len(curves) == 50
    assert np.isfinite(curves).all()


def test_an_intercept_alone_has_one_group():
    model = br.Model.from_formula("body_mass_g ~ 1", br.datasets.penguins(), br.Gaussian(), missing="drop")
    ax = plots.residuals(model.sample(method="gibbs", seed=0))
    assert_allclose(points(ax, "Running mean"), [[4202, 0]], atol=5)
    assert np.ptp(ax.get_xlim()) > 100


@pytest.mark.parametrize("check", CHECKS)
def test_a_check_names_what_it_lacks(check):
    model = br.Model(X, SIGNAL + NOISE, br.Gaussian())
    with pytest.raises(ValueError, match="needs the rows"):
        check(model.without_rows().sample(method="gibbs", seed=0))
    with pytest.raises(TypeError, match="sample"):
        check(model.map())
