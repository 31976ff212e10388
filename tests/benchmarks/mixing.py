"""How well chains mix, by ArviZ, so that every sampler has the same judge."""

import arviz as az
import numpy as np
import xarray as xr


def stacked(*draws):
    return xr.Dataset({"all": (("chain", "draw", "k"), np.dstack(draws))})


def least_bulk_ess(*draws):
    return float(az.ess(stacked(*draws), method="bulk")["all"].min())


def least_tail_ess(*draws):
    return float(az.ess(stacked(*draws), method="tail", prob=(0.05, 0.95))["all"].min())


def worst_r_hat(*draws):
    return float(az.rhat(stacked(*draws))["all"].max())
