"""What can still be trusted of a run that did not converge.

Under a sparse prior, chains that disagree on which of several correlated features carries an effect often
agree on the fit. That is checked here, never assumed.
"""

import numpy as np

from bayesreg._util.text import listing
from bayesreg.results.posterior import Posterior
from bayesreg.samplers.diagnostics import convergence_diagnostics, settled

_MOST_ROWS = 100


def _fitted_values_settled(posterior: Posterior) -> bool:
    """At evenly spaced rows of the data."""
    rows = posterior.rows_for("The fitted values")
    observed = np.flatnonzero(rows.observations)
    chosen = rows[observed[:: -(-len(observed) // _MOST_ROWS)]]
    fitted = (chosen.X @ posterior.pooled_coef.T).T + posterior.intercept.reshape(-1, 1)
    return bool(settled(convergence_diagnostics(fitted.reshape(*posterior.intercept.shape, -1))).all())


def what_can_be_trusted(posterior: Posterior) -> str:
    """A few sentences, for a posterior whose fault is in R-hat or ESS alone."""
    p = len(posterior.names)
    passed = settled(posterior.convergence)
    checks = {}
    if posterior.source is not None and posterior.source.has_rows:
        checks["the fitted values"] = _fitted_values_settled(posterior)
    if np.ptp(posterior.beta):
        # After the coefficients come the intercept, α and β.
        checks["the noise level"] = bool(passed[p + 2])

    sentences = []
    if trusted := [name for name, passes in checks.items() if passes]:
        sentences.append(f"You can still trust {' and '.join(trusted)}, which passed the same checks.")
    if failed := [name for name, passes in checks.items() if not passes]:
        sentences.append(f"Do not rely on {' or '.join(failed)}, which failed the same checks.")
    worst_first = np.argsort(posterior.convergence[:p, 0], kind="stable")
    if unsettled := [posterior.names[j] for j in worst_first if not passed[j]]:
        sentences.append(
            f"The chains have not settled how much of the effect belongs to {listing(unsettled, most=5)}, "
            "nor predictions that depend on telling such features apart."
        )
    else:
        sentences.append("Every coefficient passed.")
    return " ".join(sentences)
