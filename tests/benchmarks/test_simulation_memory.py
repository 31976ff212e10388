"""Simulation needs memory in proportion to its answer."""

import tracemalloc

import numpy as np

import bayesreg as br


def test_few_rows_of_wide_data_never_hold_every_draw_of_the_coefficients():
    wide = np.random.default_rng(0).normal(size=(3, 20_000))
    model = br.Model(wide, [1, 2, 4], br.Gaussian(1), 1)
    tracemalloc.start()
    model.simulate(wide, 1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * 20_000 * 8 / 2
