from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import bayesreg as br
from bayesreg.threads import serial_blas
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
