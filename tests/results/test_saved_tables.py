"""A saved posterior of categories or of a formula predicts from raw frames."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from homes import homes
from numpy.testing import assert_allclose

import bayesreg as br

X, y = homes()
TABLE = X.assign(price=y)
NEW = X[:3].assign(region=["서울", "west", "north"], garden=["no", "yes", "roof"])
pytestmark = pytest.mark.filterwarnings("ignore:.*not seen in fitting")

MODELS = {
    "categories": lambda: br.Model(X, y, br.Laplace(mean={"region": 0.1}, factors={"area": np.inf})),
    "no intercept": lambda: br.Model(X, y, br.Gaussian(), intercept=False),
    "formula": lambda: br.Model.from_formula(
        "price ~ bs(area, df=4) + garden + center(area):region", TABLE, br.Gaussian()
    ),
    "only an intercept": lambda: br.Model.from_formula("price ~ 1", TABLE, br.Gaussian()),
}


@pytest.mark.parametrize("kind", MODELS)
def test_it_predicts_as_before_and_can_be_saved_again(kind, tmp_path):
    posterior = loaded = MODELS[kind]().sample(method="gibbs", seed=0)
    for _ in range(2):
        loaded.save(tmp_path / "fit.nc")
        loaded = br.load(tmp_path / "fit.nc")
    assert (loaded.prior, loaded.columns.terms) == (posterior.prior, posterior.columns.terms)
    pd.testing.assert_frame_equal(loaded.predict(NEW.iloc[:, ::-1]), posterior.predict(NEW))


def test_a_formula_that_cannot_be_kept_leaves_no_file(tmp_path):
    model = br.Model.from_formula("price ~ np.i0(area)", TABLE, br.Gaussian())
    with pytest.raises(ValueError, match=r"cannot save.*i0"):
        model.sample(method="gibbs", seed=0).save(tmp_path / "fit.nc")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["categories", "formula"])
def test_files_of_format_2_open(kind):
    loaded = br.load(Path(__file__).with_name(f"format-2-{kind}.nc"))
    rows = pd.DataFrame({"größe": [1.0, 2.0, 2.0], "city": ["서울", "Oslo", "Quito"]})
    # The data were y = 1 + 2·größe + (3 in 서울, −1 in Oslo, 0 in Lima), with noise of sd 0.01.
    predicted = loaded.predict(rows)
    assert_allclose(predicted["mean"][:2], [6, 4], atol=0.03)
    assert predicted["sd"][1] < 0.03 < 1 < predicted["sd"][2]


def test_a_posterior_of_only_an_intercept_is_printed_and_scored():
    result = MODELS["only an intercept"]().compare(method="gibbs", seed=0)
    assert "intercept: median" in repr(result)
    assert result.table.empty
    # Nearly the log density of a normal at the sample's own mean and sd, less one for each of them.
    assert result.posterior.loo().elpd == pytest.approx(-60 * np.log(2 * np.pi * np.e * y.var()) - 2, abs=1)
    with pytest.raises(ValueError, match="only an intercept"):
        result.plot()
