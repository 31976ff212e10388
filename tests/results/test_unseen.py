"""A level that was not seen in fitting, against the model that has a column of zeros for it."""

import warnings

import numpy as np
import pandas as pd
import pytest
from homes import homes
from numpy.testing import assert_allclose

import bayesreg as br

X, y = homes()
ROW = X[:1]
WEST = ROW.assign(region="west")
pytestmark = pytest.mark.filterwarnings("ignore:.*not seen in fitting")


def sample(model, draws=5000):
    with warnings.catch_warnings(action="ignore", category=br.ConvergenceWarning):
        return model.sample(draws, method="gibbs", seed=0, progress=False)


def by_hand(alpha, beta, mean, new):
    """Each level has its own effect, new ones too. Two that share an indicator have half its variance."""
    table = pd.get_dummies(pd.concat([X, new]), dtype=float).assign(one=1.0)
    precision = np.array([{"one": 0, "gar": 2 * alpha}.get(name[:3], alpha) for name in table])
    centre = np.where(table.columns.str.startswith("region"), mean, 0)
    A, row = table.to_numpy()[:-1], table.to_numpy()[-1]
    cov = np.linalg.inv(beta * A.T @ A + np.diag(precision))
    return row @ cov @ (beta * A.T @ y + precision * centre), (row @ cov @ row) ** 0.5


@pytest.mark.parametrize(
    "levels", [{"region": "west"}, {"garden": "roof"}, {"region": "west", "garden": "roof"}]
)
def test_it_is_the_model_with_an_empty_column_for_the_level(levels):
    new = ROW.assign(**levels)
    model = br.Model(X, y, br.Gaussian(4, mean={"region": 0.7}), 50)
    mean, sd = by_hand(4, 50, 0.7, new)
    expected = [mean, sd, mean - 1.96 * sd, mean + 1.96 * sd]
    assert model.map().predict(new) == pytest.approx(mean)
    assert_allclose(model.exact().predict(new, noise=False).iloc[0], expected, atol=1e-4)
    assert_allclose(sample(model).predict(new, noise=False).iloc[0], expected, atol=0.06 * sd)


def test_draws_and_quadrature_agree_when_alpha_is_unknown():
    model = br.Model(X, y, br.Gaussian())
    exact = model.exact().predict(WEST)
    assert_allclose(sample(model).predict(WEST), exact, atol=0.1 * exact["sd"].iloc[0])


@pytest.mark.parametrize(
    "prior", [br.Laplace(factors={"region": 3}), br.SpikeSlab(), br.SpikeSlab(inclusion=0.4)]
)
def test_the_variance_gains_the_priors_at_each_draw(prior):
    model = br.Model(X, y, prior)
    posterior = sample(model)
    indicators = np.array([[ROW["area"].iloc[0], 0, 0, 0, 0, ROW["garden"].iloc[0] == "yes"]])
    without, new = (posterior.predict(rows, noise=False).iloc[0] for rows in (indicators, WEST))
    if isinstance(prior, br.Laplace):
        variances = 2 * (2 / (3 * posterior.alpha)) ** 2
    else:
        variances = posterior.scalars.get("inclusion", 0.4) / posterior.alpha
    assert new["mean"] == pytest.approx(without["mean"], abs=1e-12)
    assert new["sd"] ** 2 - without["sd"] ** 2 == pytest.approx(
        variances.mean() / model.scales[1] ** 2, rel=0.15
    )


def test_a_row_gets_the_same_answer_in_any_company():
    posterior = sample(br.Model(X, y, br.Horseshoe()), 301)
    rows = pd.concat([ROW.assign(garden="roof"), ROW.assign(region="far"), WEST, ROW])
    together = posterior.predict(rows)
    for k in range(len(rows)):
        assert_allclose(posterior.predict(rows[k : k + 1]), together[k : k + 1], rtol=1e-10)


def test_one_warning_names_every_level_at_the_users_line():
    model = br.Model(X, y, br.Gaussian())
    for result in (model.map(), model.exact(), sample(model, 100)):
        with pytest.warns(UserWarning, match="'region'.*'far', 'west'.*'garden'.*'roof'") as caught:
            result.predict(X[:2].assign(region=["west", "far"], garden="roof"))
        assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("prior", [br.Gaussian(0), br.Gaussian(factors={"region": 0})])
def test_a_flat_prior_has_nothing_to_say(prior):
    model = br.Model(X, y, prior)
    for result in (model.map(), model.exact(), sample(model, 100)):
        with pytest.raises(ValueError, match=r"flat prior.*'west'"):
            result.predict(WEST)


def test_a_held_category_holds_its_new_levels_too():
    posterior = sample(br.Model(X, y, br.Laplace(factors={"region": np.inf}, mean={"region": 0.3})), 100)
    assert_allclose(posterior.predict(WEST), posterior.predict(ROW))


def test_beside_a_single_known_level_both_effects_are_in_doubt():
    lone = X[["area"]].assign(region=pd.Categorical(["north"] * len(X)))
    exact = br.Model(lone, y, br.Gaussian(4), 50).exact()
    known, new = (exact.predict(lone[:1].assign(region=level))["sd"].iloc[0] for level in ("north", "west"))
    assert new**2 - known**2 == pytest.approx(2 / 4)


def test_in_an_interaction_it_is_scaled_by_the_other_factor():
    prior = br.Gaussian(4, mean={"area:region": 0.5})
    model = br.Model.from_formula("y ~ region + area:region", X.assign(y=y), prior, 50)
    new = WEST.assign(area=3.0)
    levels = pd.get_dummies(pd.concat([X, new])["region"], dtype=float).to_numpy()
    columns = np.hstack([levels, levels * np.append(X["area"], 3)[:, None]])
    plain = br.Model(columns[:-1], y, br.Gaussian(4, mean=np.repeat([0, 0.5], 5)), 50)
    expected = plain.exact().predict(columns[-1:])
    assert_allclose(model.exact().predict(new), expected)
    assert_allclose(model.map().predict(new), expected["mean"])
    assert_allclose(sample(model).predict(new), expected, atol=0.06 * expected["sd"].iloc[0])
