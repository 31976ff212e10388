"""Fitting α and β, by evidence or by cross-validation."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from types import MappingProxyType
from typing import NamedTuple, NoReturn

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.errors import warn_unconverged
from bayesreg._util.text import listing
from bayesreg._util.threads import serial_blas
from bayesreg.approximate.modes import fit_by_evidence
from bayesreg.approximate.peak import Fit, evidence_along
from bayesreg.data.source import Source, rows_of
from bayesreg.data.summary import Summary
from bayesreg.priors.base import Prior
from bayesreg.problem.beliefs import Precision, Strength
from bayesreg.problem.standard_form import Coordinates, Problem
from bayesreg.selection.folds import Folds, splits_of
from bayesreg.selection.medians import posterior_medians
from bayesreg.selection.validation import Curve, extended, k_fold, leave_one_out

_SEVERAL_PEAKS = "The evidence has several peaks, so the MAP may lie far from the posterior."
_MIXED_UNITS = " Columns in very different units do this: consider standardize=True."
_RUNAWAY = {
    "alpha": "The evidence has no finite maximum: y looks like pure noise. The default hyperprior set alpha.",
    "beta": "The evidence has no finite maximum: the noise could be zero. The default hyperprior set beta.",
}


class Choice(NamedTuple):
    """The fitted α and β. The curve of scores can cost more than the fit, so it is drawn only on demand.

    `shape` holds any other arguments of the prior that were fitted.
    """

    by: str
    alpha: float
    beta: float
    effective_parameters: float
    notes: tuple[str, ...]
    draw_curve: Callable[[], Curve]
    shape: Mapping[str, float] = MappingProxyType({})


def perfect_fit_notes(problem: Problem, beta: Precision) -> tuple[str, ...]:
    if beta is not None or not problem.perfect_fit:
        return ()
    return ("The fit is perfect, so the noise sd is the rounding error of y.",)


def _fitted_note(by: str, alpha: Precision, beta: Precision, used: float) -> str:
    unknown = [name for name, value in (("alpha", alpha), ("beta", beta)) if not isinstance(value, float)]
    return f"Fitted {' and '.join(unknown)} by {by}: {used:,.1f} effective parameters."


@serial_blas
def _evidence_curve(problem: Problem, prior: Prior, fit: Fit, lam: float, along_alpha: bool) -> Curve:
    """Through the maximum, over three decades of λ each way, moving α if it is unknown and else β."""
    steps = np.linspace(1, -1, 41)
    log_ratios = math.log(1e3) * steps * (0.4 + 0.6 * np.abs(steps))
    direction = [-1 / prior.strength.power, 0] if along_alpha else [0, 0.5]
    points = fit.peak[:2] + np.outer(log_ratios, direction)
    scores = evidence_along(problem, prior, fit.sites, points)
    known = np.isfinite(scores)
    return Curve(lam * np.exp(log_ratios[known]), scores[known], None)


def _no_curve() -> NoReturn:
    raise ValueError(
        "these values are posterior medians, so there is no curve along λ: sample().alpha has alpha's draws"
    )


def _by_sampling(problem: Problem, prior: Prior, beta: Precision) -> Choice:
    safe = problem.for_inference
    medians = posterior_medians(safe, prior, prior.beliefs(safe, beta))
    given = {"alpha": prior.alpha, "beta": beta} | prior.shape
    unknown = [name for name, value in given.items() if not isinstance(value, float)]
    used = medians.effective_parameters + problem.flat
    note = (
        f"Fitted {listing(unknown)} by the posterior median of a Gibbs run with a fixed seed: "
        f"{used:,.1f} effective parameters."
    )
    alpha = prior.alpha
    if not isinstance(alpha, float):
        alpha = prior.strength.checked_alpha(medians.log_scale) if problem.p else 0.0
    return Choice(
        by="sampling",
        alpha=alpha,
        beta=beta if isinstance(beta, float) else float(Strength().alpha(medians.log_noise_sd)),
        effective_parameters=used,
        notes=(note, *perfect_fit_notes(problem, beta)),
        draw_curve=_no_curve,
        shape=medians.scalars,
    )


@serial_blas
def by_evidence(problem: Problem, prior: Prior, beta: Precision) -> Choice:
    if not (prior.has_density and prior.has_mode):
        # Expectation propagation does not settle on a prior with a spike or a pole.
        return _by_sampling(problem, prior, beta)
    alpha = prior.alpha
    safe = problem.for_inference
    beliefs = prior.beliefs(safe, beta)
    fit, several = fit_by_evidence(safe, prior, beliefs)
    if not fit.distance < 0.1:
        warn_unconverged(
            f"the search for alpha and beta stopped {fit.distance:.1f} posterior sds from the maximum of the "
            "evidence. Use fit_prior(by='cv'), or sample(), which needs no such search."
        )
    used = fit.effective_parameters + problem.flat
    notes = [_fitted_note("evidence", alpha, beta, used)]
    if fit.peak.runaway:
        notes.append(_RUNAWAY[fit.peak.runaway])
    if several:
        notes.append(_SEVERAL_PEAKS if problem.standardized else _SEVERAL_PEAKS + _MIXED_UNITS)
    notes += perfect_fit_notes(problem, beta)
    if not isinstance(alpha, float):
        alpha = prior.strength.checked_alpha(fit.peak.prior) if problem.p else 0.0
    if not isinstance(beta, float):
        beta = float(Strength().alpha(fit.peak.noise))
    curve = partial(_evidence_curve, safe, prior, fit, alpha / beta, beliefs.prior.free)
    return Choice(
        by="evidence", alpha=alpha, beta=beta, effective_parameters=used, notes=tuple(notes), draw_curve=curve
    )


def held_beta(problem: Problem, prior: Prior, beta: Precision) -> float:
    """The β at which α = λβ moves along a path: given, or else by evidence if the MAP depends on it."""
    if isinstance(beta, float):
        return beta
    return 1.0 if prior.is_homogeneous else by_evidence(problem, prior, beta).beta


def _past_plateau(
    problem: Problem, prior: Prior, beta: float, validate: Callable[[Array], Curve], curve: Curve
) -> Curve:
    """If the curve ends level while least squares has more to find than noise, carry it on to least squares.

    That happens when y follows a small difference between columns.
    """
    spare = problem.dof - problem.p
    if (
        prior.is_gaussian
        or not prior.is_homogeneous
        or spare < 1
        or curve.scores[-1] > curve.scores.min() + curve.errors[-1]
    ):
        return curve
    variance = max(problem.residual / spare, 1e-20 * problem.total)
    left = problem.rss(prior.solve(problem, curve.lams[-1:], beta).coef[0]) - problem.residual
    # Noise alone leaves at most a χ² on p degrees of freedom.
    by_chance = variance * (problem.p + 4 * math.sqrt(2 * problem.p))
    if left <= by_chance:
        return curve
    # The MAP's RSS is above that of least squares by at most λ times the penalty on least squares.
    penalty = np.sum(np.abs(problem.spectrum.ridge(np.zeros(1))) ** prior.strength.power)
    if curve.lams[-1] * penalty <= by_chance:
        return curve
    more = validate(np.geomspace(curve.lams[-1], variance / penalty, 51)[1:])
    return Curve(*(np.concatenate(pair) for pair in zip(curve, more, strict=True)))


def _smallest_lam_note(problem: Problem, coef: Array) -> str:
    least = problem.spectrum.residual
    as_least_squares = problem.rss(coef) - least <= max(least / max(problem.dof, 1), 1e-12 * problem.total)
    if as_least_squares and coef[problem.squares > 0].all():
        return "The error is least at the smallest λ tried: the data need no penalty."
    return "The error is least at the smallest λ tried, so a smaller one may do as well."


@serial_blas
def by_validation(
    source: Source,
    standard_form: Callable[[Summary], tuple[Problem, Coordinates]],
    prior: Prior,
    beta: Precision,
    folds: Folds | None,
    rule: str = "min",
) -> Choice:
    if not prior.has_mode:
        raise ValueError(f"cross-validation scores the MAP, and {prior} has none: use fit_prior()")
    if not prior.has_density:
        raise ValueError(
            f"cross-validation chooses λ alone, which does not set how many features {prior} keeps: "
            "use fit_prior()"
        )
    alpha = prior.alpha
    leave_out_one = prior.is_gaussian and folds is None
    rows = rows_of(source, "Cross-validation", verify=leave_out_one)
    problem, coordinates = standard_form(source.summary)
    if problem.p == 0:
        raise ValueError(
            "every coefficient has a flat prior or is held, so cross-validation has no λ to choose"
        )
    if np.count_nonzero(rows.total_weights) < 3:
        raise ValueError("cross-validation needs at least 3 rows")
    # This refuses data that cannot fix a scale, such as a constant y.
    prior.beliefs(problem, beta)
    if not prior.is_homogeneous and isinstance(alpha, float):
        raise ValueError(
            f"under {prior}, cross-validation chooses alpha at a fixed beta: leave alpha unknown"
        )
    held = held_beta(problem, prior, beta)
    validate: Callable[[Array], Curve]
    if leave_out_one:
        validate, name = partial(leave_one_out, rows, problem, coordinates), "leave-one-out cross-validation"
    else:
        splits = splits_of(source, 10 if folds is None else folds)
        if rule == "1se" and len(splits) < 2:
            raise ValueError("rule='1se' needs at least 2 splits, to estimate the standard error")
        validate, name = k_fold(splits, standard_form, prior, held), f"{len(splits)}-fold cross-validation"
    curve = _past_plateau(problem, prior, held, validate, extended(validate, prior.default_lams(problem)))
    best = int(np.argmin(curve.scores))
    chosen = best
    if rule == "1se":
        # The strongest penalty whose error is within one standard error of the least.
        chosen = int(np.argmax(curve.scores <= curve.scores[best] + curve.errors[best]))
        name += " and the one-standard-error rule"
    lam = float(curve.lams[chosen])
    coef = prior.solve(problem, np.array([lam]), held).coef[0]
    used = prior.effective_parameters(problem, lam, held, coef)
    if not (prior.is_homogeneous or isinstance(beta, float)):
        name += ", with beta by evidence"
        beta = held
    notes = [_fitted_note(name, alpha, beta, used + problem.flat)]
    if best == 0 and (prior.is_homogeneous or used < 0.5):
        notes.append("The error is least at the largest λ tried: no feature helps to predict y.")
    elif best == 0:
        # Heavy tails let large coefficients escape even there.
        notes.append("The error is least at the largest λ tried, so a larger one may do as well.")
    elif chosen == len(curve.lams) - 1:
        notes.append(_smallest_lam_note(problem, coef))
    if isinstance(alpha, float):
        beta = alpha / lam
    elif not isinstance(beta, float):
        # A fit that uses up the rows says nothing about the noise, but the held-out error still bounds it.
        spare = problem.dof - problem.discounted_copies - used
        variance = (
            problem.rss(coef) / spare
            if spare >= 1
            else curve.scores[best] * source.summary.weight / source.summary.n
        )
        beta = float(1 / max(variance, problem.y_rounding**2))
    alpha = alpha if isinstance(alpha, float) else lam * beta
    return Choice(
        by="cv",
        alpha=alpha,
        beta=beta,
        effective_parameters=used + problem.flat,
        notes=tuple(notes),
        draw_curve=partial(Curve, *curve),
    )
