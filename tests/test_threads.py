import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import bayesreg as br
from bayesreg._util import threads
from bayesreg._util.threads import serial_blas
from problems import regression


def counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def two_threads():
    with threadpool_limits(2):
        yield


def test_the_users_setting_is_restored():
    br.Model(*regression(), br.Laplace()).fit_prior("cv")
    assert counts() == {2}


def test_another_thread_can_set_a_limit_afterwards():
    def limited():
        with threadpool_limits(1):
            return counts()

    br.Model(*regression(), br.Laplace(1), 1).map()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(limited).result() == {1}


def test_the_last_thread_to_finish_restores_the_setting():
    with ThreadPoolExecutor(1) as pool:
        with serial_blas:
            pool.submit(serial_blas.__enter__).result()
        assert counts() == {1}
        pool.submit(serial_blas.__exit__).result()
    assert counts() == {2}


class PerThreadBlas:
    """Stands in for a library whose limit is 4 in every thread that has not set its own."""

    def __init__(self, internal_api):
        self.internal_api = internal_api
        self.local = threading.local()

    def info(self):
        return {"threading_layer": "openmp"}

    def get_num_threads(self):
        return getattr(self.local, "count", 4)

    def set_num_threads(self, count):
        self.local.count = count


def install(monkeypatch, libraries):
    found = SimpleNamespace(select=lambda user_api: SimpleNamespace(lib_controllers=libraries))
    monkeypatch.setattr(threads, "ThreadpoolController", lambda: found)
    monkeypatch.setattr(threads, "serial_blas", threads.SerialBlas())


@pytest.fixture(params=["mkl"] if sys.platform == "win32" else ["mkl", "openblas"])
def library(request, monkeypatch):
    library = PerThreadBlas(request.param)
    install(monkeypatch, [library])
    return library


def test_workers_are_held_to_one_thread_where_limits_are_per_thread(library):
    seen = threads.parallel_map(lambda _: (threading.get_ident(), library.get_num_threads()), range(8))
    assert all(thread != threading.get_ident() and count == 1 for thread, count in seen)
    assert library.get_num_threads() == 4


def test_overlapping_threads_each_get_their_own_limit_back(library):
    library.set_num_threads(3)
    with ThreadPoolExecutor(1) as pool:
        with threads.serial_blas:
            pool.submit(threads.serial_blas.__enter__).result()
            assert threads.worker_count() == 3
        assert library.get_num_threads() == 3
        assert pool.submit(library.get_num_threads).result() == 1
        pool.submit(threads.serial_blas.__exit__).result()
        assert pool.submit(library.get_num_threads).result() == 4


@pytest.mark.parametrize(("setting", "expected"), [("1", 1), ("3,2", 3), ("", 7), ("0", 7), ("many", 7)])
def test_omp_num_threads_governs_a_blas_that_cannot_be_asked(monkeypatch, setting, expected):
    install(monkeypatch, [])
    monkeypatch.setattr(threads.os, "cpu_count", lambda: 7)
    monkeypatch.delenv("VECLIB_MAXIMUM_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert threads.worker_count() == expected
