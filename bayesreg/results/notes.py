"""What a model has to say about itself and its data."""

from bayesreg._util.text import listing
from bayesreg.data.gaps import GAP_LEVEL
from bayesreg.data.source import Source
from bayesreg.priors.base import Prior
from bayesreg.problem.beliefs import Precision, describe


def data_notes(source: Source, intercept: bool, discounted_copies: float) -> tuple[str, ...]:
    notes = []
    if source.row_labels:
        notes.append(f"Left out as row labels: {listing(source.row_labels)}.")
    if source.reading.drop and (names := listing(source.columns.gap_levels)):
        notes.append(f"Gaps would have cost most of the rows, so they are the level {GAP_LEVEL} in {names}.")
    if source.dropped:
        notes.append(f"Left out {source.dropped:,} incomplete row{'s' if source.dropped > 1 else ''}.")
    constant = source.summary.constant.nonzero()[0]
    if intercept and source.summary.n > 1 and len(constant):
        names = listing([source.columns.names[j] for j in constant])
        notes.append(f"Constant, so a duplicate of the intercept and left to the prior: {names}.")
    if discounted_copies:
        notes.append(
            f"{discounted_copies:,.0f} exact copies of rows add weight, but are not taken as "
            "evidence about the noise, since the features can fit nearly every distinct row."
        )
    return tuple(notes)


def statement(prior: Prior, beta: Precision, *, intercept: bool, standardize: bool) -> list[str]:
    """The model, a line for each distribution."""
    scaled = ", on columns divided by their sd" if standardize else ""
    return [
        f"y ~ Normal({'intercept + ' if intercept else ''}X·coef, variance 1/beta)",
        f"coef ~ {prior}{scaled}",
        *(["intercept ~ flat"] if intercept else []),
        describe("alpha", prior.alpha, "prior's scale"),
        describe("beta", beta, "noise sd"),
    ]
