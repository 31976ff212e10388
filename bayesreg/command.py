"""The `bayesreg` command: the MAP beside the posterior, for a CSV file or the diabetes data."""

import argparse
import io
import sys
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NoReturn

import bayesreg as br
from bayesreg._util.errors import whole
from bayesreg._util.text import printable
from bayesreg.priors.lq import prior_of
from bayesreg.problem.beliefs import checked_precision
from bayesreg.startup import quick_start

_PRIORS = {"laplace": 1.0, "lasso": 1.0, "gaussian": 2.0, "ridge": 2.0}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see bayesreg --help)")


def _exponent(text: str) -> float:
    try:
        return _PRIORS.get(text.lower()) or float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"use laplace, gaussian or a number q, not {text!r}") from None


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
    add("--prior", type=_exponent, default=1.0, help="laplace (default), gaussian, or a number q for L_q")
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


def _data(options: argparse.Namespace) -> tuple[Any, Any, str]:
    if options.file is None:
        if options.target or options.drop:
            raise ValueError("--target and --drop need a file: bayesreg data.csv --target y")
        return *br.datasets.diabetes(), "The diabetes data of Efron et al. (2004)"
    if options.target is None:
        raise ValueError("name the column to predict: bayesreg data.csv --target y")
    from bayesreg.data.csv_file import read_table

    try:
        X, y, empty = read_table(
            options.file, options.target, options.drop, options.decimal, options.encoding, options.sep
        )
    except ValueError as error:
        raise ValueError(f"{options.file}: {error}") from None
    return (
        X,
        y,
        f"{options.file}, predicting {options.target!r}"
        + (f" ({empty} empty rows skipped)" if empty else ""),
    )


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
    prior, beta = prior_of(options.prior, options.alpha), checked_precision("beta", options.beta)
    seed = whole("--seed", options.seed, 0)
    if options.plot:
        _prepare_plot(options.plot)
    X, y, title = _data(options)
    model = br.Model(X, y, prior, beta, standardize=True)
    result = model.compare(method=options.method, seed=seed, progress=None if sys.stderr.isatty() else False)
    print(printable(f"{title}: {len(y):,} rows, {X.shape[1]:,} features."))
    print("The prior is on standardised columns; the results are in the original units.\n")
    print(result._report().text(max_rows=None))
    if options.plot:
        import matplotlib.pyplot as plt

        figure: Any = result.plot().figure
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
