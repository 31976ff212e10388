import json
import os
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

import arviz as az
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import bayesreg as br
from bayesreg.results.description import decode_numbers, encode_numbers
from bayesreg.samplers.diagnostics import convergence_diagnostics
from problems import regression

X, y = regression()
FRAME = pd.DataFrame(X, columns=["größe", "a/b", "beta", "nul\0"])


@pytest.fixture(scope="module")
def posterior():
    prior = br.Lq(1.5, br.Gamma(2, 1), mean=0.1, factors=[0, 1, 2, 3])
    return br.Model(FRAME, y, prior, weights=np.linspace(2, 9, len(y))).sample(method="gibbs", seed=0)


@pytest.fixture
def saved(posterior, tmp_path):
    posterior.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def test_a_round_trip_loses_nothing(posterior, saved):
    loaded = br.load(saved)
    assert (loaded.prior, loaded.names, loaded.diagnostics) == (
        posterior.prior,
        posterior.names,
        posterior.diagnostics,
    )
    assert repr(loaded) == repr(posterior)
    pd.testing.assert_frame_equal(loaded.predict(FRAME.iloc[:, ::-1]), posterior.predict(FRAME))
    assert_array_equal(az.from_netcdf(saved).posterior["coef"], posterior.coef)


def test_the_file_holds_no_rows(saved):
    content = saved.read_bytes()
    assert not any(value.tobytes() in content for value in (*y, *X.ravel()))
    with pytest.raises(ValueError, match="saved posterior holds none"):
        br.load(saved).loo()


@pytest.mark.parametrize("stack", ["arviz-0", "arviz-1"])
def test_files_of_format_1_from_both_stacks_open(stack):
    loaded = br.load(Path(__file__).with_name(f"format-1-{stack}.nc"))
    assert (loaded.names, loaded.prior, loaded.method) == (
        ("größe", "a/b"),
        br.Laplace(factors=[1, 2]),
        "pymc",
    )
    assert loaded.coef.shape == (2, 30, 2)
    assert loaded.to_arviz().sample_stats["diverging"].shape == (2, 30)
    # The data were y = 1 + 2·größe − a/b, with noise of sd 0.01.
    assert_allclose(loaded.predict([[1, 1], [0, 3]])["mean"], [2, -2], atol=0.03)


def test_a_failed_save_leaves_the_old_file(posterior, saved, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    saved.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match=r"No space.*fit\.nc"):
        posterior.save(saved)
    assert saved.read_bytes() == b"old"
    assert list(saved.parent.iterdir()) == [saved]


def test_a_killed_save_leaves_the_old_file(saved):
    target = saved.with_name("old.nc")
    target.write_bytes(b"old")
    code = """
import os, sys, bayesreg as br
os.fsync = lambda _: os._exit(9)
br.load(sys.argv[1]).save(sys.argv[2])
"""
    assert subprocess.run([sys.executable, "-c", code, saved, target], check=False).returncode == 9
    assert target.read_bytes() == b"old"


def test_saving_keeps_links_and_permissions(posterior, saved):
    saved.chmod(0o600)
    (link := saved.with_name("link.nc")).symlink_to(saved)
    posterior.save(link)
    assert link.is_symlink()
    assert saved.stat().st_mode & 0o777 == 0o600


