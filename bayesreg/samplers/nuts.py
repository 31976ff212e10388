"""NUTS by PyMC and nutpie, on the summary and in whitened coordinates.

Expectation propagation gives a Gaussian stand-in for the prior. In the basis that makes both it and the
likelihood diagonal, the approximate posterior is known for any α and β, so the sampler's variables are
standardised by it. It then sees a nearly standard normal, with no funnel between the sds and θ.
"""

import math
import threading
from functools import lru_cache
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt

from bayesreg.arrays import Array
from bayesreg.hyperpriors import Belief, Beliefs
from bayesreg.limits import require_fits
from bayesreg.priors import log_sd_per_scale
from bayesreg.problem import Problem
from bayesreg.samplers.draws import Draws
from bayesreg.selection.gaussian import gaussian_peak
from bayesreg.selection.peak import climb
from bayesreg.spectrum import decompose
from bayesreg.threads import serial_blas, worker_count

_STATS = {
    "diverging": "diverging",
    "energy": "energy",
    "depth": "tree_depth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "mean_tree_accept": "acceptance_rate",
}
_compiling = threading.Lock()


def _log_sd(name: str, free: bool) -> tuple[Any, Any]:
    """A log sd as its offset from the peak, and its log density."""
    if not free:
        return 0.0, 0.0
    width, peak, slope, shape, gamma = (pm.Data(f"{name}_{part}", 1.0) for part in ("width", *_BELIEF))
    offset = width * pm.Flat(name)
    z = slope * (peak + offset)
    return offset, shape * z - gamma * pt.exp(gamma * z) - (1 - gamma) * pt.softplus(z)


_BELIEF = ("peak", "slope", "shape", "gamma")


def _belief_data(name: str, belief: Belief, peak: float, width: float) -> dict[str, float]:
    values = (width, peak - belief.location, belief.slope, belief.shape, belief.gamma)
    return {f"{name}_{part}": value for part, value in zip(("width", *_BELIEF), values, strict=True)}


def _whitened(data: dict[str, Any], z: Any, prior_sd: Any, noise_sd: Any) -> tuple[Any, Any, Any]:
    """The rotated coefficients, the misfit in noise sds, and the precision. For arrays or tensors.

    Both sds are relative to their values at the peak.
    """
    gain = data["values"] / noise_sd
    precision = gain**2 + prior_sd**-2
    spread = z / precision**0.5 + data["shifts"] / prior_sd / precision
    projections = data["projections"] / noise_sd
    # Written so, the misfit has no cancellation, however small the noise.
    misfit = projections / (prior_sd**2 * precision) - gain * spread
    return gain * projections / precision + spread, misfit, precision


@lru_cache(maxsize=32)
def _compiled(p: int, q_or_any: float | None, prior_free: bool, noise_free: bool) -> Any:
    """Everything else is data, so a model of the same width reuses this."""
    with pm.Model(model=None) as model:
        data = {name: pm.Data(name, np.ones(p), shape=(p,)) for name in ("values", "projections", "shifts")}
        prior, prior_density = _log_sd("prior", prior_free)
        noise, noise_density = _log_sd("noise", noise_free)
        prior_sd, noise_sd = (
            pt.exp(x) if free else 1.0 for x, free in ((prior, prior_free), (noise, noise_free))
        )
        rotated, misfit, precision = _whitened(data, pm.Flat("z", shape=p), prior_sd, noise_sd)
        if q_or_any == 2:
            penalty = (rotated**2).sum() / (2 * prior_sd**2)
        else:
            size = pt.abs(pm.Data("basis", np.eye(p), shape=(p, p)) @ rotated)
            penalty = (
                size.sum() / prior_sd if q_or_any == 1 else ((size / prior_sd) ** pm.Data("q", 1.5)).sum()
            )
        density = prior_density + noise_density - (misfit**2).sum() / 2 - penalty - p * prior
        if prior_free or noise_free:
            density -= pt.log(precision).sum() / 2
        if noise_free:
            density -= pm.Data("dof", 1.0) * noise + pm.Data("residual", 1.0) / (2 * noise_sd**2)
        pm.Potential("posterior", density)
    return nutpie.compile_pymc_model(model, backend="numba")


