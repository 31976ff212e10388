"""The facade: one model, and every question that can be put to it."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bayesreg._util.arrays import Array, Seed, frozen
from bayesreg._util.errors import tail_mass, whole
from bayesreg._util.text import Report, Reportable, listing
from bayesreg._util.threads import serial_blas
from bayesreg.data.features import Reading, TableLike
from bayesreg.data.rows import Rows
from bayesreg.data.source import Absence, Source, extended, read, rows_of
from bayesreg.data.summary import Factor, Summary, require_square_fits
from bayesreg.interop.equivalents import Equivalents, require_equivalent
from bayesreg.priors.base import Prior
from bayesreg.problem.beliefs import Beliefs, Precision, checked_precision
from bayesreg.problem.standard_form import Coordinates, Problem, column_scales, standard_form
from bayesreg.results.comparison import Comparison
from bayesreg.results.evidence import Evidence
from bayesreg.results.exact import Exact, exact_posterior
from bayesreg.results.notes import data_notes, statement
from bayesreg.results.point import MAP, Path
from bayesreg.results.posterior import Posterior
from bayesreg.results.prior_draws import JointPrior
from bayesreg.results.sampling import Request, sampled_posterior
from bayesreg.results.search import Search
from bayesreg.results.simulation import Simulator
from bayesreg.selection.folds import Folds
from bayesreg.selection.search import Choice, by_evidence, by_validation, held_beta, perfect_fit_notes
from bayesreg.solvers.lq import checked_lams

if TYPE_CHECKING:
    import pymc as pm

_SAME: Any = object()


class Model(Reportable):
    """``y ~ Normal(intercept + X·coef, 1/beta)`` with ``prior`` on the coefficients. It never changes.

    ``beta`` is a number, a :class:`Gamma`, or None for the default hyperprior. The intercept has a flat
    prior.

    ``standardize`` puts the prior on the coefficients of columns divided by their population sd; results
    stay in the units of the data. By default it does so where α is left to the default hyperprior, or was
    fitted that way.

    ``weights`` are relative precisions: a row has noise variance 1/(β·weight). ``counts`` are frequencies:
    count k is k copies of the row.

    A text or categorical column of a frame becomes indicators, and one of row labels, such as ``rownames``,
    is left out. ``missing="drop"`` leaves out rows with a gap, and predicts NaN for new ones. Where the gaps
    in categories would cost most of the rows, they become the level ``(missing)``.
    """

    prior: Prior
    #: ``prior``, with any ``mean`` or ``factors`` by name put in the order of ``names``. Results carry this.
    positional_prior: Prior
    beta: Precision
    intercept: bool
    search: Search | None
    _source: Source
    # Only with a `search`: the model that it began from, and its rule.
    _unfitted: Model
    _rule: str
    _standardize: bool | None

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        prior: Prior,
        beta: Precision = None,
        *,
        intercept: bool = True,
        standardize: bool | None = None,
        weights: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        missing: str = "raise",
    ) -> None:
        if not isinstance(intercept, bool | np.bool_):
            raise TypeError(f"intercept must be True or False, not {intercept!r:.40}")
        vars(self).update(intercept=bool(intercept), _standardize=_checked_standardize(standardize))
        self._set(prior, beta, read(X, y, weights, counts, Reading(self.intercept, _drops(missing))), None)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: TableLike,
        prior: Prior,
        beta: Precision = None,
        *,
        standardize: bool | None = None,
        weights: ArrayLike | str | None = None,
        counts: ArrayLike | str | None = None,
        missing: str = "raise",
        context: Mapping[str, object] | None = None,
    ) -> Model:
        """The model that a formula such as ``"np.log(price) ~ bs(area, df=5) + region"`` makes of a frame.

        ``weights`` and ``counts`` may name a column. The formula may use the caller's variables and
        functions, or else those in ``context``. ``predict`` and ``update`` then take raw frames.
        """
        from bayesreg.data.formula_fit import read_formula

        if context is None:
            caller = sys._getframe(1)
            context = {**caller.f_globals, **caller.f_locals}
        source = read_formula(formula, data, weights, counts, _drops(missing), context)
        model = object.__new__(cls)
        vars(model).update(intercept=source.reading.intercept, _standardize=_checked_standardize(standardize))
        return model._set(prior, beta, source, None)

    def _set(self, prior: Prior, beta: Precision, source: Source, search: Search | None) -> Model:
        if not isinstance(prior, Prior):
            raise TypeError(f"prior must be such as bayesreg.Laplace() or Gaussian(1.0), not {prior!r:.60}")
        if source.reading.drop:
            source = source._replace(columns=replace(source.columns, skips_gaps=True))
        beta = checked_precision("beta", beta)
        positional = prior.for_columns(source.columns)
        vars(self).update(prior=prior, positional_prior=positional, beta=beta, search=search, _source=source)
        if self.alpha and self.lam in (0, np.inf):
            raise ValueError(f"lam = alpha/beta = {self.alpha:g}/{beta:g} is beyond the range of a float")
        return self

    def _with(self, prior: Prior, beta: Precision, source: Source, search: Search | None = None) -> Model:
        model = object.__new__(type(self))
        vars(model).update(intercept=self.intercept, _standardize=self._standardize)
        return model._set(prior, beta, source, search)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a Model cannot be changed: make a new one with replace() or update()")

    @property
    def alpha(self) -> Precision:
        """The prior's strength."""
        return self.prior.alpha

    @property
    def standardize(self) -> bool:
        """Whether the prior is on columns divided by their sd."""
        if self._standardize is None:
            return self.alpha is None or self.prior.standardized
        return self._standardize

    @property
    def lam(self) -> float | None:
        """The penalty λ = α/β, or None while either is unknown."""
        if isinstance(self.alpha, float) and isinstance(self.beta, float):
            return self.alpha / self.beta
        return None

    @property
    def names(self) -> tuple[str, ...]:
        """The features, in the order of the coefficients."""
        return self._source.columns.names

    @property
    def n(self) -> float:
        """The number of observations: of rows with a positive weight, each as often as its count."""
        return self._summary.n

    @property
    def notes(self) -> tuple[str, ...]:
        """What there is to say about the data, and about α and β if :meth:`fit_prior` chose them."""
        return self._data_notes + (self.search.notes if self.search else ())

    @cached_property
    def _data_notes(self) -> tuple[str, ...]:
        return data_notes(self._source, self.intercept, self._discounted_copies)

    @cached_property
    def _discounted_copies(self) -> float:
        """They matter only where β is learnt."""
        if isinstance(self.beta, float) or not self._summary.copies:
            return 0.0
        return self._standard[0].discounted_copies

    @property
    def _unit_variance(self) -> float:
        """β times the mean noise variance of the fitted rows."""
        # Discounted copies act as weights, so a distinct row weighs n/distinct times as much on average.
        return self._summary.tally.inverse_weights / self.n * (1 - self._discounted_copies / self.n)

    @cached_property
    def scales(self) -> Array:
        """What each column is divided by before the prior applies: its sd with ``standardize``, else 1.

        The indicators of a category share the root of the sum of their variances.
        """
        if not self.standardize:
            return frozen(np.ones(len(self.names)))
        return frozen(column_scales(self._summary, self._source.columns))

    @property
    def held(self) -> Array:
        """Which coefficients are not fitted: by an infinite factor, or as a flat prior's reference level."""
        return np.isin(np.arange(len(self.names)), self._standard[1].held)

    @property
    def _summary(self) -> Summary:
        return self._source.summary

    def _form(self, summary: Summary, prior: Prior | None = None) -> tuple[Problem, Coordinates]:
        return standard_form(
            summary,
            self._source.columns,
            (prior or self.positional_prior).placement,
            self.intercept,
            self.standardize,
        )

    @cached_property
    def _standard(self) -> tuple[Problem, Coordinates]:
        return self._form(self._summary)

    def _beliefs(self) -> Beliefs:
        return self.prior.beliefs(self._standard[0].for_inference, self.beta)

    @property
    def _factor(self) -> Factor:
        return self._summary.varying if self.intercept else self._summary.uncentred

    def _coefficients(self, coef: ArrayLike) -> Array:
        values = np.asarray(coef, dtype=float)
        if values.shape[-1:] != (len(self.names),):
            raise ValueError(f"coef must have shape (..., {len(self.names)}), not {values.shape}")
        return values

    def rss(self, coef: ArrayLike) -> Array:
        """The residual sum of squares for ``coef`` of shape (..., p), each with its best intercept."""
        return self._factor.rss(self._coefficients(coef))

    def penalty(self, coef: ArrayLike) -> Array:
        """The penalty for ``coef`` of shape (..., p). The MAP minimises ``(rss + lam·penalty) / 2``."""
        prior = (self if self.prior.is_homogeneous else self.fit_prior()).positional_prior
        mean = np.asarray(prior.mean)
        return prior.penalty(mean + (self._coefficients(coef) - mean) * self.scales).sum(axis=-1)

    def normal_equations(self) -> tuple[Array, Array]:
        """XᵀX and Xᵀy, weighted, and centred if there is an intercept."""
        require_square_fits(len(self.names))
        gram = self._factor.table_gram.copy()
        return gram[:-1, :-1], gram[-1, :-1]

    def replace(
        self, *, prior: Prior = _SAME, beta: Precision = _SAME, standardize: bool | None = _SAME
    ) -> Model:
        """What the constructor would give for the same data, with these arguments changed."""
        prior = self.prior if prior is _SAME else prior
        model = self._with(prior, self.beta if beta is _SAME else beta, self._source)
        if standardize is not _SAME:
            vars(model)["_standardize"] = _checked_standardize(standardize)
        return model

    def update(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        weights: ArrayLike | str | None = None,
        counts: ArrayLike | str | None = None,
    ) -> Model:
        """Exactly the model of the rows so far and these. It keeps their summary and none of the rows.

        A model from a formula finds y in the frame X, and any weights or counts that it was given by name.
        """
        if (formula := self._source.columns.formula) is not None:
            y, weights, counts = formula.batch(X, y, weights, counts)
        elif y is None:
            raise TypeError("update() needs y, unless the model came from a formula")
        with serial_blas:
            return self._with(self.prior, self.beta, extended(self._source, X, y, weights, counts))

    def without_rows(self) -> Model:
        """The same model with only the summary of its rows, so that it neither holds nor pickles them."""
        model = copy(self)
        vars(model).pop("_by_evidence", None)
        vars(model).update(_source=self._source._replace(rows=Absence.DROPPED))
        return model

    @property
    def source(self) -> Source:
        """The data as the package holds them. This and ``refit`` serve :func:`rank`."""
        return self._source

    def refit(self, source: Source) -> Model:
        """The same model of other rows. What :meth:`fit_prior` chose is chosen again, from those alone."""
        if self.search is None:
            return self._with(self.prior, self.beta, source)
        by = "cv" if self.search.by == "cv" else "evidence"
        return self._unfitted.refit(source).fit_prior(by, rule=self._rule)

    def rows_for(self, purpose: str) -> Rows:
        """The fitted rows, with their ``X`` and ``y``. If they are gone, the error names this ``purpose``."""
        return rows_of(self._source, purpose)

    def fit_prior(self, by: str = "evidence", *, folds: Folds | None = None, rule: str = "min") -> Model:
        """A model in which α and β are numbers, with the record of the choice in ``search``.

        ``by="cv"`` is exact leave-one-out under a Gaussian prior, and else 10-fold. ``folds`` gives
        another number of folds, a label for each row, a scikit-learn splitter, or a list of (train, test).
        ``rule="1se"`` takes the strongest prior within one standard error of the least error.
        If nothing is unknown, it is this model.

        Under :class:`Horseshoe` and :class:`SpikeSlab` the unknowns, ``inclusion`` among them, are set to
        their posterior medians, from a Gibbs run with a fixed seed.
        """
        if by not in ("evidence", "cv"):
            raise ValueError(f"by must be 'evidence' or 'cv', not {by!r}")
        if by == "evidence" and folds is not None:
            raise ValueError("folds applies only with by='cv'")
        if rule not in ("min", "1se"):
            raise ValueError(f"rule must be 'min' or '1se', not {rule!r:.40}")
        if by == "evidence" and rule != "min":
            raise ValueError("rule applies only with by='cv'")
        if self.lam is not None and None not in self.prior.shape.values():
            return self
        if by == "evidence":
            return self._by_evidence
        self._require_mode()
        return self._fitted(by_validation(self._source, self._form, self.prior, self.beta, folds, rule), rule)

    @cached_property
    def _by_evidence(self) -> Model:
        return self._fitted(by_evidence(self._standard[0], self.prior, self.beta))

    def _fitted(self, choice: Choice, rule: str = "min") -> Model:
        search = Search.of(choice)
        prior = self.prior.replace(alpha=search.alpha, standardized=self.standardize, **choice.shape)
        model = self._with(prior, search.beta, self._source, search)
        vars(model).update(_standard=self._standard, _discounted_copies=self._discounted_copies)
        unfitted = self._with(self.prior, self.beta, self._source._replace(rows=Absence.DROPPED))
        vars(model).update(_unfitted=unfitted, _rule=rule)
        return model

    def _require_mode(self) -> None:
        if not self.prior.has_mode:
            raise ValueError(f"{self.prior} has no MAP, as its density is infinite at its mean: use sample()")

    @serial_blas
    def map(self) -> MAP:
        """The posterior mode, such as ridge or the lasso at λ = α/β. Unknowns are fitted by evidence."""
        self._require_mode()
        model = self.fit_prior()
        alpha, beta = _number(model.alpha), _number(model.beta)
        problem, coordinates = self._standard
        solution = model.prior.solve(problem, np.array([alpha / beta]), beta)
        coef = coordinates.coefficients(solution.coef[0])
        return MAP(
            columns=self._source.columns,
            prior=model.positional_prior,
            coef=coef,
            intercept=float(coordinates.intercept(coef)),
            alpha=alpha,
            beta=beta,
            optimality=float(solution.optimality[0]),
            is_global=solution.is_global,
            notes=model.notes,
        )

    @serial_blas
    def path(self, lams: ArrayLike | None = None) -> Path:
        """The MAP at each positive λ of ``lams``, or at 100 that span the range of the data."""
        self._require_mode()
        not_flat = self.positional_prior.replace(alpha=None) if self.alpha == 0 else None
        problem, coordinates = self._form(self._summary, not_flat)
        grid = self.prior.default_lams(problem) if lams is None else checked_lams(lams)
        held = self.fit_prior() if None in self.prior.shape.values() else self
        solution = held.prior.solve(problem, grid, held_beta(self._standard[0], held.prior, held.beta))
        coef = coordinates.coefficients(solution.coef)
        return Path(
            columns=self._source.columns,
            prior=self.positional_prior,
            lams=grid,
            coef=coef,
            intercept=coordinates.intercept(coef),
            optimality=solution.optimality,
            scales=self.scales,
        )

    def exact(self) -> Exact:
        """The posterior under a Gaussian prior, in closed form and by quadrature over unknown α and β."""
        if not self.prior.is_gaussian and self.alpha != 0:
            raise ValueError(
                f"only a Gaussian prior has a closed-form posterior: for {self.prior}, use sample()"
            )
        problem, coordinates = self._standard
        return exact_posterior(
            columns=self._source.columns,
            prior=self.positional_prior,
            problem=problem,
            coordinates=coordinates,
            beliefs=self._beliefs(),
            beta=self.beta,
            notes=(*self.notes, *perfect_fit_notes(problem, self.beta)),
            unit_variance=self._unit_variance,
            scales=self.scales,
        )

    def sample(
        self,
        draws: int | None = None,
        chains: int = 4,
        *,
        method: str = "auto",
        seed: Seed = None,
        progress: bool | None = None,
    ) -> Posterior:
        """Draws from the posterior, integrating over whichever of α and β is unknown.

        ``draws=None`` takes 1,000 for each chain, and doubles that until converged. ``method`` is
        ``"pymc"``, ``"gibbs"`` (for a mixture of normals) or ``"auto"``. By default, ``progress``
        shows only if the work lasts.
        """
        problem, coordinates = self._standard
        return sampled_posterior(
            source=self._source,
            prior=self.positional_prior,
            problem=problem,
            coordinates=coordinates,
            beliefs=self._beliefs(),
            beta=self.beta,
            notes=self._data_notes + perfect_fit_notes(problem, self.beta),
            unit_variance=self._unit_variance,
            scales=self.scales,
            request=Request(draws=draws, chains=chains, method=method, seed=seed, progress=progress),
        )

    def simulate(self, X: ArrayLike | None = None, draws: int = 200, *, seed: Seed = None) -> Array:
        """Prior predictive y, of shape (draws, rows), for ``X`` or else the fitted rows at their own weights.

        Each line has its own draw of α, β and whatever else is unknown. The flat intercept is held where the
        mean row predicts the mean of y. Any other flat prior is an error.
        """
        problem, coordinates = self._standard
        joint = JointPrior(self.positional_prior, self._beliefs(), coordinates, problem.p, self.names)
        rng = np.random.default_rng(seed)
        simulator = Simulator(
            columns=self._source.columns,
            prior=self.positional_prior,
            scales=self.scales,
            unit_variance=self._unit_variance,
            rows_for=self.rows_for,
        )
        return simulator.simulate(
            lambda part: joint.draw(part.stop - part.start, rng), X, whole("draws", draws, 1), None, rng
        )

    def compare(
        self,
        draws: int | None = None,
        chains: int = 4,
        *,
        method: str = "auto",
        seed: Seed = None,
        progress: bool | None = None,
        level: float = 0.95,
    ) -> Comparison:
        """The MAP, if there is one, beside the posterior from :meth:`sample`. Intervals hold ``level``."""
        tail_mass(level)
        posterior = self.sample(draws, chains, method=method, seed=seed, progress=progress)
        mode = self.map() if self.prior.has_mode else None
        return Comparison(map=mode, posterior=posterior, level=level, scales=self.scales)

    def log_evidence(self, seed: Seed = 0) -> Evidence:
        """The log marginal likelihood and its standard error, integrating over unknown α and β."""
        from bayesreg.selection.ladder import log_evidence

        problem, coordinates = self._standard
        if coordinates.flat is not None:
            flat = listing([self.names[j] for j in coordinates.flat.columns])
            raise ValueError(
                f"the flat prior on {flat} is improper, so there is no evidence: compare by loo()"
            )
        evidence = log_evidence(
            problem.for_inference, self.prior, self._beliefs(), np.random.default_rng(seed)
        )
        return Evidence(value=evidence.value + self._log_evidence_offset(), error=evidence.error)

    def _log_evidence_offset(self) -> float:
        """From the density of the weighted, distinct contrasts to that of y as it was given."""
        offset = self._summary.log_weights / 2
        if self.intercept:
            offset -= math.log(self._summary.weight / self.n) / 2
        if copies := self._standard[0].discounted_copies:
            offset += copies / 2 * math.log(self.map().beta / (2 * math.pi))
        return offset

    def to_pymc(self) -> pm.Model:
        """A plain ``pm.Model`` with the same posterior and a variable ``coef``, to read or extend."""
        from bayesreg.interop.pymc_model import plain_model

        data = rows_of(self._source, "to_pymc()") if self._source.has_rows else self._summary
        return plain_model(
            data,
            self._summary,
            self._source.columns,
            self.positional_prior,
            self.beta,
            self._beliefs(),
            coordinates=self._standard[1],
            scales=self.scales,
            intercept=self.intercept,
        )

    def equivalents(self) -> Equivalents:
        """The settings that give this MAP in scikit-learn, glmnet, PyTorch and Keras."""
        require_equivalent(self.positional_prior)
        model = self.fit_prior()
        n = self._summary.weight
        return Equivalents(
            prior=model.positional_prior,
            lam=_number(model.lam),
            n=n,
            y_sd=(self._factor.total / n) ** 0.5,
            intercept=self.intercept,
            standardize=self.standardize,
            categories=any(term.indicators and len(term.columns) > 1 for term in self._source.columns.terms),
        )

    def _report(self) -> Report:
        lines = statement(self.prior, self.beta, intercept=self.intercept, standardize=self.standardize)
        if self.lam is not None:
            lines.append(f"lam = alpha/beta = {self.lam:.6g}")
        title = f"Model of {self.n:,.10g} rows and {len(self.names):,} features: {listing(self.names)}"
        return Report(title, [*lines, *self.notes])


def _drops(missing: str) -> bool:
    if missing not in ("raise", "drop"):
        raise ValueError(f"missing must be 'raise' or 'drop', not {missing!r:.40}")
    return missing == "drop"


def _checked_standardize(value: object) -> bool | None:
    if value is not None and not isinstance(value, bool | np.bool_):
        raise TypeError(f"standardize must be True, False or None, not {value!r:.40}")
    return None if value is None else bool(value)


def _number(given: Precision) -> float:
    """Of a fitted model, in which nothing is unknown."""
    assert isinstance(given, float)
    return given