def test_damaged_foreign_and_newer_files_are_told_apart(posterior, saved):
    whole = saved.read_bytes()
    at = whole.index(posterior.coef[0, 0].tobytes())
    for content in (b"", b"a,b\n1,2\n", whole[: len(whole) // 2], whole[:at] + b"\1\2" + whole[at + 2 :]):
        saved.write_bytes(content)
        with pytest.raises(ValueError, match=r"fit\.nc' is damaged"):
            br.load(saved)
    saved.write_bytes(whole)
    with h5py.File(saved, "r+") as file:
        file["posterior"].attrs["bayesreg_format"] = 3
    with pytest.raises(ValueError, match=r"format 3.*upgrade"):
        br.load(saved)
    xr.Dataset({"x": ("i", np.arange(3))}).to_netcdf(saved, engine="h5netcdf")
    with pytest.raises(ValueError, match="not saved by bayesreg"):
        br.load(saved)


def test_damage_is_found_before_hdf5_reads_the_file(saved, monkeypatch):
    whole = saved.read_bytes()
    monkeypatch.delattr(xr, "open_datatree")
    for at in (*range(0, 3000, 97), len(whole) - 1):
        saved.write_bytes(whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :])
        with pytest.raises(ValueError, match="checksum"):
            br.load(saved)


def test_only_a_writable_file_is_replaced(posterior, saved, monkeypatch):
    for target in (saved.parent, saved / "inside"):
        with pytest.raises(OSError, match=f"cannot save.*{target.name}'$"):
            posterior.save(target)
    saved.write_bytes(b"old")
    saved.chmod(0o444)
    # The superuser may write to anything, so judge by the mode as for any other owner.
    monkeypatch.setattr(os, "access", lambda path, _: os.stat(path).st_mode & 0o200)
    with pytest.raises(PermissionError, match="write-protected"):
        posterior.save(saved)
    assert saved.read_bytes() == b"old"


def test_a_foreign_file_is_refused_unread(tmp_path):
    with (tmp_path / "film.nc").open("wb") as file:
        file.truncate(2**26)
    xr.Dataset(coords={"time": np.arange(2**21)}).to_netcdf(tmp_path / "weather.nc", engine="h5netcdf")
    for name in ("film.nc", "weather.nc"):
        tracemalloc.start()
        with pytest.raises(ValueError, match=name):
            br.load(tmp_path / name)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < 2**22


def test_a_failed_save_prints_only_its_own_error(saved):
    code = "import sys, bayesreg as br; br.load(sys.argv[1]).save(sys.argv[1] + '/inside')"
    run = subprocess.run([sys.executable, "-X", "dev", "-c", code, saved], capture_output=True, text=True)
    assert "cannot save" in run.stderr.splitlines()[-1]
    assert "BufferError" not in run.stderr


def test_a_fitted_prior_remembers_its_scale(tmp_path):
    fitted = br.Model(X, y, br.Gaussian()).fit_prior()
    fitted.sample(method="gibbs", seed=0).save(tmp_path / "fit.nc")
    again = br.Model(X, y, br.load(tmp_path / "fit.nc").prior, fitted.beta)
    assert_allclose(again.map().coef, fitted.map().coef)


def rewrite(path, change):
    """Save a file again with xarray, which drops the digest."""
    with xr.open_datatree(path, engine="h5netcdf") as tree:
        changed = change(tree.load())
    changed.to_netcdf(target := path.with_name("rewritten.nc"), engine="h5netcdf")
    return target


def with_description(path, change):
    def edit(tree):
        attributes = tree["posterior"].attrs
        attributes["bayesreg_model"] = json.dumps(change(json.loads(attributes["bayesreg_model"])))
        return tree

    return rewrite(path, edit)


def test_format_1_keeps_hyperpriors_means_and_factors_and_saves_as_format_2(tmp_path):
    old = br.load(Path(__file__).with_name("format-1-gamma.nc"))
    old.save(tmp_path / "new.nc")
    for loaded in (old, br.load(tmp_path / "new.nc")):
        assert loaded.prior == br.Lq(1.5, br.Gamma(2, 1), mean=[0.5, -0.5], factors=[0, 2])
        assert loaded.given_beta == br.Gamma(3, 0.001)
        assert (loaded.names, loaded.method) == (("x0", "x1"), "gibbs")
        # What the release that wrote the file predicted.
        expected = [1.9960603977906, 0.0105187627542749, 1.97574690689947, 2.01504885190771]
        assert_allclose(loaded.predict([[1, 1]]).iloc[0], expected, rtol=1e-9)


def test_further_scalars_and_estimates_are_shown_and_saved(posterior, tmp_path):
    rng = np.random.default_rng(0)
    # Each chain is stuck at a level of its own.
    stuck = rng.random(posterior.beta.shape) + np.arange(4)[:, None]
    richer = replace(
        posterior,
        scalars={"inclusion": stuck},
        derived={"r2": rng.random(stuck.shape)},
        estimates={"p_nonzero": rng.random(4)},
        convergence=np.vstack([posterior.convergence, convergence_diagnostics(stuck[..., None])]),
    )
    richer.save(tmp_path / "fit.nc")
    for result in (richer, br.load(tmp_path / "fit.nc")):
        assert (result.diagnostics.worst_r_hat, result.diagnostics.converged) == ("inclusion", False)
        assert_array_equal(result.summary()["p_nonzero"], richer.estimates["p_nonzero"])
        assert repr(result) == repr(richer)
        assert "inclusion: median" in repr(result)
        assert not result.scalars["inclusion"].flags.writeable
        for drawn in (result.to_arviz().posterior, az.from_netcdf(tmp_path / "fit.nc").posterior):
            assert_array_equal(drawn["inclusion"], stuck)
        assert_array_equal(result.r2, richer.derived["r2"])
    assert_array_equal(az.from_netcdf(tmp_path / "fit.nc").posterior["r2"], richer.derived["r2"])


@pytest.mark.parametrize("factors", [np.inf, 2.0, np.array([0, 0.1, np.inf])])
def test_infinite_factors_are_strict_json(factors):
    assert_array_equal(
        decode_numbers(json.loads(json.dumps(encode_numbers(factors), allow_nan=False))), factors
    )


def test_an_unknown_family_or_encoding_is_named_and_not_taken_for_damage(saved):
    foreign = with_description(saved, lambda old: old | {"prior": old["prior"] | {"family": "logistic"}})
    with pytest.raises(ValueError, match=r"nc' has a prior of the family 'logistic'.*'lq'.*upgrade"):
        br.load(foreign)
    with pytest.raises(ValueError, match=r"nc' encodes its columns.*upgrade"):
        br.load(with_description(saved, lambda old: old | {"columns": {"kind": "unheard of"}}))


def test_a_file_that_xarray_rewrote_opens(posterior, saved):
    assert repr(br.load(rewrite(saved, lambda tree: tree))) == repr(posterior)
    transposed = rewrite(saved, lambda tree: tree.map_over_datasets(xr.Dataset.transpose))
    assert_array_equal(br.load(transposed).coef, posterior.coef)


@pytest.mark.parametrize("kept", [[3, 2, 1, 0], [0, 1]])
def test_coefficients_never_get_the_names_of_others(saved, kept):
    with pytest.raises(ValueError, match="features are not those that were saved"):
        br.load(rewrite(saved, lambda tree: tree.isel(feature=kept)))


def test_damage_that_takes_the_digest_with_it_is_found(saved):
    saved.write_bytes(saved.read_bytes()[:-4096] + bytes(4096))
    with pytest.raises(ValueError, match="checksum"):
        br.load(saved)