class Nuts:
    extends = False

    @serial_blas
    def __init__(self, problem: Problem, q: float, beliefs: Beliefs, chains: int, rng: np.random.Generator):
        require_fits("The whitening matrix for NUTS", (problem.p, problem.p), "Use method='gibbs'")
        self._chains, self._rng, self._p = chains, rng, problem.p
        if problem.p == 0:
            # Everything is integrated out, and NUTS needs a variable: give it one that touches nothing.
            problem, q = Problem(np.zeros((1, 1)), np.zeros(1), problem.total, None, problem.dof), 2.0
        p = problem.p
        fit = climb(problem, q, beliefs, gaussian_peak(problem, beliefs), tolerance=1e-2)
        self._peak = np.array(fit.peak[:2])
        prior_sd, noise_sd = np.exp(self._peak)
        spread = fit.sites.precision**-0.5
        spectrum = decompose(problem.scaled(spread))
        right, missing = spectrum.right, p - len(spectrum.values)
        if missing:
            right = np.hstack([right, np.linalg.qr(right, mode="complete")[0][:, p - missing :]])
        basis = right * spread[:, None]
        self._basis = basis * prior_sd
        self._data: dict[str, Any] = {
            "values": np.pad(spectrum.values * prior_sd / noise_sd, (0, missing)),
            "projections": np.pad(spectrum.projections / noise_sd, (0, missing)),
            "shifts": fit.sites.shift @ basis,
        }
        if q != 2:
            self._data["basis"] = basis * math.exp(log_sd_per_scale(q))
        if q not in (1, 2):
            self._data["q"] = q
        if beliefs.noise.free:
            self._data |= {"dof": problem.dof, "residual": spectrum.residual / noise_sd**2}
        counts = fit.effective_parameters, max(problem.dof - fit.effective_parameters, 0)
        self._widths = {}
        for name, belief, peak, count in zip(("prior", "noise"), beliefs, self._peak, counts, strict=True):
            if belief.free:
                self._widths[name] = (2 * count + belief.slope**2 * belief.shape) ** -0.5
                self._data |= _belief_data(name, belief, peak, self._widths[name])
        with _compiling:
            compiled = _compiled(p, q if q in (1, 2) else None, beliefs.prior.free, beliefs.noise.free)
        self._model = compiled.with_data(**self._data)
        self._hard = q < 1 or q > 2 or problem.wide
        self.work = 5e5 + 400.0 * p * p

    @serial_blas
    def run(self, draws: int, progress: bool | None) -> Draws:
        tune = 500 if self._hard else 200 if self._widths else 100
        trace = nutpie.sample(
            self._model,
            draws=draws,
            tune=tune,
            chains=self._chains,
            cores=min(self._chains, worker_count()),
            seed=int(self._rng.integers(1, 2**63)),
            target_accept=0.9 if self._hard else 0.8,
            maxdepth=10,
            progress_bar=progress is not False,
            return_raw_trace=True,
        )
        values, stats = trace.get_arrow_trace()
        offsets = np.zeros((self._chains, draws, 2))
        for i, name in enumerate(("prior", "noise")):
            if name in self._widths:
                offsets[..., i] = self._widths[name] * _last(values, name, draws)
        z = _last(values, "z", draws).reshape(self._chains, draws, -1)
        sds = np.exp(offsets) if self._widths else np.ones(2)
        coef = _whitened(self._data, z, sds[..., :1], sds[..., 1:])[0] @ self._basis.T
        named = {ours: _last(stats, theirs, draws) for theirs, ours in _STATS.items()}
        return Draws(coef[..., : self._p], self._peak + offsets, named)


def _last(batches: list[Any], name: str, draws: int) -> Array:
    """The draws after tuning, from nutpie's Arrow table for each chain."""
    import pyarrow

    columns = [pyarrow.array(batch.column(name))[-draws:] for batch in batches]
    flat = [column.flatten() if hasattr(column, "flatten") else column for column in columns]
    return np.array([column.to_numpy(zero_copy_only=False) for column in flat])
