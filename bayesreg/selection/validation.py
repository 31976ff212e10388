"""Cross-validation along λ: exact leave-one-out for ridge, and K folds of merged summaries for the rest."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.threads import parallel_map, slices
from bayesreg.data.features import Matrix, is_sparse
from bayesreg.data.rows import Rows
from bayesreg.data.summary import Summary
from bayesreg.priors.base import Prior
from bayesreg.problem.standard_form import Coordinates, Problem
from bayesreg.selection.folds import Split

_EXTENSIONS = 4


class Curve(NamedTuple):
    """A score at each λ, and its standard error if it has one."""

    lams: Array
    scores: Array
    errors: Any


class _Projected(NamedTuple):
    """Centred rows: along the left singular vectors, on the flat block's noise, and times least squares."""

    left: Array
    on_flat: Array
    fit: Array


def _projector(
    X: Matrix, coordinates: Coordinates, basis: Array, least_squares: Array
) -> Callable[[slice], _Projected]:
    if is_sparse(X):
        # (x − x̄)·M = x·M − x̄·M, so only the entries that are stored cost anything.
        maps = (*coordinates.directions(basis), least_squares)
        shifts = [coordinates.x_mean @ matrix for matrix in maps]
        return lambda part: _Projected(
            *(X[part] @ matrix - shift for matrix, shift in zip(maps, shifts, strict=True))
        )

    def project(part: slice) -> _Projected:
        centred = X[part] - coordinates.x_mean
        on_coef, on_flat = coordinates.loadings(centred)
        return _Projected(on_coef @ basis, on_flat, centred @ least_squares)

    return project


def leave_one_out(rows: Rows, problem: Problem, coordinates: Coordinates, lams: Array) -> Curve:
    """Leaving out a whole row, with any copies, divides its residual by 1 − leverage."""
    rows = rows.without_copies() if problem.copies else rows
    spectrum, weights = problem.spectrum, rows.total_weights
    squares = spectrum.values[:, None] ** 2
    removed = lams / (squares + lams)
    least_squares = coordinates.coefficients(spectrum.ridge(np.zeros(1))[0])

    project = _projector(rows.X, coordinates, spectrum.right / spectrum.values, least_squares)

    def sums(part: slice) -> Array:
        weight = weights[part, None]
        left, on_flat, fit = project(part)
        # Both terms start from least squares, where they vanish for a row that is fitted exactly.
        slack = 1 - weight * ((left**2).sum(1) + (on_flat**2).sum(1) + 1 / coordinates.n)[:, None]
        residual = (rows.y[part] - coordinates.y_mean - fit)[:, None]
        free = slack > 1e-9
        with np.errstate(divide="ignore", invalid="ignore"):
            errors = (residual * free + left * spectrum.projections @ removed) / (
                slack * free + weight * (left**2 @ removed)
            )
        if not np.isfinite(errors).all():
            raise ValueError("leaving out one row leaves a coefficient with a flat prior undetermined")
        return np.array([weight[:, 0] @ errors**2, weight[:, 0] @ errors**4])

    size = 2**20 // (rows.X.shape[1] + len(lams))
    first, second = sum(parallel_map(sums, slices(len(rows), size))) / weights.sum()
    effective_rows = weights.sum() ** 2 / (weights @ weights)
    return Curve(lams, first, np.sqrt(np.maximum(second - first**2, 0) / effective_rows))


def k_fold(
    splits: list[Split],
    standard_form: Callable[[Summary], tuple[Problem, Coordinates]],
    prior: Prior,
    beta: float,
) -> Callable[[Array], Curve]:
    """Each training set is standardised on its own, and has the same prior, so the same λ."""
    shares = np.array([split.test.weight for split in splits])
    shares /= shares.sum()
    light = len(splits[0].test.x_mean) < 50 and prior.update_flops < 1e4

    # Ten folds are worth keeping for a second grid; one for each row could fill the memory.
    @lru_cache(maxsize=10)
    def training(k: int) -> tuple[Problem, Coordinates]:
        others = splits[k].training()
        if others is None:
            raise ValueError(f"split {k} has no complete row with any weight to train on")
        try:
            return standard_form(others)
        except ValueError as error:
            raise ValueError(f"with one fold of the rows held out, {error}") from None

    def held_out_error(lams: Array, k: int) -> Array:
        (problem, coordinates), test = training(k), splits[k].test
        coef = coordinates.coefficients(prior.solve(problem, lams, beta).coef)
        bias = test.y_mean - coordinates.y_mean - coef @ (test.x_mean - coordinates.x_mean)
        return test.centred.rss(coef) / test.weight + bias**2

    def validate(lams: Array) -> Curve:
        errors = np.array(parallel_map(partial(held_out_error, lams), range(len(splits)), light=light))
        mean = shares @ errors
        return Curve(lams, mean, np.sqrt(shares @ (errors - mean) ** 2 / max(len(splits) - 1, 1)))

    return validate


def extended(validate: Callable[[Array], Curve], lams: Array) -> Curve:
    """The curve on `lams`, and on smaller ones while the error is least at the end and still falling."""
    curve = validate(lams)
    for _ in range(_EXTENSIONS):
        if np.argmin(curve.scores) < len(curve.lams) - 1 or curve.scores[-1] > 0.999 * curve.scores[-10]:
            break
        more = validate(curve.lams[-1] * lams[1:] / lams[0])
        curve = Curve(*(np.concatenate(pair) for pair in zip(curve, more, strict=True)))
    return curve
