import os
import signal
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from dask.distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import bayesreg as br
from problems import named, regression

X, y = regression(200, 5)
WEIGHTS = np.arange(200) % 3
FRAME = named(X).assign(y=y, w=WEIGHTS)
FEATURES = list(named(X))


def assert_same_fit(*data, weights=None):
    model = br.Model(*data, br.Laplace(), standardize=True, weights=weights)
    plain = br.Model(X, y, br.Laplace(), standardize=True, weights=None if weights is None else WEIGHTS)
    assert model.n == plain.n
    assert_allclose(model.map().predict(X), plain.map().predict(X), atol=1e-8)
    return model


def test_arrays_with_any_chunks():
    array = da.from_array(X, chunks=((3, 0, 97, 100), (2, 3)))
    model = assert_same_fit(array, da.from_array(y, chunks=17), weights=WEIGHTS)
    assert model.sample(method="gibbs", seed=0).diagnostics.converged
    with pytest.raises(ValueError, match="Dask keeps them"):
        model.fit_prior("cv")


def test_frames_in_one_pass():
    reads = []

    def read(part):
        reads.append(part)
        return FRAME[10 * part : 10 * part + 10].reset_index(drop=True)

    frame = dd.from_map(read, range(21), meta=FRAME[:0])
    with dask.config.set(scheduler="synchronous"):
        model = assert_same_fit(frame[FEATURES], frame["y"], weights=frame["w"])
    assert sorted(reads) == list(range(21))
    assert model.names == tuple(FEATURES)
    assert_same_fit(frame[FEATURES].to_dask_array(), frame["y"].to_dask_array())


def test_update_matches_a_frames_columns_by_name():
    rest = dd.from_pandas(FRAME[50:], npartitions=3)
    model = br.Model(FRAME[FEATURES][:50], y[:50], br.Gaussian(1), 1).update(
        rest[rest.columns[::-1]], rest["y"]
    )
    assert_allclose(model.map().coef, br.Model(X, y, br.Gaussian(1), 1).map().coef)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (lambda frame: frame["y"].repartition(npartitions=2), "partitions"),
        (lambda frame: frame["y"].map_partitions(lambda part: part[::-1]), "index of y"),
        (lambda frame: FRAME["y"][::-1], "index of y"),
        (lambda frame: frame["y"].mask(frame["y"] == y[60]), "block 1 .* missing"),
        (lambda frame: y[1:], "199"),
    ],
)
def test_a_target_that_does_not_match_is_refused(target, message):
    frame = dd.from_pandas(FRAME, npartitions=4)
    with pytest.raises(ValueError, match=message):
        br.Model(frame[FEATURES], target(frame), br.Laplace())


def test_a_cluster_that_loses_a_worker_gives_the_same_answer(tmp_path):
    dd.from_pandas(FRAME, npartitions=20).to_parquet(tmp_path / "data")
    marker, client_process = str(tmp_path / "killed"), os.getpid()

    def kill_once(part):
        if os.getpid() != client_process and 100 in part.index and not Path(marker).exists():
            Path(marker).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        frame = dd.read_parquet(tmp_path / "data").map_partitions(kill_once, meta=FRAME[:0])
        assert_same_fit(frame[FEATURES], frame["y"])
    assert Path(marker).exists()
