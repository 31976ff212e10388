import os
import signal
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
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


def test_parquet_with_the_target_in_memory(tmp_path):
    # With so few of its columns in use, Dask's optimiser would merge partitions.
    wide = FRAME.assign(**{f"unused{j}": y for j in range(20)})
    dd.from_pandas(wide, npartitions=4).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    for target in (y, FRAME["y"], da.from_array(y, chunks=17), frame["y"]):
        assert_same_fit(frame[FEATURES], target, weights=WEIGHTS)


@pytest.mark.parametrize(
    "prepare",
    [
        lambda frame: frame,
        lambda frame: frame[frame["f0"] > -1e9],
        lambda frame: frame.dropna(subset=["y"]),
        lambda frame: frame.astype({"w": float}),
        lambda frame: frame.repartition(npartitions=2),
        lambda frame: frame.shuffle("f0", ignore_index=True),
    ],
)
@pytest.mark.parametrize("select", [lambda f: f[FEATURES], lambda f: f.drop(columns=["y", "w", "unused"])])
def test_only_the_columns_in_use_are_read_and_only_once(prepare, select):
    wide, reads = FRAME.assign(unused=0.0), []

    def read(part, columns=None):
        columns = list(wide) if columns is None else columns
        reads.append(set(columns))
        return wide[columns][50 * part : 50 * part + 50]

    frame = prepare(dd.from_map(read, range(4), meta=wide[:0]))
    with dask.config.set(scheduler="synchronous"):
        assert_same_fit(select(frame), frame["y"], weights=frame["w"])
    assert reads == [set(FRAME)] * 4


def test_a_step_that_reorders_rows_is_shared_by_x_and_y():
    rng = np.random.default_rng(0)
    frame = dd.from_pandas(FRAME, npartitions=4).shuffle("f0")
    frame = frame.map_partitions(
        lambda part: part.sample(frac=1, random_state=rng, ignore_index=True), meta=frame
    )
    assert_same_fit(frame.map_partitions(lambda part: part[FEATURES]), 1 * frame["y"])


@pytest.mark.parametrize("dtype", ["Int64", "Float32", "boolean"])
def test_predicting_on_partitions_with_nullable_columns(dtype):
    features = named(X).assign(f0=pd.array(np.arange(200) % 2, dtype=dtype))
    model = br.Model(features, y, br.Gaussian(1), 1)
    for fit in (model.map(), model.exact()):
        predicted = dd.from_pandas(features, npartitions=3).map_partitions(fit.predict)
        assert_allclose(predicted.compute(), fit.predict(features))
    features.loc[1, "f0"] = pd.NA
    with pytest.raises(ValueError, match="missing value"):
        dd.from_pandas(features[:2], npartitions=1).map_partitions(fit.predict).compute()


def test_counts_are_copies_of_rows_and_weights_are_not():
    frame = dd.from_pandas(FRAME, npartitions=4)
    copied = br.Model(np.repeat(X, WEIGHTS, axis=0), np.repeat(y, WEIGHTS), br.Gaussian())
    for counts in (frame["w"], WEIGHTS):
        counted = br.Model(frame[FEATURES], frame["y"], br.Gaussian(), counts=counts)
        assert counted.n == copied.n
        assert_allclose(counted.map().beta, copied.map().beta, rtol=1e-6)
    assert br.Model(frame[FEATURES], frame["y"], br.Gaussian(), weights=frame["w"]).n == np.count_nonzero(
        WEIGHTS
    )
