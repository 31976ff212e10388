"""The scikit-learn estimator."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import cached_property
from typing import Any, NamedTuple, Self

import narwhals as nw
import numpy as np
from numpy.typing import ArrayLike

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError("BayesRegressor needs scikit-learn: install bayesreg's 'sklearn' extra") from error

from bayesreg._util.arrays import EPS, Array, Seed
from bayesreg.data.inputs import is_dask, read_numbers, unwrap_arrow
from bayesreg.data.numbers import is_numpy_number, is_pandas
from bayesreg.model import Model
from bayesreg.priors.base import Prior
from bayesreg.priors.lq import Gaussian
from bayesreg.problem.beliefs import ConstantTarget, Precision
from bayesreg.results.exact import Exact
from bayesreg.results.point import MAP
from bayesreg.results.posterior import Posterior
from bayesreg.samplers.run import fastest_method


def _all_whole(sample_weight: Any) -> bool:
    if sample_weight is None:
        return True
    in_memory = sample_weight.compute() if is_dask(sample_weight) else sample_weight
    values = read_numbers(in_memory, "sample_weight")
    return bool(np.all((values == np.round(values)) | np.isnan(values)))


def _with_lone_levels_declared(X: Any) -> Any:
    """`Model` refuses text that never varies, unless it is categorical. In a fold, that is only chance."""
    if not nw.dependencies.is_into_dataframe(X):
        return X
    if is_pandas(X, "DataFrame") and all(map(is_numpy_number, X.dtypes.tolist())):
        return X
    frame = nw.from_native(X, eager_only=True)
    lone = [
        frame.get_column(name).cast(nw.Categorical)
        for name, dtype in frame.schema.items()
        if dtype == nw.String and frame.get_column(name).drop_nulls().n_unique() == 1
    ]
    return frame.with_columns(lone).to_native() if lone else X


class _Readings(NamedTuple):
    """The rows so far, with `sample_weight` read as precisions and, while all of it is whole, as counts.

    Both are kept because a later batch may bring the first fraction. Without weights they are one model.
    """

    as_precisions: Model
    as_counts: Model | None


class _PosteriorMean:
    """What stands for the MAP under a prior that has none. α and β are posterior medians."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior = posterior
        self.read_features = posterior.read_features
        self.coef = posterior.pooled_coef.mean(axis=0)
        self.intercept = float(posterior.intercept.mean())
        self.alpha = float(np.median(posterior.alpha))
        self.beta = float(np.median(posterior.beta))

    def predict(self, X: ArrayLike) -> Array:
        features = self.read_features(X)
        unseen = self.posterior.unseen_effects(features)
        return features.blanked(features.values @ self.coef + self.intercept + unseen.mean)


class _Answers:
    """What a model gives, worked out when first wanted, so that `partial_fit` costs only a merge."""

    def __init__(self, model: Model, seed: Seed) -> None:
        self.model = model
        self._seed = seed

    @cached_property
    def point(self) -> MAP | _PosteriorMean:
        try:
            return self._estimate()
        except ConstantTarget as constant:
            # Imputers and other meta-estimators ask for this. Its noise is its rounding error.
            self.model = self.model.replace(beta=(constant.rounding or EPS) ** -2)
            return self._estimate()

    def _estimate(self) -> MAP | _PosteriorMean:
        if self.model.prior.has_mode:
            return self.model.map()
        return _PosteriorMean(self._draws())

    @cached_property
    def posterior(self) -> Exact | Posterior:
        if self.model.prior.is_gaussian:
            return self.model.exact()
        return self.point.posterior if isinstance(self.point, _PosteriorMean) else self._draws()

    def _draws(self) -> Posterior:
        return self.model.sample(method=fastest_method(self.model.prior), seed=self._seed, progress=False)


