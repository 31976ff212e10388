"""A posterior as one netCDF file. docs/saving.md describes the format."""

import os
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import h5py
import numpy as np
import xarray as xr

from bayesreg._util.arrays import Array
from bayesreg._util.text import printable
from bayesreg.results.arviz import DRAW_AXES, groups
from bayesreg.results.description import (
    FORMAT,
    NewerFile,
    decode_columns,
    decode_numbers,
    decode_precision,
    decode_prior,
    describe,
    parse,
)
from bayesreg.results.posterior import Posterior
from bayesreg.results.sealed import seal_is_broken, write_sealed
from bayesreg.samplers.diagnostics import convergence_diagnostics


def save(posterior: Posterior, path: str | os.PathLike[str]) -> None:
    if posterior.source is not None:
        posterior = replace(posterior, derived={**posterior.derived, "r2": posterior.r2})
    names = [printable(name) for name in posterior.names]
    datasets = groups(posterior, names)
    datasets["posterior"].update({name: (DRAW_AXES, values) for name, values in posterior.derived.items()})
    datasets["posterior"].attrs = {"bayesreg_format": FORMAT, "bayesreg_model": describe(posterior)}
    if posterior.estimates:
        estimates = {name: ("feature", values) for name, values in posterior.estimates.items()}
        datasets["estimates"] = xr.Dataset(estimates, {"feature": names})
    # The view is released here: left to a traceback, it would outlive its buffer, which then complains.
    with xr.DataTree.from_dict(datasets).to_netcdf(engine="h5netcdf") as content:
        write_sealed(Path(path).expanduser().resolve(), content)


def _format_of(file: BinaryIO) -> int:
    """0 for another program's netCDF file, all of whose coordinates xarray would read on opening it."""
    with h5py.File(file, "r") as root:
        return int(np.squeeze(root.get("posterior", root).attrs.get("bayesreg_format", 0)))


def _posterior_in(tree: xr.DataTree, version: int) -> Posterior:
    draws = tree.children.get("posterior", tree)
    description = parse(draws.attrs["bayesreg_model"], version)
    columns = decode_columns(description, draws.sizes["feature"])
    features = [printable(name) for name in columns.names]

    def values(group: xr.DataTree, name: str, *axes: str) -> Array:
        # Another tool may have rewritten the file, and the names must still belong to the numbers.
        if "feature" in axes and group["feature"].to_numpy().tolist() != features:
            raise ValueError("its features are not those that were saved")
        return group.dataset[name].transpose(*axes).to_numpy()

    def per_draw(name: str) -> Array:
        return values(draws, name, *DRAW_AXES)

    coef = values(draws, "coef", *DRAW_AXES, "feature")
    intercept, alpha, beta = map(per_draw, ("intercept", "alpha", "beta"))
    scalars = {name: per_draw(name) for name in description["scalars"]}
    return Posterior(
        columns=columns,
        prior=decode_prior(description["prior"]),
        coef=coef,
        intercept=intercept,
        alpha=alpha,
        beta=beta,
        scalars=scalars,
        derived={name: per_draw(name) for name in description["derived"]},
        stats={
            name: values(tree.children["sample_stats"], name, *DRAW_AXES) for name in description["stats"]
        },
        estimates={
            name: values(tree.children["estimates"], name, "feature") for name in description["estimates"]
        },
        convergence=convergence_diagnostics(coef, np.dstack([intercept, alpha, beta, *scalars.values()])),
        method=description["method"],
        notes=tuple(description["notes"]),
        given_beta=decode_precision(description["beta"]),
        unit_variance=description["unit_variance"],
        scales=np.broadcast_to(decode_numbers(description["scales"]), columns.count),
        source=None,
    )


def load(path: str | os.PathLike[str]) -> Posterior:
    """Read what :meth:`Posterior.save` wrote, in this release or an earlier one."""
    name = repr(os.fspath(path))
    with Path(path).expanduser().open("rb") as file:
        # HDF5 can loop for ever on a damaged file, so the raw bytes are checked before it sees them.
        if seal_is_broken(file):
            raise ValueError(f"{name} is damaged or was edited: its contents do not match their checksum")
        try:
            version = _format_of(file)
            if version > FORMAT:
                raise NewerFile(f"has format {version}, and this bayesreg reads up to {FORMAT}: upgrade it")
            if version >= 1:
                file.seek(0)
                with xr.open_datatree(file, engine="h5netcdf") as tree:
                    return _posterior_in(tree, version)
        except MemoryError:
            raise
        except NewerFile as error:
            raise ValueError(f"{name} {error}") from None
        except Exception as error:  # HDF5 reports damage as almost any type.
            raise ValueError(f"{name} is damaged, or is not a netCDF file: {error}") from error
    raise ValueError(f"{name} was not saved by bayesreg: open it with ArviZ or xarray")
