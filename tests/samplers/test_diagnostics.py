import arviz as az
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from bayesreg.samplers import diagnostics
from bayesreg.samplers.diagnostics import convergence_diagnostics, settled


def by_arviz(draws):
    data = xr.Dataset({"x": (("chain", "draw", "k"), draws)})
    results = (
        az.ess(data, method="bulk"),
        az.ess(data, method="tail", prob=(0.05, 0.95)),
        az.rhat(data, method="rank"),
    )
    return np.column_stack([result["x"] for result in results])


@pytest.mark.parametrize("shape", [(4, 1000), (2, 300), (3, 20), (3, 101)])
@pytest.mark.parametrize("memory", [-0.6, 0, 0.9])
def test_the_diagnostics_are_those_of_arviz(shape, memory):
    draws = lfilter([1], [1, -memory], np.random.default_rng(0).standard_normal((*shape, 4)), axis=1)
    draws[0, :, 1] += 1
    draws[0, :, 2] *= 3
    draws[:, 1::2, 3] = draws[:, :-1:2, 3]
    ours, theirs = convergence_diagnostics(draws), by_arviz(draws)
    assert_allclose(ours[:, 0], theirs[:, 0], rtol=1e-9)
    # With an odd length, ArviZ counts the middle draws in its quantiles and we do not.
    if shape[1] % 2 == 0:
        assert_allclose(ours, theirs, rtol=1e-9)


def test_very_slow_chains_are_close_to_arviz():
    draws = lfilter([1], [1, -0.998], np.random.default_rng(0).standard_normal((4, 30_000, 3)), axis=1)
    assert_allclose(convergence_diagnostics(draws), by_arviz(draws), rtol=0.05)


def test_long_runs_go_to_compiled_code_a_column_at_a_time(monkeypatch):
    """Ctrl-C has to wait for each call."""
    draws = np.random.default_rng(0).standard_normal((4, 100_000, 3))
    shapes, split = [], diagnostics._split
    monkeypatch.setattr(diagnostics, "_split", lambda part: shapes.append(part.shape) or split(part))
    assert_allclose(convergence_diagnostics(draws)[:, 0], 400_000, rtol=0.05)
    assert shapes == [(4, 100_000, 1)] * 3


def test_a_coefficient_that_is_nearly_always_zero_raises_no_alarm():
    draws = np.zeros((4, 1000, 3))
    draws[0, 7, 1] = -1
    draws[2, 100:130, 2] = np.random.default_rng(0).uniform(1, 2, 30)
    found = convergence_diagnostics(draws)
    assert np.isfinite(found).all()
    assert settled(found).all()
    assert by_arviz(draws[..., 2:])[0, 2] > 1.02


@pytest.mark.parametrize(("chains", "length"), [(4, 1000), (4, 200), (32, 1000)])
@pytest.mark.parametrize("effect", [-2, 2])
def test_a_chain_that_stays_in_a_subset_of_its_own_fails(chains, length, effect):
    draws = np.zeros((chains, 1000, 2))
    draws[0, :length] = effect + np.random.default_rng(0).normal(size=(length, 2)) * [0.1, 0]
    found = convergence_diagnostics(draws)
    assert not np.isnan(found).any()
    assert not settled(found).any()


def test_a_stray_chain_stands_out_among_many_coefficients():
    draws = lfilter([1], [1, -0.6], np.random.default_rng(0).standard_normal((4, 1000, 1000)), axis=1)
    draws[0, :, 0] += 0.6
    draws[0, :, 1] *= 1.7
    found = convergence_diagnostics(draws)
    assert not settled(found)[:2].any()
    assert found[:2, 2].min() > found[2:, 2].max()
