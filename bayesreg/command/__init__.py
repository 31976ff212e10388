"""The `bayesreg` command: the MAP beside the posterior, for a file or the diabetes data."""

import argparse
import io
import sys
import warnings
from collections.abc import Sequence
from contextlib import nullcontext

from bayesreg._util.errors import whole
from bayesreg._util.text import printable
from bayesreg.command.options import parse_options
from bayesreg.command.outputs import check_outputs, write_outputs
from bayesreg.model import Model
from bayesreg.priors.base import Prior
from bayesreg.problem.beliefs import Precision, checked_precision
from bayesreg.ranking import rank
from bayesreg.startup import quick_start

_FOR_FILES = ("target", "formula", "weights", "drop", "na", "categories", "sheet")


def _run(options: argparse.Namespace) -> None:
    priors = {name: prior.replace(alpha=options.alpha) for name, prior in options.priors.items()}
    beta = checked_precision("beta", options.beta)
    seed = whole("--seed", options.seed, 0)
    check_outputs(options)
    model, lines = (_file_model if options.file else _diabetes_model)(
        options, next(iter(priors.values())), beta
    )
    progress = None if sys.stderr.isatty() else False
    if len(priors) > 1:
        table = rank({name: model.replace(prior=prior) for name, prior in priors.items()}, progress=progress)
        best = table.index[0]
        model = model.replace(prior=priors[best])
        lines += [
            "",
            "The priors, by the log density of held-out rows. Within two errors is no clear loss.",
            *table.rename_axis(None).to_string(float_format="{:.1f}".format).splitlines(),
            "",
            f"The best is {best}.",
        ]
    result = model.compare(method=options.method, seed=seed, progress=progress)
    print(*map(printable, lines), sep="\n")
    print("The prior is on standardised columns; the results are in the original units.\n")
    print(result.to_string())
    write_outputs(result, options)


def _diabetes_model(options: argparse.Namespace, prior: Prior, beta: Precision) -> tuple[Model, list[str]]:
    from bayesreg.datasets import diabetes

    if given := [name for name in _FOR_FILES if getattr(options, name)]:
        raise ValueError(f"--{given[0]} needs a file: bayesreg data.csv --target y")
    X, y = diabetes()
    title = f"The diabetes data of Efron et al. (2004): {len(y):,} rows, {X.shape[1]:,} features."
    return Model(X, y, prior, beta, standardize=True), [title]


def _file_model(options: argparse.Namespace, prior: Prior, beta: Precision) -> tuple[Model, list[str]]:
    from bayesreg.command.reading import read_table
    from bayesreg.files.report import account, suspicions

    table = read_table(options)
    for suspicion in suspicions(table):
        _say("warning", suspicion)
    if options.formula:
        model = Model.from_formula(
            options.formula, table.frame, prior, beta, standardize=True, weights=table.weights, context={}
        )
    else:
        X = table.frame.drop(columns=[table.target, table.weights], errors="ignore")
        weights = table.frame[table.weights] if table.weights else None
        model = Model(X, table.frame[table.target], prior, beta, standardize=True, weights=weights)
    aim = f"fitting {options.formula!r}" if options.formula else f"predicting {table.target!r}"
    title = f"{options.file}, {aim}: {len(table.frame):,} rows, {len(model.names):,} features."
    return model, [title, *(f"  {line}" for line in account(table))]


def _say(kind: str, message: object) -> None:
    print(f"bayesreg: {kind}: {printable(str(message))}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Given arguments, this is a call from another program, whose process is not ours to change.
    with quick_start() if arguments is None else nullcontext(), warnings.catch_warnings():
        # Our dependencies announce their own plans on import.
        warnings.simplefilter("ignore", FutureWarning)
        warnings.showwarning = lambda message, *_, **__: _say("warning", message)
        try:
            _run(parse_options(arguments))
        except OSError as error:
            _say("error", f"{error.filename}: {error.strerror}" if error.filename else error)
        except (ValueError, TypeError, MemoryError) as error:
            _say("error", error)
        except KeyboardInterrupt:
            return 130
        else:
            return 0
    return 2
