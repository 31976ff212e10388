import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesreg as br
from bayesreg import ranking
from bayesreg.plots.ranking import ranking as draw_ranking
from bayesreg.selection import held_out
from families import FAMILIES
from problems import gaussian_evidence, named, regression, ridge_posterior


def splits(n):
    labels = np.random.default_rng(0).permutation(n) % 10
    return [(labels != label, labels == label) for label in np.unique(labels)]


def score(model, by="cv"):
    return br.rank({"only": model}, by)["score"].item()


def textbook_densities(X, y, alpha, beta):
    """With each training set standardised on its own."""
    densities = np.empty(len(y))
    for train, test in splits(len(y)):
        mean, cov = ridge_posterior(X[train], y[train], alpha, beta, factors=X[train].var(axis=0))
        design = np.column_stack([np.ones(test.sum()), X[test]])
        sd = np.sqrt(np.diag(design @ cov @ design.T) + 1 / beta)
        densities[test] = stats.norm.logpdf(y[test], design @ mean, sd)
    return densities


def density_of_draws(posterior, X, y, weights):
    fits = X @ posterior.pooled_coef.T + posterior.intercept.ravel()
    terms = stats.norm.logpdf(y[:, None], fits, np.outer(weights, posterior.beta) ** -0.5)
    return special.logsumexp(terms, axis=1) - np.log(posterior.beta.size)


@pytest.mark.parametrize("shape", [(40, 4), (7, 3), (15, 30)])
def test_the_table_is_that_of_textbook_refits(shape):
    X, y = regression(*shape)
    alphas = {"tight": 300.0, "loose": 1.0}
    table = br.rank({name: br.Model(X, y, br.Gaussian(a), 4, standardize=True) for name, a in alphas.items()})
    best, other = (textbook_densities(X, y, alphas[name], 4) for name in table.index)
    error = np.sqrt(len(y) * np.var(other - best, ddof=1))
    assert best.sum() > other.sum()
    assert_allclose(table, [[best.sum(), 0, 0], [other.sum(), other.sum() - best.sum(), error]])


@pytest.mark.parametrize("prior", [prior for prior in FAMILIES if prior.is_scale_mixture], ids=str)
def test_the_score_is_that_of_long_refits_with_weights_and_counts(prior):
    X, y = regression()
    rng = np.random.default_rng(1)
    weights, counts = rng.uniform(0.5, 2, len(y)), rng.integers(1, 3, len(y))
    prior = prior.replace(mean=0.2, factors=[1, 0, np.inf, 2])
    expected = 0
    for train, test in splits(len(y)):
        model = br.Model(X[train], y[train], prior, weights=weights[train], counts=counts[train])
        posterior = model.sample(3000, method="gibbs", seed=0)
        expected += counts[test] @ density_of_draws(posterior, X[test], y[test], weights[test])
    assert score(br.Model(X, y, prior, weights=weights, counts=counts)) == pytest.approx(expected, abs=0.6)


def test_a_prior_that_needs_nuts_is_ranked():
    model = br.Model(*regression(20, 2), br.Gaussian())
    table = br.rank({"2": model, "2.01": model.replace(prior=br.Lq(2.01))})
    assert table["difference"].min() > -0.5


def test_short_runs_find_the_exact_score_where_the_fit_is_less_certain_than_the_noise():
    model = br.Model(*regression(30, 80), br.Gaussian(20), 400)
    assert score(model.replace(prior=br.Lq(1.999, 20))) == pytest.approx(score(model), abs=1)


def test_few_nodes_serve_for_many_rows(monkeypatch):
    model = br.Model(*regression(1000), br.Gaussian())
    expected = score(model)
    monkeypatch.setattr(held_out, "_MANY_ROWS", 1)
    assert score(model) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("by", ["evidence", "cv"])
def test_a_fitted_prior_is_fitted_again_without_the_held_out_rows(by):
    X, y = regression(20, 8)
    expected = 0
    for train, test in splits(len(y)):
        predicted = br.Model(X[train], y[train], br.Gaussian()).fit_prior(by).exact().predict(X[test])
        expected += stats.norm.logpdf(y[test], predicted["mean"], predicted["sd"]).sum()
    assert score(br.Model(X, y, br.Gaussian()).fit_prior(by)) == pytest.approx(expected, abs=1e-3)


def test_a_prior_fitted_by_sampling_is_fitted_again_too():
    model = br.Model(*regression(), br.SpikeSlab())
    assert score(model.fit_prior()) == pytest.approx(score(model), abs=2)


@pytest.mark.parametrize("shape", [(30, 3), (12, 30)])
def test_copies_score_as_counts_do(shape):
    X, y = regression(*shape)
    copied = br.Model(np.tile(X, (2, 1)), np.tile(y, 2), br.Gaussian())
    assert score(copied) == pytest.approx(score(br.Model(X, y, br.Gaussian(), counts=np.full(len(y), 2))))