class BayesRegressor(RegressorMixin, BaseEstimator):
    """:class:`Model` as a scikit-learn regressor, whose ``coef_`` and predictions are the MAP.

    Under a prior that has no MAP they are the posterior mean, with the Monte Carlo error of its draws.
    ``prior=None`` is ``Gaussian()``. Search over its strength as ``prior__alpha``. Unknown α and β are
    fitted ``by`` ``"evidence"`` or ``"cv"``. ``random_state`` seeds the draws behind ``return_std``.
    As in ``Model``, ``standardize=None`` standardises where α is left to the default hyperprior.
    A frame may have text and categories. ``feature_names_in_`` are then its columns, and ``model_.names``
    go with ``coef_``. ``missing`` is as in ``Model``.
    The fitted estimator keeps the data's summary in ``model_``, and no reference to X.
    """

    def __init__(
        self,
        prior: Prior | None = None,
        beta: Precision = None,
        *,
        intercept: bool = True,
        standardize: bool | None = None,
        missing: str = "raise",
        by: str = "evidence",
        random_state: Seed | np.random.RandomState = 0,
    ) -> None:
        self.prior = prior
        self.beta = beta
        self.intercept = intercept
        self.standardize = standardize
        self.missing = missing
        self.by = by
        self.random_state = random_state

    def set_params(self, **params: Any) -> Self:
        """As usual, except that a change to the prior, which is immutable, makes a new one."""
        changes = {
            key.removeprefix("prior__"): params.pop(key) for key in list(params) if key.startswith("prior__")
        }
        super().set_params(**params)
        if changes:
            self.prior = (self.prior or Gaussian()).replace(**changes)
        return self

    @property
    def penalty(self) -> str | None:
        """``"l1"`` if ``coef_`` has exact zeros, which tells ``SelectFromModel`` to keep all the others."""
        return "l1" if isinstance(self.prior, Prior) and self.prior.has_exact_zeros else None

    def _features(self, X: Any, reset: bool) -> Any:
        X = unwrap_arrow(X)
        # Frames go through whole, so that Model checks their index and names a bad column.
        whole = hasattr(X, "columns") or is_dask(X)
        return validate_data(
            self, X, reset=reset, skip_check_array=whole, accept_sparse=True, ensure_all_finite=False
        )

    def _extend(self, earlier: Model | None, X: Any, y: Any, **weighting: Any) -> Model:
        prior = Gaussian() if self.prior is None else self.prior
        if earlier is not None:
            return earlier.update(X, y, **weighting).replace(prior=prior, beta=self.beta)
        return Model(X, y, prior, self.beta, **self._reading_settings(), **weighting)

    def _reading_settings(self) -> dict[str, Any]:
        return {"intercept": self.intercept, "standardize": self.standardize, "missing": self.missing}

    def _read(self, X: Any, y: Any, sample_weight: ArrayLike | None, earlier: _Readings | None) -> _Readings:
        if y is None:
            raise ValueError("BayesRegressor requires y to be passed, but the target y is None")
        X = self._features(X, reset=earlier is None)
        if earlier is None:
            X = _with_lone_levels_declared(X)
        if not (hasattr(y, "iloc") or is_dask(y)):
            y = column_or_1d(y, warn=True)
        sample_weight = unwrap_arrow(sample_weight)
        by_precisions, by_counts = earlier or (None, None)
        as_precisions = self._extend(by_precisions, X, y, weights=sample_weight)
        if sample_weight is None and by_counts is by_precisions:
            return _Readings(as_precisions, as_precisions)
        if (earlier is None or by_counts is not None) and _all_whole(sample_weight):
            return _Readings(as_precisions, self._extend(by_counts, X, y, counts=sample_weight))
        return _Readings(as_precisions, None)

    def _keep(self, readings: _Readings) -> None:
        kept = {model: model.without_rows() for model in readings if model is not None}
        model = readings.as_counts or readings.as_precisions
        self.model_ = kept[model]
        self._readings = _Readings(kept[readings.as_precisions], readings.as_counts and self.model_)
        self._settings = self._reading_settings()
        chosen = self.model_
        if self.by != "evidence":
            with suppress(ConstantTarget):
                chosen = model.fit_prior(self.by).without_rows()
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = deepcopy(seed).randint(2**31)
        self._answers = _Answers(chosen, seed)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Undo a fit that fails or is interrupted. scikit-learn records the columns before it starts."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Start afresh. ``sample_weight`` is counts if all are whole numbers, and otherwise precisions."""
        with self._all_or_nothing():
            self._keep(self._read(X, y, sample_weight, None))
            self._answers.point  # noqa: B018  (so that an impossible fit fails here)
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Add rows. The result is exactly that of one ``fit`` on all of them."""
        earlier = getattr(self, "_readings", None)
        if earlier is not None and self._settings != self._reading_settings():
            raise ValueError("intercept, missing and standardize cannot change in partial_fit: use fit")
        with self._all_or_nothing():
            self._keep(self._read(X, y, sample_weight, earlier))
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_answers")

    @property
    def _point(self) -> MAP | _PosteriorMean:
        check_is_fitted(self)
        return self._answers.point

    @property
    def coef_(self) -> Array:
        """The MAP coefficients, or their posterior means where there is no MAP."""
        return self._point.coef

    @property
    def intercept_(self) -> float:
        """The intercept that goes with ``coef_``."""
        return self._point.intercept

    @property
    def alpha_(self) -> float:
        """The prior's strength, given or fitted. ``BayesianRidge`` calls it ``lambda_``."""
        return self._point.alpha

    @property
    def beta_(self) -> float:
        """The noise precision, given or fitted. ``BayesianRidge`` calls it ``alpha_``."""
        return self._point.beta

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The predictions of ``coef_`` and, on request, the posterior predictive sd, noise included."""
        point = self._point
        X = point.read_features(self._features(X, reset=False))
        if not return_std:
            return point.predict(X)
        return point.predict(X), self._answers.posterior.predict(X)["sd"].to_numpy(copy=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing == "drop"
        return tags
