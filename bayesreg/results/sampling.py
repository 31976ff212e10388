"""From a request for draws to a `Posterior`, with a warning if it cannot be trusted."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesreg._util.arrays import Array, Seed
from bayesreg._util.errors import warn_unconverged
from bayesreg._util.progress import showing_progress
from bayesreg.data.source import Source
from bayesreg.priors.base import Prior
from bayesreg.problem.beliefs import Belief, Beliefs, Precision
from bayesreg.problem.standard_form import Coordinates, Problem
from bayesreg.results.posterior import Posterior
from bayesreg.results.prior_draws import JointPrior
from bayesreg.results.salvage import what_can_be_trusted
from bayesreg.results.sparsity import sparsity_notes
from bayesreg.samplers.run import choose_method, run_sampler


class Request(NamedTuple):
    """The arguments of `Model.sample`."""

    draws: int | None
    chains: int
    method: str
    seed: Seed
    progress: bool | None


def _precision_draws(drawn: Array, belief: Belief, given: Precision) -> Array:
    """A given number comes back exactly. An unknown α with nothing to act on is a flat prior."""
    if belief.free:
        return drawn.copy()
    return np.full(drawn.shape, given if isinstance(given, float) else 0.0)


def sampled_posterior(
    *,
    source: Source,
    prior: Prior,
    problem: Problem,
    coordinates: Coordinates,
    beliefs: Beliefs,
    beta: Precision,
    notes: tuple[str, ...],
    unit_variance: float,
    scales: Array,
    request: Request,
) -> Posterior:
    """`prior` and `beta` are as the user gave them. `unit_variance` is the mean of 1/weight over the rows."""
    with showing_progress("Preparing to sample", request.progress) as progress:
        method = choose_method(problem, prior, beliefs) if request.method == "auto" else request.method
        run = run_sampler(
            method=method,
            problem=problem.for_inference,
            coordinates=coordinates,
            prior=prior,
            beliefs=beliefs,
            draws=request.draws,
            chains=request.chains,
            seed=request.seed,
            progress=progress,
        )
    posterior = Posterior(
        columns=source.columns,
        prior=prior,
        coef=run.coef,
        intercept=run.intercept,
        alpha=_precision_draws(run.precisions[..., 0], beliefs.prior, prior.alpha),
        beta=_precision_draws(run.precisions[..., 1], beliefs.noise, beta),
        scalars=run.scalars,
        estimates=run.estimates,
        stats=run.stats,
        convergence=run.convergence,
        method=method,
        notes=notes + sparsity_notes(problem.for_inference, prior),
        given_beta=beta,
        unit_variance=unit_variance,
        scales=scales,
        source=source,
        joint_prior=JointPrior(prior, beliefs, coordinates, problem.p, source.columns.names),
    )
    diagnostics = posterior.diagnostics
    if not diagnostics.converged:
        advice = diagnostics.advice(
            automatic_length=request.draws is None,
            could_use_gibbs=method == "pymc" and prior.is_scale_mixture,
            standardized=problem.standardized,
            unknown=[name for name, belief in zip(("alpha", "beta"), beliefs, strict=True) if belief.free],
        )
        # A divergence or a missed peak casts doubt on everything, whatever its own R-hat.
        if not (prior.is_convex or diagnostics.divergences or diagnostics.missed_peak):
            trusted = what_can_be_trusted(posterior)
            posterior = replace(posterior, notes=(*posterior.notes, trusted))
            advice = f"{advice} {trusted}"
        warn_unconverged(advice)
    return posterior
