"""Ranking models of the same data."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.errors import ConvergenceWarning, warn, warn_unconverged
from bayesreg._util.progress import showing_progress
from bayesreg._util.text import listing
from bayesreg.data.copies import fingerprints, most_tracked
from bayesreg.data.rows import Rows
from bayesreg.data.summarise import summarise
from bayesreg.data.summary import merge
from bayesreg.model import Model
from bayesreg.problem.standard_form import standard_form
from bayesreg.samplers.run import fastest_method
from bayesreg.selection.held_out import held_out_density

if TYPE_CHECKING:
    import pandas as pd

_FOLDS = 10


class _Score(NamedTuple):
    """A log density, its Monte Carlo variance, and any terms for one observation of each row."""

    total: float
    sampling_variance: float = 0.0
    pointwise: Array | None = None


def rank(models: Mapping[str, Model], by: str = "cv", *, progress: bool | None = None) -> pd.DataFrame:
    """Named models of the same y, best first: ``score``, ``difference`` from the best, and its ``error``.

    The score is a log density. ``by="cv"`` is that of held-out rows under the posterior, with every model
    refitted on the same 10 folds; it suits any prior, and wide data. ``"loo"`` is :meth:`Posterior.loo`. For
    both, the error is the standard error of the differences row by row. ``"evidence"`` is
    :meth:`Model.log_evidence`, with its Monte Carlo error. The same models always give the same table.
    """
    if by not in ("cv", "loo", "evidence"):
        raise ValueError(f"by must be 'cv', 'loo' or 'evidence', not {by!r:.40}")
    rows = _rows_of_each(models)
    if by == "evidence" and len({model.intercept for model in models.values()}) > 1:
        raise ValueError(
            "the intercept's flat prior is improper, so the evidence cannot compare a model that has one "
            "with a model that has none: use by='cv'"
        )
    folds = _shared_folds(list(rows.values())) if by == "cv" else []
    scores: dict[str, _Score] = {}
    doubts: dict[str, str] = {}
    with showing_progress("Ranking", progress) as shown:
        shown.begin("Ranking", len(models) * max(len(folds), 1))
        for name, model in models.items():
            with _attributed(name, doubts):
                if by == "cv":
                    scores[name] = _cross_validated(model, rows[name], folds, shown.advance)
                else:
                    scores[name] = _by_loo(model) if by == "loo" else _by_evidence(model)
                    shown.advance(1)
    table = _table(scores, next(iter(rows.values())).observations)
    table.attrs["by"] = by
    if by == "cv":
        doubts |= _too_rough(table, scores)
    if doubts:
        warn_unconverged(" ".join(f"For {name!r}, {doubt}" for name, doubt in doubts.items()))
    return table


def _rows_of_each(models: Mapping[str, Model]) -> dict[str, Rows]:
    if not isinstance(models, Mapping):
        raise TypeError(f"rank() takes a dict of models by name, not a {type(models).__name__}")
    if not models:
        raise ValueError("rank() needs at least one model")
    rows = {}
    for name, model in models.items():
        if not isinstance(model, Model):
            raise TypeError(f"rank() fits each Model itself, but {name!r} is a {type(model).__name__}")
        rows[name] = model.rows_for(f"Ranking {name!r}")
    first, *others = rows
    for name in others:
        if cause := _mismatch(rows[first], rows[name]):
            raise ValueError(f"rank() needs the same y in the same rows, but {first!r} and {name!r} {cause}")
    return rows


def _mismatch(one: Rows, other: Rows) -> str | None:
    same_y = np.array_equal(one.y, other.y)
    both_dropped = one.complete is not None and other.complete is not None
    same_gaps = np.array_equal(np.asarray(one.complete), np.asarray(other.complete))
    if not same_gaps and (both_dropped or not same_y):
        return "left out different rows for their gaps: drop the incomplete rows first, for all the models"
    if len(one) != len(other):
        return f"have {len(one):,} and {len(other):,} rows"
    if not same_y:
        return "differ in y, or in the order of its rows"
    if not np.array_equal(one.observations, other.observations):
        return "differ in their counts, or in which rows have no weight"
    return None


@contextmanager
def _attributed(name: str, doubts: dict[str, str]) -> Iterator[None]:
    """Put the model's name to an error, and keep its last doubt about convergence for one warning."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        try:
            yield
        except ValueError as error:
            error.args = (f"cannot rank {name!r}: {error}",)
            raise
    for message, category in {str(one.message): one.category for one in caught}.items():
        if category is ConvergenceWarning:
            doubts[name] = message
        else:
            warn(message, category)