@pytest.mark.parametrize("levels", [2, 4])
def test_rows_that_agree_by_chance_are_not_held_out_together(levels):
    rng = np.random.default_rng(0)
    x = rng.integers(0, levels, 300)
    y = 2 * x + rng.integers(0, 2, 300)
    model = br.Model(np.eye(levels)[x], y, br.Gaussian())
    assert score(model) == pytest.approx(300 * stats.norm.logpdf(0.5, 0, 0.5), abs=6)


def test_a_level_in_one_row_takes_its_effect_from_the_prior():
    X, y = regression()
    data = named(X).assign(site=["rare", *np.resize(["a", "b", "c"], len(y) - 1)])
    expected = 0
    for train, test in splits(len(y)):
        exact = br.Model(data[train], y[train], br.Gaussian(2), 4, standardize=True).exact()
        if test[0]:
            with pytest.warns(UserWarning, match="rare"):
                predicted = exact.predict(data[test])
        else:
            predicted = exact.predict(data[test])
        expected += stats.norm.logpdf(y[test], predicted["mean"], predicted["sd"]).sum()
    assert score(br.Model(data, y, br.Gaussian(2), 4, standardize=True)) == pytest.approx(expected)
    with pytest.raises(ValueError, match=r"'only'.*held out.*flat"):
        score(br.Model(data, y, br.Gaussian(0)))


@pytest.mark.parametrize("by", ["cv", "loo", "evidence"])
def test_formulas_are_ranked_the_same_each_time_and_in_any_order(by):
    X, y = regression(80)
    data = named(X).assign(y=y)
    models = {text: br.Model.from_formula(text, data, br.Laplace()) for text in ("y ~ 1", "y ~ f0 + f3")}
    table = br.rank(models, by)
    assert list(table.index) == ["y ~ f0 + f3", "y ~ 1"]
    assert table.equals(br.rank(dict(reversed(models.items())), by))


def test_the_evidence_and_loo_are_the_models_own():
    X, y = regression()
    model = br.Model(X, y, br.Gaussian(2), 4)
    assert score(model, "evidence") == pytest.approx(gaussian_evidence(X, y, 2, 4))
    assert score(model, "loo") == model.sample(method="gibbs", seed=0).loo().elpd
    with pytest.raises(ValueError, match="intercept"):
        br.rank({"a": model, "b": br.Model(X, y, br.Gaussian(), intercept=False)}, "evidence")


def test_models_of_other_rows_or_of_none_are_refused():
    X, y = regression()
    model = br.Model(X, y, br.Gaussian())
    gaps = np.where(X[3, 0] == X, np.nan, X)
    for other, cause in [
        (br.Model(X, -y, br.Gaussian()), "same y.*differ in y"),
        (br.Model(X[1:], y[1:], br.Gaussian()), "same y.*40 and 39"),
        (br.Model(gaps, y, br.Gaussian(), missing="drop"), "same y.*gaps"),
        (br.Model(X, y, br.Gaussian(), counts=np.full(len(y), 2)), "same y.*counts"),
        (model.update(X, y), "'other' needs the rows"),
    ]:
        with pytest.raises(ValueError, match=cause):
            br.rank({"model": model, "other": other})
    with pytest.raises(TypeError, match="'fit' is a MAP"):
        br.rank({"fit": model.map()})


def test_rough_refits_earn_one_warning(monkeypatch):
    def rough(*arguments, **keywords):
        return held_out.held_out_density(*arguments, **keywords)._replace(sampling_variance=5.0)

    monkeypatch.setattr(ranking, "held_out_density", rough)
    model = br.Model(*regression(), br.Gaussian())
    with pytest.warns(br.ConvergenceWarning, match="too rough") as caught:
        br.rank({alpha: model.replace(prior=br.Gaussian(alpha)) for alpha in (1, 2, 3)})
    assert len(caught) == 1


@pytest.mark.parametrize("progress", [True, False])
def test_progress_is_shown_on_request(progress, capsys):
    br.rank({"only": br.Model(*regression(), br.Gaussian())}, progress=progress)
    assert ("Ranking" in capsys.readouterr().err) == progress


def test_the_figure_shows_each_difference_and_its_errors():
    model = br.Model(*regression(), br.Gaussian())
    table = br.rank({"$a^$": model, "tight": model.replace(prior=br.Gaussian(500))})
    ax = draw_ranking(table)
    ax.figure.canvas.draw()
    plt.close(ax.figure)
    _, difference, error = table.loc["tight"]
    assert_allclose(ax.lines[1].get_xydata(), [[0, 0], [difference, 1]])
    assert_allclose(
        ax.collections[1].get_segments()[1][:, 0], [difference - 2 * error, difference + 2 * error]
    )


def test_sampled_folds_of_many_rows_agree_with_quadrature():
    """With so many rows the prior hardly matters, so the two routes must give nearly the same score."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(21000, 2))
    y = X @ [1, -2] + rng.normal(size=len(X))
    table = br.rank({"exact": br.Model(X, y, br.Gaussian()), "sampled": br.Model(X, y, br.Laplace())})
    assert abs(table["difference"]).max() < 0.5
