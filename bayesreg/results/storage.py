"""A posterior as one netCDF file. docs/saving.md describes the format."""

from __future__ import annotations

import errno
import hashlib
import json
import os
import shutil
import uuid
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np
import xarray as xr

from bayesreg._util.text import printable
from bayesreg.data.inputs import Columns
from bayesreg.priors.lq import prior_of
from bayesreg.problem.beliefs import Gamma, Precision
from bayesreg.results.arviz import groups
from bayesreg.results.posterior import Posterior

FORMAT = 1
_DRAWS = ("coef", "intercept", "alpha", "beta")
_SEAL = b"bayesreg sha256:"
_SEAL_LENGTH = len(_SEAL) + hashlib.sha256().digest_size
_READ_SIZE = 2**20
_ALTERED = "is damaged or was edited: its contents do not match their checksum"
_NO_ROWS = "a saved posterior holds none. Call it before saving"


def _checksum(description: str, arrays: dict[str, Any]) -> str:
    digest = hashlib.sha256(description.encode())
    for name in sorted(arrays):
        digest.update(f"{name}{arrays[name].shape}".encode())
        digest.update(np.ascontiguousarray(arrays[name], dtype="<f8").data)
    return digest.hexdigest()


def _encode(precision: Precision) -> Any:
    return asdict(precision) if isinstance(precision, Gamma) else precision


def _decode(value: Any) -> Precision:
    return Gamma(**value) if isinstance(value, dict) else value


def save(posterior: Posterior, path: str | os.PathLike[str]) -> None:
    prior = posterior.prior
    description = json.dumps(
        {
            "names": posterior._columns.labels,
            "q": prior.q,
            "alpha": _encode(prior.alpha),
            "mean": np.asarray(prior.mean).tolist(),
            "factors": np.asarray(prior.factors).tolist(),
            "standardized": prior.standardized,
            "beta": _encode(posterior._beta_given),
            "method": posterior.method,
            "notes": posterior.notes,
            "stats": list(posterior._stats),
            "unit_variance": posterior._unit_variance,
        }
    )
    arrays = {name: getattr(posterior, name) for name in _DRAWS} | posterior._stats
    tree = xr.DataTree.from_dict(groups(posterior, [printable(name) for name in posterior.names]))
    tree["posterior"].attrs = {
        "bayesreg_format": FORMAT,
        "bayesreg_model": description,
        "bayesreg_sha256": _checksum(description, arrays),
    }
    # The view is released here: left to a traceback, it would outlive its buffer, which then complains.
    with tree.to_netcdf(engine="h5netcdf") as content:
        _replace_whole(Path(path).expanduser().resolve(), content, _SEAL + hashlib.sha256(content).digest())


def _replace_whole(target: Path, *parts: Any) -> None:
    """At every moment the target is the whole old file or the whole new one."""
    draft = target.with_name(f".bayesreg-{uuid.uuid4().hex}.tmp")
    try:
        # A rename would replace these too, though the user could not write to them.
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise PermissionError(errno.EACCES, "it is write-protected, or not a regular file")
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise type(error)(error.errno, f"cannot save: {error.strerror}", str(target)) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _seal_is_broken(file: BinaryIO) -> bool:
    """Whether the file ends in a digest that its other bytes do not have. Without one, no more is read."""
    length = max(file.seek(0, os.SEEK_END) - _SEAL_LENGTH, 0)
    file.seek(length)
    seal = file.read(_SEAL_LENGTH)
    if not seal.startswith(_SEAL):
        return False
    file.seek(0)
    digest = hashlib.sha256()
    for start in range(0, length, _READ_SIZE):
        digest.update(file.read(min(_READ_SIZE, length - start)))
    return seal != _SEAL + digest.digest()


def _format_of(file: BinaryIO) -> int:
    """0 for another program's netCDF file, all of whose coordinates xarray would read on opening it."""
    with h5py.File(file, "r") as root:
        return int(np.squeeze(root.get("posterior", root).attrs.get("bayesreg_format", 0)))


def load(path: str | os.PathLike[str]) -> Posterior:
    """Read what :meth:`Posterior.save` wrote."""
    from bayesreg.samplers.diagnostics import convergence_diagnostics

    name, damaged = repr(os.fspath(path)), "is damaged, or is not a netCDF file"
    with Path(path).expanduser().open("rb") as file:
        # HDF5 can loop for ever on a damaged file, so the raw bytes are checked before it sees them.
        if _seal_is_broken(file):
            raise ValueError(f"{name} {_ALTERED}")
        try:
            version = _format_of(file)
            if version == FORMAT:
                file.seek(0)
                with xr.open_datatree(file, engine="h5netcdf") as tree:
                    group = tree.children.get("posterior", tree)
                    description = group.attrs["bayesreg_model"]
                    model = json.loads(description)
                    stats = {key: tree["sample_stats"][key].to_numpy() for key in model["stats"]}
                    arrays = {key: group[key].to_numpy() for key in _DRAWS}
                    whole = _checksum(description, arrays | stats) == group.attrs["bayesreg_sha256"]
        except MemoryError:
            raise
        except Exception as error:  # HDF5 reports damage as almost any type.
            raise ValueError(f"{name} {damaged}: {error}") from error
    if version > FORMAT:
        raise ValueError(f"{name} has format {version}, and this bayesreg reads up to {FORMAT}: upgrade it")
    if version < 1:
        raise ValueError(f"{name} was not saved by bayesreg: open it with ArviZ or xarray")
    if not whole:
        raise ValueError(f"{name} {_ALTERED}")
    coef, *scalars = arrays.values()
    return Posterior(
        Columns(coef.shape[-1], model["names"] and tuple(model["names"])),
        prior_of(
            model["q"],
            _decode(model["alpha"]),
            mean=model["mean"],
            factors=model["factors"],
            standardized=model.get("standardized", False),
        ),
        **arrays,
        method=model["method"],
        notes=tuple(model["notes"]),
        _beta_given=_decode(model["beta"]),
        _stats=stats,
        _convergence=convergence_diagnostics(coef, np.dstack(scalars)),
        _source=_NO_ROWS,
        _unit_variance=model.get("unit_variance", 1.0),
    )