def _shared_folds(tables: Sequence[Rows]) -> list[Array]:
    """The positions in each fold, dealt by a fixed shuffle. Rows that are copies in every model share one.

    Where y takes few values, rows agree by chance. Those are separate observations, unless so few rows
    differ that a fit could learn them by heart.
    """
    used = np.flatnonzero(tables[0].observations)
    hashes = np.column_stack([fingerprints(rows.X, rows.y)[used] for rows in tables])
    _, first, group = np.unique(hashes, axis=0, return_index=True, return_inverse=True)
    y_is_continuous = len(np.unique(tables[0].y[used])) > max(len(first) / 2, _FOLDS)
    could_be_learnt = len(first) > 2 and any(_could_learn(rows, used[first]) for rows in tables)
    units = np.arange(len(used))
    if y_is_continuous or could_be_learnt:
        units = np.argsort(np.argsort(first))[group.ravel()]
    if (count := units.max() + 1) < 3:
        raise ValueError(f"cross-validation needs at least 3 rows, and there are {count}")
    labels = np.random.default_rng(0).permutation(count)[units] % _FOLDS
    return [used[labels == label] for label in range(labels.max() + 1)]


def _could_learn(rows: Rows, distinct: Array) -> bool:
    """Whether these rows are few for the columns, and no two have the same x with a different y."""
    if len(distinct) > most_tracked(rows.X.shape[1]):
        return False
    X = rows.X[distinct]
    y = rows.y[distinct]
    return len(np.unique(fingerprints(X, np.zeros_like(y)))) == len(np.unique(fingerprints(X, y)))


def _cross_validated(model: Model, rows: Rows, folds: list[Array], advance: Callable[[int], None]) -> _Score:
    """The columns' scales, the default hyperpriors and a fitted prior all come from the training rows."""
    summaries = [summarise(rows[fold]) for fold in folds]
    pointwise = np.zeros(len(rows))
    sampling_variance = 0.0
    for k, fold in enumerate(folds):
        summary = merge(*summaries[:k], *summaries[k + 1 :])
        assert summary is not None
        training = rows[np.sort(np.concatenate(folds[:k] + folds[k + 1 :]))]
        try:
            fit = model.refit(model.source._replace(summary=summary, rows=training, dropped=0))
            problem, coordinates = standard_form(
                summary, fit.source.columns, fit.positional_prior.placement, fit.intercept, fit.standardize
            )
        except ValueError as error:
            raise ValueError(f"with one fold of the rows held out, {error}") from None
        held_out = held_out_density(problem, coordinates, fit.prior, fit.beta, rows[fold], seed=k)
        pointwise[fold] = held_out.pointwise
        sampling_variance += held_out.sampling_variance
        advance(1)
    return _Score(float(rows.observations @ pointwise), sampling_variance, pointwise)


def _by_loo(model: Model) -> _Score:
    loo = model.sample(method=fastest_method(model.prior), seed=0, progress=False).loo()
    return _Score(loo.elpd, pointwise=loo.pointwise)


def _by_evidence(model: Model) -> _Score:
    evidence = model.log_evidence()
    return _Score(evidence.value, evidence.error**2)


def _error(score: _Score, best: _Score, counts: Array) -> float:
    """√(n·var d), for the differences d of the n observations. Without those, the Monte Carlo error."""
    if score is best:
        return 0.0
    if score.pointwise is None or best.pointwise is None:
        return math.sqrt(score.sampling_variance + best.sampling_variance)
    differences = score.pointwise - best.pointwise
    n = counts.sum()
    squares = counts @ (differences - counts @ differences / n) ** 2
    return math.sqrt(n * squares / max(n - 1, 1))


def _table(scores: dict[str, _Score], counts: Array) -> pd.DataFrame:
    import pandas as pd

    names = sorted(scores, key=lambda name: -scores[name].total)
    best = scores[names[0]]
    columns = {
        "score": [scores[name].total for name in names],
        "difference": [scores[name].total - best.total for name in names],
        "error": [_error(scores[name], best, counts) for name in names],
    }
    return pd.DataFrame(columns, index=pd.Index(names, name="model", tupleize_cols=False))


def _too_rough(table: pd.DataFrame, scores: dict[str, _Score]) -> dict[str, str]:
    """A doubt about the best model, if sampling noise that `error` does not dwarf could change the winner."""
    best, *others = table.index
    rivals = {}
    for name, difference, error in zip(
        others, table["difference"].iloc[1:], table["error"].iloc[1:], strict=True
    ):
        noise = math.sqrt(scores[name].sampling_variance + scores[best].sampling_variance)
        # Less than 1 in the log density matters to no one.
        if noise > max(1, error / 2, -difference / 3):
            rivals[str(name)] = noise
    if not rivals:
        return {}
    doubt = (
        f"the short refits are too rough to show a lead over {listing(list(rivals))}: sampling alone moves "
        f"the difference by about {max(rivals.values()):.2g}. Treat them as tied."
    )
    return {best: doubt}
