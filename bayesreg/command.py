"""The `bayesreg` command: the MAP beside the posterior, for a CSV file or the diabetes data."""

import argparse
import inspect
import io
import sys
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, NoReturn, cast

from bayesreg._util.errors import whole
from bayesreg._util.text import printable
from bayesreg.model import Model
from bayesreg.priors.base import FAMILIES, Prior
from bayesreg.priors.lq import Gaussian, Laplace, prior_of
from bayesreg.problem.beliefs import checked_precision
from bayesreg.startup import quick_start

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# Members of a family that have names of their own.
_NAMED_PRIORS = {"laplace": Laplace(), "lasso": Laplace(), "gaussian": Gaussian(), "ridge": Gaussian()}


class _Data(NamedTuple):
    X: "pd.DataFrame"
    y: "pd.Series"
    title: str


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see bayesreg --help)")


def _shape_argument(family: type[Prior]) -> str | None:
    """The argument that picks a member of the family, such as q. It comes before alpha."""
    first = next(iter(inspect.signature(family).parameters))
    return None if first == "alpha" else first


def _prior_choices() -> str:
    choices = list(_NAMED_PRIORS)
    for name, family in FAMILIES.items():
        argument = _shape_argument(family)
        if argument is None:
            choices.append(name)
        elif argument in family.default_shape:
            choices.append(f"{name}[:{argument.upper()}]")
        else:
            choices.append(f"{name}:{argument.upper()}")
    return f"{', '.join(choices)}, or a number q"


def _prior(text: str) -> Prior:
    """From NAME, NAME:VALUE or a bare q."""
    name, _, value = text.partition(":")
    try:
        return prior_of(float(text)) if _is_number(text) else _member(_full_name(name), value)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _member(name: str, value: str) -> Prior:
    argument = _shape_argument(FAMILIES[name]) if name in FAMILIES else None
    if argument is None:
        if value:
            raise ValueError(f"{name} takes no value, but got {value!r}")
        return _NAMED_PRIORS.get(name) or FAMILIES[name].from_shape()
    family = FAMILIES[name]
    if not value and argument in family.default_shape:
        return family.from_shape(**family.default_shape)
    if not _is_number(value):
        raise ValueError(f"{name} needs a number for {argument}: write {name}:{argument.upper()}")
    return family.from_shape(**family.default_shape | {argument: float(value)})


def _full_name(typed: str) -> str:
    """The name that is `typed`, or the only one that starts so, ignoring case and hyphens."""
    start = typed.lower().replace("-", "")
    names = {name.replace("-", ""): name for name in (*_NAMED_PRIORS, *FAMILIES)}
    if start in names:
        return names[start]
    matches = [name for letters, name in names.items() if letters.startswith(start)]
    if not start or not matches:
        raise ValueError(f"{typed!r} is not a prior: use {_prior_choices()}")
    if len({_NAMED_PRIORS.get(name, name) for name in matches}) > 1:
        raise ValueError(f"{typed!r} could be {' or '.join(matches)}")
    return matches[0]


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _separator(text: str) -> str:
    separator = "\t" if text in ("tab", "\\t") else text
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise argparse.ArgumentTypeError(f"use one ASCII character, or tab, not {text!r}")
    return separator


def _parser() -> _Parser:
    parser = _Parser(prog="bayesreg", description="Compare the exact MAP with the full posterior.")
    add = parser.add_argument
    add("file", nargs="?", type=Path, help="a CSV file with a header (default: the bundled diabetes data)")
    add("--target", metavar="COLUMN", help="the column to predict; all others are features")
    add("--prior", type=_prior, default="laplace", help=f"{_prior_choices()} (default: laplace)")
    add("--alpha", type=float, help="the prior's strength, on standardised columns (default: fitted)")
    add("--beta", type=float, help="the noise precision, 1/variance (default: fitted)")
    add("--method", choices=["auto", "pymc", "gibbs"], default="auto", help="the sampler (default: auto)")
    add("--seed", type=int, default=0, help="the seed of the draws (default: 0)")
    add("--plot", type=Path, metavar="OUT.png", help="save the figure, as png, pdf or svg")
    add("--drop", action="extend", nargs="+", default=[], metavar="COLUMN", help="columns to leave out")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . (default) or ,")
    add("--sep", type=_separator, help="the separator (default: the header's comma, semicolon or tab)")
    add("--encoding", default="utf-8", help="the file's text encoding (default: utf-8)")
    return parser


def _data(options: argparse.Namespace) -> _Data:
    if options.file is None:
        if options.target or options.drop:
            raise ValueError("--target and --drop need a file: bayesreg data.csv --target y")
        from bayesreg.datasets import diabetes

        return _Data(*diabetes(), "The diabetes data of Efron et al. (2004)")
    if options.target is None:
        raise ValueError("name the column to predict: bayesreg data.csv --target y")
    from bayesreg.data.csv_file import read_table

    try:
        X, y, empty = read_table(
            options.file, options.target, options.drop, options.decimal, options.encoding, options.sep
        )
    except ValueError as error:
        raise ValueError(f"{options.file}: {error}") from None
    skipped = f" ({empty} empty rows skipped)" if empty else ""
    return _Data(X, y, f"{options.file}, predicting {options.target!r}{skipped}")


def _prepare_plot(path: Path) -> None:
    """Checked before the work starts, so that none of it is wasted."""
    from matplotlib.backend_bases import FigureCanvasBase

    # PGF needs TeX.
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes().keys() - {"pgf"}:
        raise ValueError(f"--plot needs a name that ends in .png, .pdf or .svg, not {str(path)!r}")
    if not path.parent.is_dir():
        raise ValueError(f"--plot: there is no folder {str(path.parent)!r}")
    import matplotlib

    matplotlib.use("agg")


def _run(options: argparse.Namespace) -> None:
    prior = options.prior.replace(alpha=options.alpha)
    beta = checked_precision("beta", options.beta)
    seed = whole("--seed", options.seed, 0)
    if options.plot:
        _prepare_plot(options.plot)
    X, y, title = _data(options)
    model = Model(X, y, prior, beta, standardize=True)
    result = model.compare(method=options.method, seed=seed, progress=None if sys.stderr.isatty() else False)
    print(printable(f"{title}: {len(y):,} rows, {X.shape[1]:,} features."))
    print("The prior is on standardised columns; the results are in the original units.\n")
    print(result.to_string())
    if options.plot:
        import matplotlib.pyplot as plt

        figure = cast("Figure", result.plot().figure)
        plt.close(figure)
        figure.savefig(options.plot, dpi=150, bbox_inches="tight")
        print("\n" + printable(f"Saved the figure to {options.plot}"))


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
            _run(_parser().parse_args(arguments))
        except OSError as error:
            _say("error", f"{error.filename}: {error.strerror}" if error.filename else error)
        except (ValueError, TypeError, MemoryError) as error:
            _say("error", error)
        except KeyboardInterrupt:
            return 130
        else:
            return 0
    return 2
